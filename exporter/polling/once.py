"""One read of each principal into a ledger, for the commands that do not stay running."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import httpx

from exporter.config.principals import Principal
from exporter.config.settings import Settings
from exporter.ledger.book import Ledger, Read
from exporter.ledger.reads import PrincipalState
from exporter.model.callers import Source
from exporter.model.moments import moment
from exporter.polling.workers import Workers
from exporter.upstream.reader import Caller
from exporter.upstream.secrets.keyring import Keyring


async def poll_once(
    settings: Settings,
    principals: Sequence[Principal],
    keyring: Keyring,
    *,
    look_for: Collection[str] = (),
    on_read: Callable[[], object] = lambda: None,
) -> Ledger:
    ledger = Ledger(settings, moment(), reads_expire=False)
    ledger.follow(settings, principals, moment())

    async def read(caller: Caller, state: PrincipalState, source: Source, client: httpx.AsyncClient) -> None:
        began, names = moment(), state.principal.expect.names.union(look_for)
        outcome, _ = await caller.attempt(client, settings, lambda reader: reader.read(source, names))
        ledger.take_read(state, Read(source, outcome, caller.kind, began, moment()))
        on_read()

    workers = Workers(settings.concurrency)
    try:
        for state in ledger.principals.values():
            caller = Caller(state.principal.access, keyring)
            for source, _ in state.sources():
                workers.submit(partial(read, caller, state, source), after=caller.preparation(settings))
        await workers.drain()
    finally:
        await workers.close()
    return ledger

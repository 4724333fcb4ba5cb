"""One read of each principal into a ledger, for the commands that do not stay running."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

import httpx

from exporter.config.principals import Principal
from exporter.config.settings import Settings
from exporter.ledger.book import Ledger, Read
from exporter.ledger.reads import PrincipalState
from exporter.model.callers import Source
from exporter.model.failures import Failure
from exporter.model.moments import moment
from exporter.model.summaries import IndexSummary, ToolsSummary
from exporter.polling.workers import Workers
from exporter.upstream.reader import Caller, Reader
from exporter.upstream.secrets.keyring import Keyring


class Snapshot(NamedTuple):
    ledger: Ledger
    listing_the_tool: set[str]  # the principals that are listed `look_for`


async def poll_once(
    settings: Settings,
    principals: Sequence[Principal],
    keyring: Keyring,
    *,
    look_for: str | None = None,
    on_read: Callable[[], object] = lambda: None,
) -> Snapshot:
    snapshot = Snapshot(Ledger(settings, moment(), reads_expire=False), set())
    snapshot.ledger.follow(settings, principals, moment())

    async def read(caller: Caller, state: PrincipalState, source: Source, client: httpx.AsyncClient) -> None:
        async def tools(reader: Reader) -> ToolsSummary:
            summary, listed = await reader.tools_and_whether_listed(look_for)
            if listed:
                snapshot.listing_the_tool.add(state.principal.name)
            return summary

        began = moment()
        how: Callable[[Reader], Awaitable[IndexSummary | ToolsSummary]]
        how = tools if source is Source.TOOLS else Reader.index
        outcome: IndexSummary | ToolsSummary | Failure
        outcome, _ = await caller.attempt(client, settings, how)
        snapshot.ledger.take_read(state, Read(source, outcome, caller.kind, began, moment()))
        on_read()

    workers = Workers(settings.concurrency)
    try:
        for state in snapshot.ledger.principals.values():
            caller = Caller(state.principal.access, keyring)
            for source, _ in state.sources():
                workers.submit(partial(read, caller, state, source), after=caller.preparation(settings))
        await workers.drain()
    finally:
        await workers.close()
    return snapshot

"""One read of each principal into a ledger, for the commands that do not stay running."""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

from exporter.config.principals import Principal
from exporter.config.settings import Settings
from exporter.ledger.book import Ledger, Read
from exporter.ledger.reads import PrincipalState
from exporter.model.callers import Source
from exporter.model.failures import Failure, Reason
from exporter.model.moments import moment
from exporter.model.summaries import IndexSummary, ToolsSummary
from exporter.polling.budget import Budget
from exporter.polling.turns import Queue, Ticket, ticket_for
from exporter.polling.workers import Workers
from exporter.upstream.allowance import Allowance, Room
from exporter.upstream.client import Client
from exporter.upstream.reader import Caller
from exporter.upstream.secrets.keyring import Keyring

_TICK_SECONDS = 0.05
_SPARED = Failure(Reason.RATE_LIMITED, "not sent, since several keys of the organization were refused")


class OneShot:
    """A command's reads share their secrets and their budgets."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keyring = Keyring()
        self._room = Room(settings.limits.bytes_in_flight)
        self._queues: dict[str, Queue[tuple[Caller, PrincipalState, Source]]] = {}

    async def poll(
        self,
        principals: Sequence[Principal],
        *,
        look_for: Collection[str] = (),
        on_read: Callable[[], object] = lambda: None,
    ) -> Ledger:
        settings = self._settings
        ledger = Ledger(settings, moment(), reads_expire=False)
        ledger.follow(settings, principals, moment())

        async def read(caller: Caller, state: PrincipalState, source: Source, ticket: Ticket, client: Client) -> None:
            began, names = moment(), state.principal.expect.names.union(look_for)
            outcome: IndexSummary | ToolsSummary | Failure = _SPARED
            if not self._queues[state.principal.org].budget.learned:
                allowance = Allowance(settings, ticket, self._room)
                outcome, _ = await caller.attempt(client, settings, lambda each: each.read(source, names), allowance)
            ticket.close()
            ledger.take_read(state, Read(source, outcome, caller.kind, began, moment()))
            on_read()

        for state in ledger.principals.values():
            caller = Caller(state.principal.access, self._keyring)
            queue = self._queues.setdefault(state.principal.org, Queue(Budget(settings)))
            for source, _ in state.sources():
                queue.join((caller, state, source), is_index=source is Source.CONNECTORS)
        workers = Workers(settings.concurrency)
        try:
            while True:
                for queue in self._queues.values():
                    # Once refused, it would take many minutes at a safe pace. The rest fail unsent instead.
                    for caller, state, source in queue.empty() if queue.budget.learned else ():
                        ledger.take_read(state, Read(source, _SPARED, caller.kind, moment(), moment()))
                    for caller, state, source in queue.admit(time.monotonic()):
                        work = partial(read, caller, state, source, ticket_for(state.principal, queue.budget))
                        workers.submit(work, after=caller.preparation(settings))
                if not any(self._queues.values()):
                    break
                await asyncio.sleep(_TICK_SECONDS)
            await workers.drain()
        finally:
            await workers.close()
        return ledger

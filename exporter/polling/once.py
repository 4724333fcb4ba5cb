"""One read of each principal, for the commands that do not stay running."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

import httpx

from exporter.config.principals import Principal
from exporter.config.settings import Settings, Source
from exporter.ledger.reads import PrincipalState
from exporter.model.summaries import ToolsSummary
from exporter.polling.workers import Workers
from exporter.upstream.reader import Caller, Reader


@dataclass
class Snapshot:
    state: PrincipalState
    lists_the_tool: bool = False


async def poll_once(
    settings: Settings,
    principals: Sequence[Principal],
    *,
    look_for: str | None = None,
    on_read: Callable[[], object] = lambda: None,
) -> list[Snapshot]:
    async def read(caller: Caller, snapshot: Snapshot, source: Source, client: httpx.AsyncClient) -> None:
        async def tools(reader: Reader) -> ToolsSummary:
            summary, snapshot.lists_the_tool = await reader.tools_and_whether_listed(look_for)
            return summary

        started = time.monotonic()
        how: Callable[[Reader], Awaitable[object]] = tools if source is Source.TOOLS else Reader.index
        outcome, _ = await caller.attempt(client, settings, how)
        caller.state.source(source).record(outcome, time.monotonic() - started, lifetime=math.inf)
        on_read()

    snapshots = []
    workers = Workers(settings.concurrency)
    try:
        for caller in map(Caller, principals):
            snapshots.append(Snapshot(caller.state))
            for source, _ in caller.state.sources():
                workers.submit(partial(read, caller, snapshots[-1], source))
        await workers.drain()
    finally:
        await workers.close()
    return snapshots

"""A bounded set of workers, each with an httpx client of its own."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from exporter.logs import log
from exporter.upstream.client import Client
from exporter.upstream.tls import tls_context

Work = Callable[[Client], Awaitable[None]]


class _Queued(NamedTuple):
    since: float
    work: Work


class Workers:
    """Work that failed last time may hang again, so it shares at most half the workers.

    A client to each worker means one connection to each server, so a request that is resent
    after a dropped connection gets a new one.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._tls = tls_context()
        # A stack, so that a small fleet reuses one warm connection. The first client is made
        # now, so that a bad proxy variable is an error at start.
        self._idle = [Client(self._tls)]
        self._queues: dict[bool, deque[_Queued]] = {False: deque(), True: deque()}
        self._running: set[asyncio.Task[None]] = set()
        self._running_suspects = 0
        self._preparing: set[asyncio.Task[None]] = set()

    def submit(self, work: Work, *, suspect: bool = False, after: Awaitable[None] | None = None) -> None:
        """`after` is waited for without taking a worker."""
        if after:
            self._preparing.add(task := asyncio.ensure_future(after))
            task.add_done_callback(lambda _: self._prepared(task, work, suspect))
            return
        self._queues[suspect].append(_Queued(time.monotonic(), work))
        self._start_what_fits()

    async def drain(self) -> None:
        while tasks := self._running | self._preparing:
            await asyncio.wait(tasks)

    async def close(self) -> None:
        for queue in self._queues.values():
            queue.clear()
        for task in self._running | self._preparing:
            task.cancel()
        await self.drain()
        for client in self._idle:
            await client.aclose()

    def _prepared(self, task: asyncio.Task[None], work: Work, suspect: bool) -> None:
        self._preparing.remove(task)
        if not task.cancelled():
            self.submit(work, suspect=suspect)

    def _start_what_fits(self) -> None:
        while len(self._running) < self.size:
            lanes = [False, True] if self._running_suspects < max(1, self.size // 2) else [False]
            waiting = [lane for lane in lanes if self._queues[lane]]
            if not waiting:
                return
            suspect = min(waiting, key=lambda lane: self._queues[lane][0].since)
            self._start(self._queues[suspect].popleft().work, suspect)

    def _start(self, work: Work, suspect: bool) -> None:
        client = self._idle.pop() if self._idle else Client(self._tls)

        def finished(task: asyncio.Task[None]) -> None:
            self._running.remove(task)
            self._running_suspects -= suspect
            self._idle.append(client)
            self._start_what_fits()
            if not task.cancelled() and task.exception():
                log.error("a worker failed", exc_info=task.exception())

        task = asyncio.ensure_future(work(client))
        task.add_done_callback(finished)
        self._running.add(task)
        self._running_suspects += suspect

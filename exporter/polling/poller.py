"""Keeps the jobs in step with the principals, and hands those that are due to the workers."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable
from functools import partial

import httpx

from exporter.ledger.book import Ledger
from exporter.ledger.events import Event
from exporter.ledger.reads import PrincipalState
from exporter.model.callers import Source
from exporter.polling.jobs import Context, Job, PolledCaller, ProbeJob, SourceJob
from exporter.polling.workers import Workers
from exporter.upstream.secrets.keyring import Keyring


class Poller:
    def __init__(self, ledger: Ledger, report: Callable[[PrincipalState, list[Event]], object]) -> None:
        """`report` is told of each read and probe, with what it changed."""
        self.last_tick = time.monotonic()
        self._context = Context(ledger, report, self._wake, origin=self.last_tick)
        self._settings = ledger.settings
        self._workers = Workers(ledger.settings.concurrency)
        self._keyring = Keyring()
        self._callers: dict[str, PolledCaller] = {}
        self._due: list[tuple[float, int, Job]] = []
        self._order = itertools.count()

    @property
    def tick_seconds(self) -> float:
        """The precision of the schedule."""
        return min(max(self._context.settings.interval / 50, 0.05), 1.0)

    def follow_the_ledger(self) -> None:
        """Call when its settings or principals have changed."""
        before, self._settings = self._settings, self._context.settings
        self._workers.size = self._settings.concurrency
        old, self._callers = self._callers, {}
        now = time.monotonic()
        for name, state in self._context.ledger.principals.items():
            if name in old and old[name].state is state:
                caller = old.pop(name)
                if self._settings is not before:
                    self._bring_forward(caller, now)
                    self._look_for_new_names(caller)
            else:
                caller = self._new_caller(state, now)
            self._match_probes(caller, now)
            self._callers[name] = caller
        for caller in old.values():
            for job in [*caller.sources.values(), *caller.probes.values()]:
                job.retired = True
        self._keyring.keep_only(source for caller in self._callers.values() for source in caller.access.secrets)

    async def tick(self) -> None:
        now = self.last_tick = time.monotonic()
        while self._due and self._due[0][0] <= now:
            wake_at, _, job = heapq.heappop(self._due)
            # Waking a job earlier leaves its old entry behind.
            if job.retired or job.busy or wake_at != job.wake_at:
                continue
            if (later := job.waits_until(now)) is not None:
                self._wake(job, later)
            else:
                job.busy = True
                preparation = job.caller.preparation(self._context.settings)
                self._workers.submit(partial(self._run, job), suspect=job.streak > 0, after=preparation)

    async def close(self) -> None:
        self._due.clear()
        await asyncio.gather(self._workers.close(), self._keyring.close())

    async def _run(self, job: Job, client: httpx.AsyncClient) -> None:
        if job.retired:
            return
        wake_at = time.monotonic() + self._context.settings.interval  # should the job itself fail
        try:
            wake_at = await job.run(client)
        finally:
            job.busy = False
            self._wake(job, wake_at)

    def _wake(self, job: Job, at: float) -> None:
        job.wake_at = at
        heapq.heappush(self._due, (at, next(self._order), job))

    def _new_caller(self, state: PrincipalState, now: float) -> PolledCaller:
        caller = PolledCaller(state, self._keyring)
        for source in Source:
            if source in caller.access.sources:
                caller.sources[source] = SourceJob(self._context, caller, source)
                self._wake(caller.sources[source], now)
        return caller

    def _bring_forward(self, caller: PolledCaller, now: float) -> None:
        """Never back: under a longer interval, the data in hand would expire before the next read."""
        for job in caller.sources.values():
            if not job.busy and (sooner := job.next_wake(now)) < job.wake_at:
                self._wake(job, sooner)

    def _look_for_new_names(self, caller: PolledCaller) -> None:
        before, caller.names = caller.names, caller.state.principal.expect.names
        if caller.names - before and Source.TOOLS in caller.sources:
            caller.sources[Source.TOOLS].read_soon()

    def _match_probes(self, caller: PolledCaller, now: float) -> None:
        wanted = {probe.name: probe for probe in caller.state.principal.probes}
        for name, job in list(caller.probes.items()):
            if wanted.get(name) != job.probe:
                caller.probes.pop(name).retired = True
        for name in wanted.keys() - caller.probes.keys():
            caller.probes[name] = ProbeJob(self._context, caller, wanted[name])
            self._wake(caller.probes[name], now)

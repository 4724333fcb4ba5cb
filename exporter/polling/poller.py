"""Keeps the jobs in step with the principals, and hands those that are due to the workers."""

import heapq
import itertools
import time
from collections.abc import Callable, Iterable
from functools import partial

import httpx

from exporter.config.principals import Principal
from exporter.config.settings import Settings, Source
from exporter.ledger.reads import PrincipalState, Store
from exporter.polling.jobs import Context, Job, PolledCaller, ProbeJob, SourceJob
from exporter.polling.workers import Workers


class Poller:
    def __init__(self, settings: Settings, store: Store, on_change: Callable[[PrincipalState], object]) -> None:
        self.last_tick = time.monotonic()
        self._context = Context(settings, store, self._wake, origin=self.last_tick)
        self._on_change = on_change
        self._workers = Workers(settings.concurrency)
        self._callers: dict[str, PolledCaller] = {}
        self._due: list[tuple[float, int, Job]] = []
        self._order = itertools.count()

    @property
    def tick_seconds(self) -> float:
        """The precision of the schedule."""
        return min(max(self._context.settings.interval / 50, 0.05), 1.0)

    def apply(self, settings: Settings, principals: Iterable[Principal]) -> None:
        before, self._context.settings = self._context.settings, settings
        self._workers.size = settings.concurrency
        same_meaning = all(
            getattr(before, name) == getattr(settings, name) for name in ("index_fields", "account_labels")
        )
        old, self._callers = self._callers, {}
        now = time.monotonic()
        for principal in principals:
            caller = old.get(principal.name)
            if caller and same_meaning and _same_caller(caller.state.principal, principal):
                del old[principal.name]
                if principal != caller.state.principal:
                    caller.state.principal = principal
                if settings is not before:
                    self._bring_forward(caller, now)
            else:
                caller = self._new_caller(principal, now)
            self._match_probes(caller, now)
            self._callers[principal.name] = caller
        for caller in old.values():
            for job in [*caller.sources.values(), *caller.probes.values()]:
                job.retired = True
        self._context.store.principals = {name: caller.state for name, caller in self._callers.items()}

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
                self._workers.submit(partial(self._run, job), suspect=job.streak > 0)

    async def close(self) -> None:
        self._due.clear()
        await self._workers.close()

    async def _run(self, job: Job, client: httpx.AsyncClient) -> None:
        if job.retired:
            return
        wake_at = time.monotonic() + self._context.settings.interval  # should the job itself fail
        try:
            wake_at = await job.run(client)
            self._on_change(job.caller.state)
        finally:
            job.busy = False
            self._wake(job, wake_at)

    def _wake(self, job: Job, at: float) -> None:
        job.wake_at = at
        heapq.heappush(self._due, (at, next(self._order), job))

    def _new_caller(self, principal: Principal, now: float) -> PolledCaller:
        caller = PolledCaller(principal)
        for source in Source:
            if source in principal.access.sources:
                caller.sources[source] = SourceJob(self._context, caller, source)
                self._wake(caller.sources[source], now)
        return caller

    def _bring_forward(self, caller: PolledCaller, now: float) -> None:
        """Never back: under a longer interval, the data in hand would expire before the next read."""
        for job in caller.sources.values():
            if not job.busy and (sooner := job.next_wake(now)) < job.wake_at:
                self._wake(job, sooner)

    def _match_probes(self, caller: PolledCaller, now: float) -> None:
        wanted = {probe.name: probe for probe in caller.state.principal.probes}
        for name, job in list(caller.probes.items()):
            if wanted.get(name) != job.probe:
                caller.probes.pop(name).retired = True
                caller.state.probes.pop(name, None)
        for name in wanted.keys() - caller.probes.keys():
            caller.probes[name] = ProbeJob(self._context, caller, wanted[name])
            self._wake(caller.probes[name], now)


def _same_caller(one: Principal, other: Principal) -> bool:
    """Labels, expectations and probes may differ: none of them changes what a read means."""
    return (one.org, one.access) == (other.org, other.access)

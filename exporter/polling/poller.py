"""Keeps the scheduler's jobs in step with the principals and the settings."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import httpx

from exporter.config.principals import Principal
from exporter.model.reads import Source
from exporter.model.times import moment
from exporter.polling.jobs import Context, Job, PolledCaller, ProbeJob, SourceJob
from exporter.polling.schedule import (
    batched,
    demand_of,
    first_read_delays,
    index_weight_at,
    lean_demand,
    next_slot,
    period_of,
    throttle_of,
)
from exporter.polling.scheduler import Scheduler
from exporter.store.principals import PrincipalState
from exporter.store.store import Store
from exporter.upstream.reader import Upstreams

_POLLS_BEFORE_A_PROBE = 2  # so that a crash loop pays for none
_LONGEST_BETWEEN_THROTTLE_UPDATES = 10.0
_LEAST_STALL_SECONDS = 60.0


class Poller:
    def __init__(
        self,
        store: Store,
        on_outcome: Callable[[PrincipalState], object],
        scheduler: Scheduler,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """Set up a poller with no jobs. `on_outcome` is told of each principal whose read or probe has ended."""
        self.upstreams = Upstreams(store.settings, transport)
        self._store, self._on_outcome = store, on_outcome
        self._context = Context(store, scheduler, self._after_an_outcome)
        self._callers: dict[str, PolledCaller] = {}
        self._origin = time.monotonic()
        self._throttles_set_at = -math.inf
        self._throttled_rates: dict[str, float | None] = {}

    def follow_the_store(self) -> None:
        """Add, change and remove jobs after the store's settings or principals have changed."""
        store, now = self._store, time.monotonic()
        self.upstreams.configure(store.settings, [each.principal for each in store.principals.values()])
        old, self._callers, new = self._callers, {}, []
        for name, state in store.principals.items():
            previous = old.get(name)
            if previous and previous.state is state:
                caller = old.pop(name)
                self._follow_new_settings(caller, now)
            else:
                caller = PolledCaller(state, self.upstreams)
                new.append(caller)
            self._match_probes(caller, previous, now)
            self._callers[name] = caller
        for caller in old.values():
            for job in caller.jobs:
                job.cancel()
        self._begin_reading(new, now)
        self._set_throttles()

    def retry_rejected_credentials(self) -> None:
        self.upstreams.keyring.forget_rejections()
        for caller in self._callers.values():
            for job in caller.sources.values():
                job.retry_if_rejected()

    def has_stalled(self) -> bool:
        """Tell whether reads have long been due and allowed, while none has moved."""
        long_ago = time.monotonic() - max(_LEAST_STALL_SECONDS, 2 * self._store.settings.timeout)
        if any(each.last_progress >= long_ago for each in self.upstreams.limiters.values()):
            return False
        sources = [job for caller in self._callers.values() for job in caller.sources.values()]
        if any(job.last_ended >= long_ago for job in sources):
            return False
        return any(
            max(job.last_ended + job.interval, job.not_before, self.upstreams.limiter_of(job.caller.org).opens_at)
            < long_ago
            for job in sources
        )

    async def close(self) -> None:
        running = [job.task for job in self._jobs() if job.task]
        for job in self._jobs():
            job.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        await self.upstreams.close()

    def _jobs(self) -> Iterator[Job]:
        return (job for caller in self._callers.values() for job in caller.jobs)

    def _begin_reading(self, callers: list[PolledCaller], now: float) -> None:
        delays = first_read_delays([(each.org, each.phase) for each in callers], self._store.settings.interval)
        for caller, delay in zip(callers, delays, strict=True):
            for source, _ in caller.state.sources():
                job = caller.sources[source] = SourceJob(self._context, caller, source)
                job.run_at(now + delay)
                self._repeat_in_its_slot(job, after=now + delay)

    def _repeat_in_its_slot(self, job: SourceJob, after: float) -> None:
        interval = period_of(job.source, self._store.settings)
        phase = batched(job.caller.phase, len(self._store.principals))
        job.repeat(interval, next_slot(after, interval, self._origin, phase))

    def _follow_new_settings(self, caller: PolledCaller, now: float) -> None:
        for job in caller.sources.values():
            if job.interval != period_of(job.source, self._store.settings):
                was_due = job.next_run
                self._repeat_in_its_slot(job, after=now)
                if was_due < job.next_run:
                    job.run_at(was_due)  # or the data in hand would expire before the next read
        before, caller.names = caller.names, caller.state.principal.expect.names
        if caller.names - before and Source.TOOLS in caller.sources:
            caller.sources[Source.TOOLS].read_soon()

    def _match_probes(self, caller: PolledCaller, previous: PolledCaller | None, now: float) -> None:
        """Give each probe a job. A call that was made is not made again before its time, whatever a reload changes."""
        earlier = list(previous.probes.values()) if previous and previous.access == caller.access else []
        wanted = {probe.name: probe for probe in caller.state.principal.probes}
        for name, job in list(caller.probes.items()):
            if name in wanted and wanted[name].call == job.probe.call and job.task:
                job.probe = wanted[name]
            elif wanted.get(name) != job.probe:
                caller.probes.pop(name).cancel()
        for name in wanted.keys() - caller.probes.keys():
            probe = wanted[name]
            runs = [job.last_run for job in earlier if job.probe.call == probe.call and job.last_run is not None]
            job = caller.probes[name] = ProbeJob(self._context, caller, probe, max(runs, default=None))
            first_run = now + _POLLS_BEFORE_A_PROBE * self._store.settings.interval
            job.repeat(probe.interval, first_run if job.last_run is None else job.last_run + probe.interval)

    def _after_an_outcome(self, state: PrincipalState) -> None:
        org = state.principal.org
        rate = self.upstreams.limiter_of(org).rate
        longest = min(self._store.settings.interval / 2, _LONGEST_BETWEEN_THROTTLE_UPDATES)
        if rate != self._throttled_rates.get(org) or (rate and time.monotonic() - self._throttles_set_at >= longest):
            self._set_throttles()
        self._on_outcome(state)

    def _set_throttles(self) -> None:
        """Tell each limiter what its organization asks for, and the store how much the limiters slow that."""
        by_org: defaultdict[str, list[Principal]] = defaultdict(list)
        for state in self._store.principals.values():
            by_org[state.principal.org].append(state.principal)
        throttles, now = {}, moment()
        for org, principals in by_org.items():
            limiter, demand = self.upstreams.limiter_of(org), demand_of(principals, self._store.settings, self._cost)
            limiter.set_demand(sum(demand.values()), lean_demand(demand, self._store.settings))
            limiter.index_weight = index_weight_at(limiter.rate, demand, self._store.settings)
            pause = max(limiter.paused_until - now.monotonic, 0.0)
            if throttle := throttle_of(demand, self._store.settings, limiter, pause):
                throttles[org] = throttle
        self._throttled_rates = {org: self.upstreams.limiter_of(org).rate for org in by_org}
        self._throttles_set_at = now.monotonic
        self._store.set_throttles(throttles, now)

    def _cost(self, principal: Principal, source: Source) -> int:
        return self._callers[principal.name].sources[source].requests

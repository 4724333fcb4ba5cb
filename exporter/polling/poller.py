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
from exporter.polling import schedule
from exporter.polling.jobs import Context, Job, PolledCaller, ProbeJob, SourceJob
from exporter.polling.scheduler import Scheduler
from exporter.store.principals import PrincipalState
from exporter.store.store import Store
from exporter.upstream.rare_refusals import Pace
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
        self._paces: dict[str, Pace] = {}  # by which each organization's jobs are scheduled now

    def follow_the_store(self) -> None:
        """Add, change and remove jobs after the store's settings or principals have changed."""
        store, now = self._store, time.monotonic()
        self.upstreams.configure(store.settings, [each.principal for each in store.principals.values()])
        self._paces = {org: limiter.pace for org, limiter in self.upstreams.limiters.items()}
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
            max(job.due_at, job.not_before, self.upstreams.limiter_of(job.caller.org).opens_at) < long_ago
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
        delays = schedule.first_read_delays([(each.org, each.phase) for each in callers], self._store.settings.interval)
        for caller, delay in zip(callers, delays, strict=True):
            for source, _ in caller.state.sources():
                job = caller.sources[source] = SourceJob(self._context, caller, source)
                job.run_at(now + delay)
                self._repeat_in_its_slot(job, after=now + delay)

    def _repeat_in_its_slot(self, job: SourceJob, after: float) -> None:
        period = self._period_of(job)
        phase = schedule.phase_of(job.source, job.caller.phase, len(self._store.principals), self._pace_of(job))
        job.repeat(period, schedule.next_slot(after, period, self._origin, phase))

    def _pace_of(self, job: SourceJob) -> Pace:
        return schedule.pace_of(job.source, self._store.settings, self._paces[job.caller.org])

    def _period_of(self, job: SourceJob) -> float:
        return schedule.period_of(job.source, self._store.settings, self._pace_of(job))

    def _change_pace(self, org: str, pace: Pace) -> None:
        """Move each of an organization's jobs to the new slot that is nearest to one period after its last run."""
        jobs = [job for caller in self._callers.values() if caller.org == org for job in caller.sources.values()]
        paces_before, now = [self._pace_of(job) for job in jobs], time.monotonic()
        self._paces[org] = pace
        for job, before in zip(jobs, paces_before, strict=True):
            if self._pace_of(job) is not before:
                last_run = job.next_run - job.interval
                self._repeat_in_its_slot(job, after=max(now, last_run + self._period_of(job) / 2))
        self._set_throttles()

    def _follow_new_settings(self, caller: PolledCaller, now: float) -> None:
        for job in caller.sources.values():
            if job.interval != self._period_of(job):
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
        limiter = self.upstreams.limiter_of(org)
        if (pace := limiter.pace) is not self._paces[org]:
            self._change_pace(org, pace)
        rate = limiter.rate
        longest = min(self._store.settings.interval / 2, _LONGEST_BETWEEN_THROTTLE_UPDATES)
        if rate != self._throttled_rates.get(org) or (rate and time.monotonic() - self._throttles_set_at >= longest):
            self._set_throttles()
        self._on_outcome(state)

    def _set_throttles(self) -> None:
        """Tell each limiter what its organization asks for, and the store how much the limiters slow that."""
        by_org: defaultdict[str, list[Principal]] = defaultdict(list)
        for state in self._store.principals.values():
            by_org[state.principal.org].append(state.principal)
        throttles, now, settings = {}, moment(), self._store.settings
        for org, principals in by_org.items():
            limiter, demand = self.upstreams.limiter_of(org), schedule.demand_of(principals, settings, self._cost)
            limiter.learned.demand = sum(demand.values())
            limiter.index_weight = schedule.index_weight_at(limiter.rate, demand, settings)
            pause = max(limiter.paused_until - now.monotonic, 0.0)
            throttle = schedule.throttle_of(demand, settings, limiter.learned, pause)
            if self._paces[org] is Pace.SPARING:
                throttle = schedule.with_sparing_pace(throttle, demand, settings)
            if throttle:
                throttles[org] = throttle
        self._throttled_rates = {org: self.upstreams.limiter_of(org).rate for org in throttles}
        self._throttles_set_at = now.monotonic
        self._store.set_throttles(throttles, now)

    def _cost(self, principal: Principal, source: Source) -> int:
        return self._callers[principal.name].sources[source].requests

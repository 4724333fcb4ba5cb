"""Keeps the jobs in step with the principals, and hands those that are due to the workers as budgets allow."""

import asyncio
import heapq
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

from exporter.config.principals import Principal
from exporter.ledger.book import Ledger
from exporter.ledger.events import Event
from exporter.ledger.reads import PrincipalState
from exporter.model.callers import Source
from exporter.model.moments import moment
from exporter.polling.budget import Budget
from exporter.polling.demand import demand_of
from exporter.polling.jobs import Context, Job, PolledCaller, ProbeJob, SourceJob
from exporter.polling.schedule import first_read_delay
from exporter.polling.turns import Queue, Ticket, pace_of, ticket_for
from exporter.polling.workers import Workers
from exporter.upstream.allowance import Allowance, Room
from exporter.upstream.client import Client
from exporter.upstream.secrets.keyring import Keyring

_POLLS_BEFORE_A_PROBE = 2  # so that a crash loop pays for none
_LONGEST_BETWEEN_PACES = 10.0


class Poller:
    def __init__(self, ledger: Ledger, report: Callable[[PrincipalState | None, list[Event]], object]) -> None:
        """`report` is told of each read and probe, with what it changed, and of each change of pace."""
        self.last_tick = self._paced_at = time.monotonic()
        self._context = Context(ledger, report, self._wake, origin=self.last_tick)
        self._settings = ledger.settings
        self._workers = Workers(ledger.settings.concurrency)
        self._room = Room(ledger.settings.limits.bytes_in_flight)
        self._keyring = Keyring()
        self._callers: dict[str, PolledCaller] = {}
        self._queues: dict[str, Queue[Job]] = {}  # by org
        self._due: list[tuple[float, int, Job]] = []
        self._order = itertools.count()

    @property
    def tick_seconds(self) -> float:
        """The precision of the schedule."""
        return min(max(self._context.settings.interval / 100, 0.05), 1.0)

    def follow_the_ledger(self) -> None:
        """Call when its settings or principals have changed."""
        before, self._settings = self._settings, self._context.settings
        self._workers.size, self._room.size = self._settings.concurrency, self._settings.limits.bytes_in_flight
        old, self._callers = self._callers, {}
        now, new = time.monotonic(), []
        for name, state in self._context.ledger.principals.items():
            previous = old.get(name)
            if previous and previous.state is state:
                caller = old.pop(name)
                if self._settings is not before:
                    self._bring_forward(caller, now)
                    self._look_for_new_names(caller)
            else:
                new.append(caller := PolledCaller(state, self._keyring))
            self._match_probes(caller, previous, now)
            self._callers[name] = caller
        for caller in old.values():
            for job in [*caller.sources.values(), *caller.probes.values()]:
                job.retired = True
        self._begin_reading(new, now)
        orgs = {caller.state.principal.org for caller in self._callers.values()}
        self._queues = {
            org: self._queues[org] if org in self._queues else Queue(Budget(self._settings)) for org in orgs
        }
        for queue in self._queues.values():
            queue.budget.settings = self._settings
        self._keyring.keep_only(source for caller in self._callers.values() for source in caller.access.secrets)
        self._set_paces(now)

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
                is_index = isinstance(job, SourceJob) and job.source is Source.CONNECTORS
                self._queues[job.caller.state.principal.org].join(job, is_index=is_index)
        for queue in filter(None, self._queues.values()):
            for job in queue.admit(now):
                work = partial(self._run, job, ticket_for(job.caller.state.principal, queue.budget))
                # One that hung may hang again, and a large one may wait for room. Both keep a worker for long.
                suspect = job.streak > 0 or job.was_large
                self._workers.submit(work, suspect=suspect, after=job.caller.preparation(self._settings))
        if now - self._paced_at >= min(self._settings.interval / 2, _LONGEST_BETWEEN_PACES):
            self._set_paces(now)

    async def close(self) -> None:
        self._due.clear()
        self._queues.clear()
        await asyncio.gather(self._workers.close(), self._keyring.close())

    async def _run(self, job: Job, ticket: Ticket, client: Client) -> None:
        allowance = Allowance(self._context.settings, ticket, self._room)
        wake_at = time.monotonic() + self._context.settings.interval  # should the job itself fail
        try:
            if not job.retired:
                wake_at = await job.run(client, allowance)
        finally:
            ticket.close()
            job.busy, job.requests, job.was_large = False, ticket.requests or job.requests, allowance.was_large
            self._wake(job, wake_at)

    def _wake(self, job: Job, at: float) -> None:
        job.wake_at = at
        heapq.heappush(self._due, (at, next(self._order), job))

    def _set_paces(self, now: float) -> None:
        self._paced_at, ledger = now, self._context.ledger
        bounded: defaultdict[str, list[Principal]] = defaultdict(list)
        if orgs := {org for org, queue in self._queues.items() if queue.budget.rate is not None}:
            for state in ledger.principals.values():
                if state.principal.org in orgs:
                    bounded[state.principal.org].append(state.principal)
        paces = {}
        for org, principals in bounded.items():
            budget = self._queues[org].budget
            demand = demand_of(principals, self._settings, self._cost)
            budget.creep(now, sum(demand.values()))
            if pace := pace_of(budget, demand, self._settings):
                paces[org] = pace
        self._context.report(None, ledger.set_paces(paces, moment()))

    def _cost(self, principal: Principal, source: Source) -> int:
        return self._callers[principal.name].sources[source].requests

    def _begin_reading(self, callers: list[PolledCaller], now: float) -> None:
        counts, positions = Counter(caller.state.principal.org for caller in callers), Counter[str]()
        for caller in callers:
            org = caller.state.principal.org
            delay = first_read_delay(positions[org], counts[org], self._settings.interval, caller.phase)
            positions[org] += 1
            for source, _ in caller.state.sources():
                caller.sources[source] = SourceJob(self._context, caller, source)
                self._wake(caller.sources[source], now + delay)

    def _bring_forward(self, caller: PolledCaller, now: float) -> None:
        """Never back: under a longer interval, the data in hand would expire before the next read."""
        for job in caller.sources.values():
            if not job.busy and (sooner := job.next_wake(now)) < job.wake_at:
                self._wake(job, sooner)

    def _look_for_new_names(self, caller: PolledCaller) -> None:
        before, caller.names = caller.names, caller.state.principal.expect.names
        if caller.names - before and Source.TOOLS in caller.sources:
            caller.sources[Source.TOOLS].read_soon()

    def _match_probes(self, caller: PolledCaller, previous: PolledCaller | None, now: float) -> None:
        """A call that has been made is not made again before its time, whatever else a reload changes."""
        if not (caller.probes or caller.state.principal.probes):
            return
        earlier = list(previous.probes.values()) if previous and previous.access == caller.access else []
        wanted = {probe.name: probe for probe in caller.state.principal.probes}
        for name, job in list(caller.probes.items()):
            if name in wanted and wanted[name].call == job.probe.call and job.busy:
                job.probe = wanted[name]
            elif wanted.get(name) != job.probe:
                caller.probes.pop(name).retired = True
        for name in wanted.keys() - caller.probes.keys():
            probe = wanted[name]
            runs = [job.last_run for job in earlier if job.probe.call == probe.call and job.last_run is not None]
            job = caller.probes[name] = ProbeJob(self._context, caller, probe, max(runs, default=None))
            first = now + _POLLS_BEFORE_A_PROBE * self._settings.interval
            self._wake(job, first if job.last_run is None else job.last_run + probe.interval)

"""The recurring work for one principal: a job for each source, and one for each probe."""

import asyncio
import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from exporter.config.entries import Probe
from exporter.config.settings import Settings
from exporter.logs import log
from exporter.model.reads import ACCOUNT_REFUSALS, CREDENTIAL_REASONS, Failure, ProbeCode, Reason, Source
from exporter.model.summaries import toolset_of
from exporter.model.times import moment
from exporter.polling.schedule import backoff, period_of
from exporter.polling.scheduler import Scheduler
from exporter.store.principals import PrincipalState
from exporter.store.store import Read, Store
from exporter.upstream.rare_refusals import Pace
from exporter.upstream.reader import Caller, Reader, Upstreams
from exporter.upstream.secrets.credentials import Credential

_DIGEST_RANGE = 2**48
_JUST_AFTER_SECONDS = 0.05
_job_numbers = itertools.count()


@dataclass(frozen=True, slots=True)
class Context:
    """What all jobs share. `on_outcome` is told of each principal whose read or probe has ended."""

    store: Store
    scheduler: Scheduler
    on_outcome: Callable[[PrincipalState], object]

    @property
    def settings(self) -> Settings:
        return self.store.settings


class PolledCaller(Caller):
    """A principal with its jobs."""

    __slots__ = ("last_key", "names", "phase", "probes", "sources", "state")

    def __init__(self, state: PrincipalState, upstreams: Upstreams) -> None:
        super().__init__(state.principal, upstreams)
        self.state = state
        state.awaits_its_kind = not self.learn_kind_if_at_hand()
        state.kind = self.kind
        self.phase = state.principal.digest / _DIGEST_RANGE
        self.names = state.principal.expect.names
        self.last_key: Credential | None = None  # the API key of its latest read
        self.sources: dict[Source, SourceJob] = {}
        self.probes: dict[str, ProbeJob] = {}

    @property
    def jobs(self) -> list["Job"]:
        return [*self.sources.values(), *self.probes.values()]


class Job(ABC):
    """An interval job of the scheduler, which can also be given one extra run."""

    __slots__ = (
        "_first_at",
        "_interval",
        "_name",
        "caller",
        "context",
        "failures_in_a_row",
        "is_cancelled",
        "last_ended",
        "task",
    )

    def __init__(self, context: Context, caller: PolledCaller) -> None:
        self.context, self.caller = context, caller
        self.task: asyncio.Task[object] | None = None  # while it waits for the limiter, or runs
        self.is_cancelled = False
        self.failures_in_a_row = 0
        self.last_ended = time.monotonic()
        self._name = str(next(_job_numbers))
        self._interval = self._first_at = math.inf

    @property
    def interval(self) -> float:
        return self._interval

    @property
    def next_run(self) -> float:
        return self.context.scheduler.next_run(self._name) or math.inf

    @property
    def due_at(self) -> float:
        """Return by when its next run should have begun. Unlike `next_run`, this stays put while a run is stuck."""
        return max(self.last_ended + self._interval, self._first_at)

    def repeat(self, interval: float, first_at: float) -> None:
        self._interval, self._first_at = interval, first_at
        if not self.is_cancelled:
            self.context.scheduler.every(self._name, interval, self._run_alone, first_at)

    def run_at(self, at: float) -> None:
        if not self.is_cancelled:
            self.context.scheduler.once(f"{self._name} extra", at, self._run_alone)

    def cancel(self) -> None:
        self.is_cancelled = True
        self.context.scheduler.remove(self._name)
        self.context.scheduler.remove(f"{self._name} extra")
        if self.task:
            self.task.cancel()

    async def _run_alone(self) -> None:
        """Run, unless the last run is still going on."""
        if self.task or self.is_cancelled:
            return
        self.task = asyncio.current_task()
        try:
            await self._run()
        except asyncio.CancelledError:
            pass  # the task ends here, and APScheduler would log this as an error
        except Exception:
            log.exception("a worker failed")
        finally:
            self.task, self.last_ended = None, time.monotonic()

    @abstractmethod
    async def _run(self) -> None: ...


class SourceJob(Job):
    __slots__ = ("_is_asked_again", "_used", "_was_reloaded", "not_before", "requests", "source")

    def __init__(self, context: Context, caller: PolledCaller, source: Source) -> None:
        super().__init__(context, caller)
        self.source = source
        self.requests = 1  # that its last whole read took
        self.not_before = 0.0  # after a failure, the runs before this time are skipped
        self._used: Credential | None = None
        self._is_asked_again = self._was_reloaded = False  # while it ran

    @property
    def _failure(self) -> Failure | None:
        return self.caller.state.source(self.source).failure

    @property
    def _is_rejected(self) -> bool:
        return bool(self._failure and self._failure.reason in CREDENTIAL_REASONS)

    def read_soon(self) -> None:
        if self.task:
            self._is_asked_again = True
        elif not self.failures_in_a_row:
            self.run_at(time.monotonic())

    def retry_if_rejected(self) -> None:
        self._was_reloaded = bool(self.task)
        if self._is_rejected and not self.task:
            self.not_before = 0.0
            self.run_at(time.monotonic())

    async def _run(self) -> None:
        if self._is_backing_off():
            self._plan_a_retry()
            return
        caller, last = self.caller, self.caller.state.source(self.source)
        self._is_asked_again = self._was_reloaded = False
        attempt = await caller.attempt(
            lambda reader: reader.read(self.source, caller.names),
            is_index=self.source is Source.CONNECTORS,
            may_hang=bool(last.failure and last.duration and last.duration >= self.context.settings.timeout / 4),
        )
        self._used = attempt.credential
        self._notice_a_new_key(attempt.credential)
        index_before, failure_before = caller.state.index.last_good, self._failure
        self.context.store.take_read(
            caller.state, Read(self.source, attempt.outcome, caller.kind, attempt.began, moment())
        )

        if isinstance(attempt.outcome, Failure):
            self._back_off(attempt.outcome)
            has_news = self._is_rejected and attempt.outcome != failure_before
        else:
            log.debug("source read", principal=caller.state.principal.name, org=caller.org, source=self.source.value)
            self.failures_in_a_row, self.not_before, self.requests = 0, 0.0, attempt.requests
            has_news = index_before is not None and caller.state.index.last_good is not index_before
            for probe in caller.probes.values():
                probe.follow_a_read(self.source, has_news=has_news)
            if self._is_asked_again:
                self.run_at(time.monotonic())
        if has_news:
            self._hurry_a_slow_list()
        self.context.on_outcome(caller.state)

    def _is_backing_off(self) -> bool:
        """Tell whether to skip this run. A new credential ends a backoff, but not a wait that the server asked for."""
        if time.monotonic() >= self.not_before or not (failure := self._failure):
            return False
        was_asked_to_wait = failure.reason is Reason.RATE_LIMITED or failure.retry_after > 0
        return was_asked_to_wait or not self.caller.has_other_credential_than(self._used)

    def _back_off(self, failure: Failure) -> None:
        settings, read, now = self.context.settings, self.caller.state.source(self.source), time.monotonic()
        who = {"principal": self.caller.state.principal.name, "org": self.caller.org, "source": self.source.value}
        log.debug("source not read", **who, reason=failure.reason.value, detail=failure.detail)
        self.failures_in_a_row += 1
        if self._was_reloaded and self._is_rejected:  # the reload may have come with the fix
            self.not_before = read.retry_at = now
            self.run_at(now)
            return
        worked_ago = now - read.succeeded.monotonic if read.succeeded else None
        wait = backoff(failure, self.failures_in_a_row, settings.interval, settings.stale_after_seconds, worked_ago)
        self.not_before = now + wait
        read.retry_at = self.not_before if wait else min(self.next_run, now + settings.interval)
        self._plan_a_retry()

    def _plan_a_retry(self) -> None:
        """Run when the backoff ends. A job that is read less often than usual also runs after each `interval`."""
        now, settings = time.monotonic(), self.context.settings
        times = [self.not_before] if self.not_before > now else []
        if self.interval > period_of(Source.CONNECTORS, settings, Pace.USUAL):
            times.append(now + settings.interval)
        if times:
            self.run_at(min(times))

    def _hurry_a_slow_list(self) -> None:
        """Read the list when the index has news, unless it is read at every poll anyway."""
        tools = self.caller.sources.get(Source.TOOLS)
        if (
            tools
            and tools is not self
            and self.context.settings.interval_of(Source.TOOLS) > self.context.settings.interval
        ):
            tools.read_soon()

    def _notice_a_new_key(self, credential: Credential | None) -> None:
        """Probe again with a new API key, which has a cap of its own. A renewed session is still the same caller."""
        caller = self.caller
        if credential is None or credential is caller.last_key or not credential.kind.is_api_key:
            return
        if caller.has_other_credential_than(credential):
            return  # this read began before the key was replaced
        before, caller.last_key = caller.last_key, credential
        if before not in (None, credential) and caller.state.probes:
            self.context.store.forget_probes(caller.state)
            for probe in caller.probes.values():
                probe.run_early()


class ProbeJob(Job):
    __slots__ = ("_failed_before_its_call", "_last_early_run", "last_run", "probe")

    def __init__(self, context: Context, caller: PolledCaller, probe: Probe, last_run: float | None) -> None:
        super().__init__(context, caller)
        self.probe, self.last_run = probe, last_run
        self._last_early_run = -math.inf
        self._failed_before_its_call = False

    def follow_a_read(self, source: Source, *, has_news: bool) -> None:
        """Run again if a good read shows that what stopped the last run is over."""
        result = self.caller.state.probes.get(self.probe.name)
        if source is Source.TOOLS and self._failed_before_its_call and not self.task:
            self.repeat(self.probe.interval, time.monotonic())
        elif has_news and result and result.refusal and result.refusal.code in ACCOUNT_REFUSALS:
            toolset = toolset_of(self.probe.tool, self.caller.access.toolset_separator)
            if not all(each.needs_reauth for each in self.caller.state.last_known_view().accounts_behind(toolset)):
                self.run_early()

    def run_early(self) -> None:
        """Run now, but at most once in the probe's interval, since a call may cost money."""
        now = time.monotonic()
        if not self.task and now >= self._last_early_run + self.probe.interval:
            self._last_early_run = now
            self.repeat(self.probe.interval, now)

    async def _run(self) -> None:
        self.last_run, self._failed_before_its_call = time.monotonic(), False
        attempt = await self.caller.attempt(self._call, may_hang=self.failures_in_a_row > 0)
        outcome, self.last_run = attempt.outcome, attempt.began.monotonic
        failure = outcome if isinstance(outcome, Failure) else None
        if failure and failure.retry_after and not failure.was_sent:  # a pause says nothing about the tool
            self.repeat(self.probe.interval, time.monotonic() + failure.retry_after + _JUST_AFTER_SECONDS)
            return
        self.repeat(self.probe.interval, self.last_run + self.probe.interval)  # it may have waited for the limiter
        self._failed_before_its_call &= failure is not None
        code = outcome.reason if isinstance(outcome, Failure) else outcome
        self.failures_in_a_row = self.failures_in_a_row + 1 if code else 0
        state = self.caller.state
        self.context.store.take_probe(state, self.probe.name, code and code.value, moment(), answered=not failure)
        self.context.on_outcome(state)

    async def _call(self, reader: Reader) -> ProbeCode | None:
        try:
            return await reader.probe(self.probe)
        except BaseException:  # also the cancellation that a timeout is
            self._failed_before_its_call = reader.exchange.can_be_repeated
            raise

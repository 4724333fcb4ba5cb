"""The recurring work for one principal: a job for each source and for each probe."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import httpx

from exporter.config.principals import Principal
from exporter.config.settings import Probe, Settings, Source
from exporter.ledger.reads import ProbeResult, Store
from exporter.model.failures import CREDENTIAL_REASONS, Failure, ReadError, Reason
from exporter.model.summaries import IndexSummary, ToolsSummary
from exporter.polling import changes
from exporter.polling.schedule import backoff, next_slot
from exporter.upstream.reader import Caller, Reader
from exporter.upstream.secrets.credentials import Credential, read_credential

_DIGEST_RANGE = 2**48
_READS: dict[Source, Callable[[Reader], Awaitable[IndexSummary | ToolsSummary]]] = {
    Source.CONNECTORS: Reader.index,
    Source.TOOLS: Reader.tools,
}


@dataclass(slots=True)
class Context:
    """What all jobs share. A reload swaps `settings`."""

    settings: Settings
    store: Store
    wake: Callable[["Job", float], None]
    origin: float


class PolledCaller(Caller):
    __slots__ = ("probes", "sources")

    def __init__(self, principal: Principal) -> None:
        super().__init__(principal)
        self.sources: dict[Source, SourceJob] = {}
        self.probes: dict[str, ProbeJob] = {}


@dataclass(slots=True, eq=False)
class Job(ABC):
    context: Context
    caller: PolledCaller
    wake_at: float = field(default=math.inf, init=False)
    busy: bool = field(default=False, init=False)
    retired: bool = field(default=False, init=False)
    streak: int = field(default=0, init=False)

    @abstractmethod
    def waits_until(self, now: float) -> float | None:
        """When to ask again, or None to run now."""

    @abstractmethod
    async def run(self, client: httpx.AsyncClient) -> float:
        """Returns when to wake next."""


@dataclass(slots=True, eq=False)
class SourceJob(Job):
    source: Source
    hold_until: float = field(default=0.0, init=False)
    asked_again: bool = field(default=False, init=False)
    used: Credential | None = field(default=None, init=False)

    @property
    def failure(self) -> Failure | None:
        return self.caller.state.source(self.source).failure

    @property
    def rate_limited(self) -> bool:
        return self.failure is not None and self.failure.reason is Reason.RATE_LIMITED

    def waits_until(self, now: float) -> float | None:
        # A new key ends a backoff, but not a wait that the server asked for.
        if now >= self.hold_until or (not self.rate_limited and self._credential_changed()):
            return None
        return self.next_wake(now)

    def next_wake(self, now: float) -> float:
        settings = self.context.settings
        interval = settings.interval if self.streak else settings.interval_of(self.source)
        slot = next_slot(now, interval, self.context.origin, self.caller.state.principal.digest / _DIGEST_RANGE)
        return min(slot, self.hold_until) if self.hold_until > now else slot

    def read_soon(self) -> None:
        if self.busy:
            self.asked_again = True
        elif not self.streak:
            self.context.wake(self, time.monotonic())

    async def run(self, client: httpx.AsyncClient) -> float:
        self.asked_again = False
        started = time.monotonic()
        outcome, self.used = await self.caller.attempt(client, self.context.settings, _READS[self.source])
        now = time.monotonic()
        if not self.retired:
            self._record(outcome, now - started, now)
        return now if self.asked_again and not self.streak else self.next_wake(now)

    def _record(self, outcome: IndexSummary | ToolsSummary | Failure, duration: float, now: float) -> None:
        settings, store = self.context.settings, self.context.store
        principal, read = self.caller.state.principal, self.caller.state.source(self.source)
        summary_before, failure_before = read.last_good, read.failure
        read.record(outcome, duration, settings.lifetime_of(self.source))
        store.polls[self.source] += 1
        changes.log_source(principal, self.source, failure_before, read.failure)
        if isinstance(outcome, Failure):
            store.poll_failures[self.source, outcome.reason] += 1
            self.streak += 1
            self.hold_until = now + backoff(outcome, self.streak, settings.interval, settings.grace)
            if outcome.reason in CREDENTIAL_REASONS and outcome != failure_before:
                self._hurry_the_list()
            return
        self.streak, self.hold_until = 0, 0.0
        if read.last_good is summary_before:
            return
        if isinstance(outcome, ToolsSummary):
            changes.log_tools(principal, summary_before, outcome)
        else:
            changes.log_accounts(principal, summary_before, outcome)
            if summary_before:
                self._hurry_the_list()

    def _hurry_the_list(self) -> None:
        """News from the index cannot wait for `tools_interval`. Without one, the list was just read too."""
        settings, tools = self.context.settings, self.caller.sources.get(Source.TOOLS)
        if tools and tools is not self and settings.interval_of(Source.TOOLS) > settings.interval:
            tools.read_soon()

    def _credential_changed(self) -> bool:
        try:
            return read_credential(self.caller.state.principal.access) != self.used
        except ReadError:
            return True


@dataclass(slots=True, eq=False)
class ProbeJob(Job):
    probe: Probe

    def waits_until(self, now: float) -> float | None:
        tools = self.caller.sources[Source.TOOLS]
        return tools.hold_until if tools.rate_limited and tools.hold_until > now else None

    async def run(self, client: httpx.AsyncClient) -> float:
        started = time.monotonic()
        outcome, _ = await self.caller.attempt(client, self.context.settings, lambda read: read.probe(self.probe))
        code = outcome.reason if isinstance(outcome, Failure) else outcome
        if not self.retired:
            state = self.caller.state
            before = state.probes.get(self.probe.name)
            self.streak = self.streak + 1 if code else 0
            state.probes[self.probe.name] = ProbeResult(code and code.value, time.time(), self.streak)
            changes.log_probe(state.principal, self.probe.name, before.code if before else None, code)
        asked_to_wait = outcome.retry_after if isinstance(outcome, Failure) else 0.0
        return max(started + self.probe.interval, time.monotonic() + asked_to_wait)

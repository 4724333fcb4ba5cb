"""The recurring work for one principal: a job for each source and for each probe."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

from exporter.config.entries import Probe
from exporter.config.settings import Settings
from exporter.ledger.book import Ledger, Read
from exporter.ledger.events import Event
from exporter.ledger.reads import PrincipalState
from exporter.logs import log
from exporter.model.callers import Source
from exporter.model.failures import CREDENTIAL_REASONS, Failure, Reason
from exporter.model.moments import moment
from exporter.polling.schedule import backoff, next_slot
from exporter.upstream.allowance import Allowance
from exporter.upstream.client import Client
from exporter.upstream.reader import Caller
from exporter.upstream.secrets.credentials import Credential
from exporter.upstream.secrets.keyring import Keyring

_DIGEST_RANGE = 2**48


@dataclass(slots=True)
class Context:
    """What all jobs share."""

    ledger: Ledger
    report: Callable[[PrincipalState | None, list[Event]], object]
    wake: Callable[["Job", float], None]
    origin: float

    @property
    def settings(self) -> Settings:
        return self.ledger.settings


class PolledCaller(Caller):
    __slots__ = ("names", "phase", "probes", "sources", "state")

    def __init__(self, state: PrincipalState, keyring: Keyring) -> None:
        super().__init__(state.principal.access, keyring)
        self.state = state
        self.phase = state.principal.digest / _DIGEST_RANGE
        self.names = state.principal.expect.names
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
    requests: int = field(default=1, init=False)  # that its last run took
    was_large: bool = field(default=False, init=False)

    @abstractmethod
    def waits_until(self, now: float) -> float | None:
        """When to ask again, or None to run now."""

    @abstractmethod
    async def run(self, client: Client, allowance: Allowance) -> float:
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
        if now >= self.hold_until or (not self.rate_limited and self.caller.has_other_credential_than(self.used)):
            return None
        return self.next_wake(now)

    def next_wake(self, now: float) -> float:
        settings = self.context.settings
        interval = settings.interval if self.streak else settings.interval_of(self.source)
        slot = next_slot(now, interval, self.context.origin, self.caller.phase)
        return min(slot, self.hold_until) if self.hold_until > now else slot

    def read_soon(self) -> None:
        if self.busy:
            self.asked_again = True
        elif not self.streak:
            self.context.wake(self, time.monotonic())

    async def run(self, client: Client, allowance: Allowance) -> float:
        self.asked_again = False
        began, settings, names = moment(), self.context.settings, self.caller.names
        outcome, self.used = await self.caller.attempt(
            client, settings, lambda read: read.read(self.source, names), allowance
        )
        ended = moment()
        if not self.retired:
            self._record(Read(self.source, outcome, self.caller.kind, began, ended))
        return ended.monotonic if self.asked_again and not self.streak else self.next_wake(ended.monotonic)

    def _record(self, read: Read) -> None:
        settings, state, outcome = self.context.settings, self.caller.state, read.outcome
        index_before, failure_before = state.index.last_good, self.failure
        self.context.report(state, self.context.ledger.take_read(state, read))
        who = {"principal": state.principal.name, "org": state.principal.org, "source": self.source.value}
        if isinstance(outcome, Failure):
            log.debug("source not read", **who, reason=outcome.reason.value, detail=outcome.detail)
            self.streak += 1
            now, succeeded = read.ended.monotonic, state.source(self.source).succeeded
            worked_ago = now - succeeded.monotonic if succeeded else None
            self.hold_until = now + backoff(outcome, self.streak, settings.interval, settings.grace, worked_ago)
            state.source(self.source).retry_at = self.hold_until if self.hold_until > now else self.next_wake(now)
            if outcome.reason in CREDENTIAL_REASONS and outcome != failure_before:
                self._hurry_the_list()
            return
        log.debug("source read", **who)
        self.streak, self.hold_until = 0, 0.0
        if index_before and state.index.last_good is not index_before:
            self._hurry_the_list()

    def _hurry_the_list(self) -> None:
        """News from the index cannot wait for `tools_interval`. Without one, the list was just read too."""
        settings, tools = self.context.settings, self.caller.sources.get(Source.TOOLS)
        if tools and tools is not self and settings.interval_of(Source.TOOLS) > settings.interval:
            tools.read_soon()


@dataclass(slots=True, eq=False)
class ProbeJob(Job):
    probe: Probe
    last_run: float | None = None

    def waits_until(self, now: float) -> float | None:
        tools = self.caller.sources[Source.TOOLS]
        return tools.hold_until if tools.rate_limited and tools.hold_until > now else None

    async def run(self, client: Client, allowance: Allowance) -> float:
        self.last_run = time.monotonic()
        outcome, _ = await self.caller.attempt(
            client, self.context.settings, lambda read: read.probe(self.probe), allowance
        )
        code = outcome.reason if isinstance(outcome, Failure) else outcome
        if not self.retired:
            self.streak = self.streak + 1 if code else 0
            state, name = self.caller.state, self.probe.name
            answered = not isinstance(outcome, Failure)
            events = self.context.ledger.take_probe(state, name, code and code.value, moment(), answered=answered)
            self.context.report(state, events)
        asked_to_wait = outcome.retry_after if isinstance(outcome, Failure) else 0.0
        return max(self.last_run + self.probe.interval, time.monotonic() + asked_to_wait)

"""The latest reads, in memory. History is Prometheus's job."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from exporter.config.principals import Principal
from exporter.config.settings import Source
from exporter.model.failures import Failure, Reason
from exporter.model.summaries import IndexSummary, ToolsSummary
from exporter.upstream.secrets.credentials import Kind

T = TypeVar("T")


@dataclass(slots=True)
class SourceState(Generic[T]):
    """Ages and expiry go by the monotonic clock, so that a jump of the wall clock changes neither."""

    last_good: T | None = None
    failure: Failure | None = None
    last_failure: Failure | None = None
    duration: float | None = None
    success_timestamp: float | None = None
    succeeded_at: float | None = None
    failed_at: float | None = None
    expires_at: float = 0.0

    @property
    def was_read(self) -> bool:
        return self.duration is not None

    def unexpired(self, now: float) -> T | None:
        return self.last_good if now < self.expires_at else None

    def record(self, outcome: T | Failure, duration: float, lifetime: float) -> None:
        now = time.monotonic()
        self.duration = duration
        if isinstance(outcome, Failure):
            self.failure = self.last_failure = outcome
            self.failed_at = now
            return
        # Keeping an equal summary lets everything downstream tell "unchanged" by identity.
        if outcome != self.last_good:
            self.last_good = outcome
        self.failure = None
        self.success_timestamp = time.time()
        self.succeeded_at = now
        self.expires_at = now + lifetime


@dataclass(frozen=True, slots=True)
class ProbeResult:
    code: str | None
    timestamp: float
    consecutive_failures: int


@dataclass(slots=True)
class View:
    """What is known of a principal at one moment. None is unknown, never empty."""

    principal: Principal
    kind: Kind
    index: IndexSummary | None
    tools: ToolsSummary | None


@dataclass(slots=True, eq=False, weakref_slot=True)
class PrincipalState:
    principal: Principal
    kind: Kind = Kind.UNKNOWN
    index: SourceState[IndexSummary] = field(default_factory=SourceState)
    tools: SourceState[ToolsSummary] = field(default_factory=SourceState)
    probes: dict[str, ProbeResult] = field(default_factory=dict)

    def source(self, source: Source) -> SourceState[Any]:
        return self.index if source is Source.CONNECTORS else self.tools

    def sources(self) -> list[tuple[Source, SourceState[Any]]]:
        return [(source, self.source(source)) for source in Source if source in self.principal.access.sources]

    def view(self, now: float) -> View:
        return View(self.principal, self.kind, self.index.unexpired(now), self.tools.unexpired(now))


@dataclass
class Store:
    principals: dict[str, PrincipalState] = field(default_factory=dict)
    polls: Counter[Source] = field(default_factory=Counter)
    poll_failures: Counter[tuple[Source, Reason]] = field(default_factory=Counter)
    shard: tuple[int, int] = (0, 1)
    reload_problem: str | None = None
    unreadable_key_dirs: list[str] = field(default_factory=list)

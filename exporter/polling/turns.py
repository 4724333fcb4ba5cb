"""Who is next for an organization's budget, and what that makes of its intervals."""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Generic, TypeVar

from exporter.config.principals import Principal
from exporter.config.settings import Settings
from exporter.model.callers import Source
from exporter.model.paces import Pace
from exporter.polling.budget import Budget

T = TypeVar("T")

_INDEX_TURNS = 4  # for each one of a list or a probe. The index shows the breaks, and the rest must not starve
_INDEX_SHARE = _INDEX_TURNS / (_INDEX_TURNS + 1)


class Ticket:
    """One read's requests. Its first was paid for when it left the queue."""

    __slots__ = ("_budget", "_is_prepaid", "_is_waiting", "_key", "requests")

    def __init__(self, budget: Budget, key: str | None) -> None:
        """Without `key`, what this server answers teaches the budget nothing."""
        self.requests = 0
        self._budget, self._key = budget, key
        self._is_prepaid, self._is_waiting = True, False

    def take(self) -> float:
        wait = 0.0 if self._is_prepaid else self._budget.take(time.monotonic())
        self._is_prepaid = False
        self._set_waiting(wait > 0)
        return wait

    def ended(self, status: int | None, retry_after: float) -> None:
        now = time.monotonic()
        self.requests += 1
        self._budget.end(now)
        if self._key and status == HTTPStatus.TOO_MANY_REQUESTS:
            self._budget.was_refused(self._key, retry_after, now)
        elif self._key and status:
            self._budget.got_through(self._key, now)

    def close(self) -> None:
        self._set_waiting(False)
        if self._is_prepaid:
            self._budget.refund()

    def _set_waiting(self, is_waiting: bool) -> None:
        self._budget.unfinished_reads_waiting += is_waiting - self._is_waiting
        self._is_waiting = is_waiting


def ticket_for(principal: Principal, budget: Budget) -> Ticket:
    is_the_gateway = principal.access.on_corespeed or principal.access.is_plain
    return Ticket(budget, principal.name if is_the_gateway else None)


class Queue(Generic[T]):
    """First come, first served, in two lines. A read that has begun goes ahead of both."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._indexes: deque[T] = deque()
        self._others: deque[T] = deque()
        self._indexes_in_a_row = 0

    def __bool__(self) -> bool:
        return bool(self._indexes or self._others)

    def join(self, read: T, *, is_index: bool) -> None:
        (self._indexes if is_index else self._others).append(read)

    def empty(self) -> list[T]:
        reads = [*self._indexes, *self._others]
        self._indexes.clear()
        self._others.clear()
        return reads

    def admit(self, now: float) -> Iterator[T]:
        """Each has one request paid for, and needs a Ticket."""
        while self and not self.budget.unfinished_reads_waiting and not self.budget.take(now):
            is_index = bool(self._indexes) and not (self._others and self._indexes_in_a_row >= _INDEX_TURNS)
            self._indexes_in_a_row = self._indexes_in_a_row + 1 if is_index else 0
            yield (self._indexes if is_index else self._others).popleft()


def pace_of(budget: Budget, demand: Mapping[Source, float], settings: Settings) -> Pace | None:
    """`demand` is in requests a second, with probes under the list."""
    if (rate := budget.rate) is None:
        return None
    index, others = demand.get(Source.CONNECTORS, 0.0), demand.get(Source.TOOLS, 0.0)
    for_indexes = min(index, max(_INDEX_SHARE * rate, rate - others))
    granted = {Source.CONNECTORS: for_indexes, Source.TOOLS: rate - for_indexes}
    intervals = {
        source: settings.interval_of(source) * demand[source] / granted[source]
        for source in Source
        if demand.get(source, 0.0) > granted[source] * 1.001
    }
    return Pace(60 * rate, rate == budget.learned, intervals)

"""Decides when an organization may be sent its next request, so that our polls leave its agents their allowance.

The limiter is our own, since aiolimiter let 39 requests through a limit of 20 in the first second.
"""

import asyncio
import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from exporter.config.settings import RateLimit, Settings
from exporter.model.reads import Failure, ReadError, Reason
from exporter.upstream.learned_limit import UPSTREAM_WINDOW, LearnedLimit
from exporter.upstream.rare_refusals import Pace, RareRefusals

BURST = 40  # requests that may go at once, so that a small organization is not kept waiting
INDEX_WEIGHT = 4  # requests for the index to each one for a list or a probe, since the index shows the breaks

_SEVERAL_KEYS = 3  # once so many are refused, or all that there are, it is the organization that is
_LONGEST_DOUBT_SECONDS = 2.0
_SPARED = Failure(Reason.RATE_LIMITED, "not sent, since several keys of the organization were refused", math.inf)


class Sender(NamedTuple):
    """Who makes a read's requests."""

    key: Hashable  # its credential. Principals that share one share its pauses
    gateway: Hashable | None  # its organization at its gateway; None for a server that shares no limit with agents
    is_index: bool = False


class Pauses:
    """The waits that servers have asked for with Retry-After. No reload ends one."""

    def __init__(self) -> None:
        self._until: dict[Hashable, tuple[float, Failure]] = {}

    def add(self, key: Hashable, refusal: Failure) -> None:
        if refusal.was_sent and refusal.retry_after:
            now = time.monotonic()
            self._until = {each: pause for each, pause in self._until.items() if pause[0] > now}
            earlier_end = self._until[key][0] if key in self._until else now
            self._until[key] = max(now + refusal.retry_after, earlier_end), refusal

    def refusal_for(self, key: Hashable) -> Failure | None:
        """Return the failure that a request gets, without being sent, while its pause lasts."""
        if self._until and (pause := self._until.get(key)) and (left := pause[0] - time.monotonic()) > 0:
            return replace(pause[1], retry_after=left, was_sent=False)
        return None


class _Line(Enum):
    """What waits for the limiter. Each line is first come, first served."""

    NEXT_REQUEST = auto()  # of a read that has begun, which goes ahead of new reads
    INDEX = auto()
    LIST = auto()


class Limiter:
    """One organization's limiter. With `waits_out_429` false it gives up on a refused organization, as commands do."""

    def __init__(self, pauses: Pauses, *, waits_out_429: bool = True) -> None:
        self.learned = LearnedLimit()
        self.index_weight = INDEX_WEIGHT
        self.paused_until = -math.inf
        self.reads = self.in_flight = 0
        self.last_progress = time.monotonic()
        self._pauses, self._waits_out_429 = pauses, waits_out_429
        self._limit: RateLimit | None = None
        self._concurrency = 1
        self._rare = RareRefusals()
        self._hanging: dict[_Line, asyncio.Semaphore] = {}
        self._ended: deque[float] = deque()
        self._even_at = -math.inf  # when the next request would go, had all gone evenly at the rate
        self._doubt_until = -math.inf
        self._refused: set[Hashable] = set()  # keys, until they are next accepted
        self._newly_refused: dict[Hashable, tuple[float, Failure]] = {}
        self._spoke_for_all: list[Hashable] = []  # the latest keys whose refusal alone was taken for the org's
        self._lines: defaultdict[_Line, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: Counter[_Line] = Counter()
        self._index_lead = 0
        self._changed = asyncio.Event()

    def configure(self, settings: Settings, keys: int = _SEVERAL_KEYS) -> None:
        """Take the settings, and the number of keys that the organization is read with."""
        self.learned.interval, self._rare.keys = settings.interval, keys
        if (settings.rate_limit, settings.concurrency) != (self._limit, self._concurrency) or not self._hanging:
            self._limit, self._concurrency, self._even_at = settings.rate_limit, settings.concurrency, self.paused_until
            at_once = min(self._concurrency, self._limit.requests) if self._limit else self._concurrency
            self._hanging = {line: asyncio.Semaphore(max(1, at_once // 4)) for line in (_Line.INDEX, _Line.LIST)}
        self._wake_the_waiting()

    @property
    def rate(self) -> float | None:
        """Return the requests a second that are allowed, if anything bounds them."""
        if self._limit is None:
            return self.learned.rate
        return min(self._limit.per_second, self.learned.rate or math.inf)

    @property
    def pace(self) -> Pace:
        """Return how the organization's reads should be scheduled. With `rate_limit`, the user has decided that."""
        return Pace.USUAL if self._limit else self._rare.pace(time.monotonic())

    @property
    def has_backlog(self) -> bool:
        return any(self._waiting.values())

    # Reads and their requests

    @asynccontextmanager
    async def read(self, sender: Sender, *, may_hang: bool) -> AsyncIterator[None]:
        """Hold one of the `concurrency` places, from when the read's first request could go.

        Reads that were slow to fail last time get only half of the places, so that they cannot hold up the rest.
        Indexes and lists share that half evenly, so that no index waits behind a list.
        """
        line = _Line.INDEX if sender.is_index else _Line.LIST
        async with self._hanging[line] if may_hang else nullcontext():
            await self._wait_in(line)
            self.reads += 1
            try:
                yield
            finally:
                self.reads -= 1
                self.last_progress = time.monotonic()
                if not self.has_backlog:
                    self.learned.forget_if_past(self.last_progress)
                self._wake_the_waiting()

    @asynccontextmanager
    async def request(
        self, sender: Sender, while_waiting: Callable[[], AbstractContextManager[object]] = nullcontext
    ) -> AsyncIterator[None]:
        """Wait until a request may be sent, and count it until the block ends. During a pause, raise its refusal."""
        await self.until_open(sender, while_waiting)
        if refusal := self.refusal_for(sender):
            raise ReadError.of(refusal)
        now = self.last_progress = time.monotonic()
        self.in_flight += 1
        self._index_lead += 1 if sender.is_index else -self.index_weight
        if rate := self.rate:
            self._even_at = max(self._even_at, now) + 1 / rate
        try:
            yield
        finally:
            self.in_flight -= 1
            if self._limit:  # it counts until a window after its answer, since when the server counted it is unknown
                self._ended.append(now := time.monotonic())
                while self._ended[0] < now - self._limit.per:
                    self._ended.popleft()
            self._wake_the_waiting()

    async def until_open(self, sender: Sender, while_waiting: Callable[[], AbstractContextManager[object]]) -> None:
        if (self._waiting[_Line.NEXT_REQUEST] or self._delay()) and not self.refusal_for(sender):
            with while_waiting():
                await self._wait_in(_Line.NEXT_REQUEST)

    def refusal_for(self, sender: Sender) -> Failure | None:
        return self._pauses.refusal_for(sender.key) or self._pauses.refusal_for(sender.gateway)

    # Waiting

    @property
    def opens_at(self) -> float:
        """Return when time alone allows the next request."""
        if (rate := self.rate) is None:
            return self.paused_until
        early = self._learned_slack if rate == self.learned.rate else max((BURST - 1) / rate, 2)
        opens_at = max(self.paused_until, self._even_at - early)
        if self._limit and 0 < (free := self._limit.requests - self.in_flight) <= len(self._ended):
            return max(opens_at, self._ended[-free] + self._limit.per)
        return opens_at

    def _delay(self) -> float:
        """Return 0 if a request may go now, and otherwise the longest that it is worth waiting for a change."""
        now = time.monotonic()
        self.learned.grow(now)
        if self._limit and self.in_flight >= self._limit.requests:
            return UPSTREAM_WINDOW
        delay = max(self.opens_at, self._doubt_until if self.in_flight else now) - now
        return delay if delay > 1e-6 else 0.0

    def _must_give_way(self, line: _Line) -> bool:
        if line is _Line.NEXT_REQUEST:
            return False
        if self._waiting[_Line.NEXT_REQUEST] or self.reads >= self._concurrency:
            return True
        if not self._waiting[_Line.LIST if line is _Line.INDEX else _Line.INDEX]:
            self._index_lead = 0  # no credit is saved up while the other line has nothing to send
            return False
        is_the_turn_of_an_index = self._index_lead < self.index_weight
        return is_the_turn_of_an_index != (line is _Line.INDEX)

    async def _wait_in(self, line: _Line) -> None:
        if not (self._waiting[line] or self._delay() or self._must_give_way(line)):
            return
        self._waiting[line] += 1
        try:
            async with self._lines[line]:
                while (delay := self._delay()) or self._must_give_way(line):
                    with suppress(TimeoutError):
                        async with asyncio.timeout(min(delay, self.learned.window) if delay else None):
                            await self._changed.wait()
        finally:
            self._waiting[line] -= 1
            self._wake_the_waiting()

    def _wake_the_waiting(self) -> None:
        self._changed.set()
        self._changed.clear()

    # Answers

    def note_answer(self, sender: Sender, refusal: Failure | None) -> None:
        """Learn from the answer to a request. `refusal` is given if the server asked for a wait."""
        now = time.monotonic()
        if refusal:
            self._pauses.add(sender.key, refusal)
        if sender.gateway is None:
            return
        if refusal is None:
            self._refused.discard(sender.key)
            self._doubt_until = -math.inf
            self.learned.note_accepted(now)
            self._rare.note_accepted(now)
            return
        has_its_own_limit = sender.key in self._refused and (self.learned.accepted_lately(now) or not self.learned.rate)
        self._refused.add(sender.key)
        if has_its_own_limit or now < self.paused_until:
            return
        if refusal.reason is Reason.RATE_LIMITED and not self._limit:
            self._rare.note_refused(sender.key, now)
        if of_the_org := self._refusal_of_the_org(sender.key, refusal, now):
            if of_the_org.reason is not Reason.RATE_LIMITED:
                self._pauses.add(sender.gateway, of_the_org)  # an outage: reads fail, as they would if they were sent
            elif self._waits_out_429:
                self.learned.note_refused(of_the_org.retry_after, now, may_pass=not self._rare.are_constant(now))
                self.paused_until = now + max(of_the_org.retry_after, self._learned_slack)
                self._even_at = self.paused_until + self._learned_slack
            else:
                self._pauses.add(sender.gateway, _SPARED)

    def _refusal_of_the_org(self, key: Hashable, refusal: Failure, now: float) -> Failure | None:
        """Return the refusal with the shortest wait once several keys are refused, and None until then."""
        window = min(max(self.learned.window, refusal.retry_after), UPSTREAM_WINDOW)
        self._newly_refused = {each: told for each, told in self._newly_refused.items() if now - told[0] < window}
        self._newly_refused[key] = now, refusal
        if len(self._newly_refused) < min(_SEVERAL_KEYS, self._rare.keys) and not self._speaks_for_all(key, now):
            # The answers that are on their way will tell whose refusal it is.
            self._doubt_until = now + min(refusal.retry_after, _LONGEST_DOUBT_SECONDS)
            return None
        refusals, self._newly_refused = self._newly_refused.values(), {}
        return min((each for _, each in refusals), key=lambda each: each.retry_after)

    def _speaks_for_all(self, key: Hashable, now: float) -> bool:
        """Tell whether this key's refusal alone is the organization's, and if so remember that it was.

        Under a known limit it is, since each moment that the limit stays exhausted costs the agents calls. But the same
        key cannot speak again and again, or one with a limit of its own would hold all the others down.
        """
        if (self.learned.rate is None and not self._rare.are_constant(now)) or key in self._spoke_for_all:
            return False
        self._spoke_for_all = [key, *self._spoke_for_all][: self._rare.keys_that_speak_for_all - 1]
        return True

    @property
    def _learned_slack(self) -> float:
        """Return how early a request may go under a learned rate, which is just enough to make up for a late timer."""
        return min(self.learned.window / 25, 2)

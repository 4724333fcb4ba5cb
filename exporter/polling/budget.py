"""How many requests an organization may be sent: what `rate_limit` says, and what its refusals have taught.

It is given the time, and does no I/O.
"""

import math
from collections import deque

from exporter.config.settings import Settings

SEVERAL_KEYS = 3
BURST = 40  # requests that may go at once, so that a small organization is not kept waiting

_UPSTREAM_WINDOW = 60.0  # documented; its size in requests is not
_LEAST_IN_A_WINDOW = 2
_CREEP, _CATCH_UP = 1.03, 1.25  # for each window without a refusal: above a rate that has been safe, and below it
_SOON = 0.05


class Budget:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.learned: float | None = None  # requests a second
        self.unfinished_reads_waiting = 0
        self._in_flight = 0
        self._ended: deque[float] = deque()  # the requests within `rate_limit.per`
        self._got_through: deque[float] = deque()
        self._refused: dict[str, float] = {}  # keys that were refused lately, and not at their read before
        self._held: set[str] = set()
        self._longest_retry_after = 0.0
        self._tokens, self._filled_at = float(BURST), -math.inf
        self._paused_until = self._crept_at = -math.inf
        self._safe = math.inf

    @property
    def rate(self) -> float | None:
        """Requests a second, if anything bounds them."""
        limit = self.settings.rate_limit
        if limit is None:
            return self.learned
        return min(limit.requests / limit.per, self.learned or math.inf)

    @property
    def _window(self) -> float:
        return min(max(self.settings.interval, self._longest_retry_after), _UPSTREAM_WINDOW)

    def take(self, now: float) -> float:
        """0 if a request may go, which `end` or `refund` must then follow. Otherwise how long to wait."""
        if (rate := self.rate) is not None:
            if (wait := self._wait(now, rate)) > 0:
                return wait
            self._tokens -= 1
        self._in_flight += 1
        return 0.0

    def refund(self) -> None:
        self._in_flight -= 1
        self._tokens += 1

    def end(self, now: float) -> None:
        """A request counts until a window after its end, since when the server counted it is unknown."""
        self._in_flight -= 1
        if self.settings.rate_limit:
            self._ended.append(now)

    def got_through(self, key: str, now: float) -> None:
        self._held.discard(key)
        self._got_through.append(now)
        _forget(self._got_through, now - _UPSTREAM_WINDOW)

    def was_refused(self, key: str, retry_after: float, now: float) -> None:
        """A key that is refused time after time has a limit of its own, and says nothing of the organization's."""
        is_news = key not in self._held or (self.learned is not None and not self._got_through_lately(now))
        self._held.add(key)
        if not is_news or now < self._paused_until:
            return
        self._longest_retry_after = max(self._longest_retry_after, retry_after)
        self._refused = {each: at for each, at in self._refused.items() if now - at < self._window} | {key: now}
        if len(self._refused) >= SEVERAL_KEYS:
            self._slow_down(retry_after, now)

    def creep(self, now: float, demand: float) -> None:
        if self.learned is None or now < self._crept_at + self._window:
            return
        self._crept_at, least_step = now, 1 / self._window
        catching_up = min(self.learned * _CATCH_UP + least_step, self._safe)
        self.learned = max(self.learned * _CREEP, self.learned + least_step / 2, catching_up)
        if self.learned > 1.5 * demand:
            self.learned, self._safe = None, math.inf

    def _got_through_lately(self, now: float) -> int:
        return sum(at > now - self._window for at in self._got_through)

    def _slow_down(self, retry_after: float, now: float) -> None:
        """To half of what got through, after a pause that leaves the rest of this window to the agents."""
        got_through = self._got_through_lately(now)
        self.learned = max(got_through / 2, _LEAST_IN_A_WINDOW) / self._window
        if got_through:  # or else it is an outage, which teaches nothing about our share
            self._safe = self.learned
        self._paused_until = self._crept_at = self._filled_at = now + min(max(retry_after, _SOON), _UPSTREAM_WINDOW)
        self._tokens = 0.0
        self._refused.clear()

    def _wait(self, now: float, rate: float) -> float:
        if now < self._paused_until:
            return self._paused_until - now
        # A learned rate goes evenly, with only as much in hand as a tick of the poller may leave over.
        most = 1 + rate * min(self._window / 25, 2) if self.learned else max(BURST, 2 * rate)
        self._tokens, self._filled_at = min(self._tokens + (now - self._filled_at) * rate, most), now
        if limit := self.settings.rate_limit:
            _forget(self._ended, now - limit.per)
            if self._in_flight + len(self._ended) >= limit.requests:
                return max(self._ended[0] + limit.per - now, _SOON) if self._ended else _SOON
        return (1 - self._tokens) / rate


def _forget(times: deque[float], before: float) -> None:
    while times and times[0] < before:
        times.popleft()

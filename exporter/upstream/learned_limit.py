"""A rate limit that nobody told us of, learned from an organization's 429s. It is given the time, and does no I/O.

Most throttles pass, so after the first refusals we only wait, and then go on evenly at a little over our usual rate.
If the refusals come back, the limit is real. We then fall to half of what got through, and try for more in small
steps, less often each time that it fails.
"""

import math
from bisect import bisect_right
from collections import deque

UPSTREAM_WINDOW = 60.0  # seconds. This is documented, and the limit's size in requests is not

_CHANCES_TO_PASS = 2
_CATCHING_UP = 1.25  # times the usual rate
_WINDOWS_TO_CATCH_UP = 4
_LEAST_IN_A_WINDOW = 2
# Near the rate that was refused, a small step costs an agent at most that share of one window's calls.
_SMALL_STEP, _LARGE_STEP = 1.12, 2.0
_WELL_PAST = 1.25  # times the rate that was refused, at which the limit seems to be lifted
_AMPLE = 1.5  # times the demand, at which a limit no longer matters
_LONGEST_HOLD_WINDOWS = 60


class LearnedLimit:
    def __init__(self) -> None:
        self.interval = UPSTREAM_WINDOW
        self.demand = 0.0  # the requests a second that the settings ask for
        self.rate: float | None = None  # requests a second
        self.gets_through = True  # false while the upstream refuses everything
        self._accepted: deque[float] = deque()
        self._calm_since = math.inf  # the first accepted request after the last refusal
        self._chances = 0  # further refusals that may still be a passing throttle
        self._first_window_ends = 0.0  # until then, one burst by an agent can keep a sliding limit exhausted
        self._ceiling = 0.0  # the rate that got through just before the last refusal
        self._fallback = 0.0
        self._retry_after = 0.0
        self._times_met_again = 0
        self._grow_at = math.inf

    @property
    def window(self) -> float:
        return min(max(self.interval, self._retry_after), UPSTREAM_WINDOW)

    @property
    def sustained_rate(self) -> float | None:
        """Return the rate without the swings of trying for more, which end where they began while the limit lasts."""
        return self.rate if self.rate is None or self.rate > _WELL_PAST * self._ceiling else self._fallback

    def note_accepted(self, now: float) -> None:
        self.gets_through = True
        self._calm_since = min(self._calm_since, now)
        self._accepted.append(now)
        while self._accepted[0] < now - UPSTREAM_WINDOW:
            self._accepted.popleft()

    def accepted_lately(self, now: float) -> int:
        return len(self._accepted) - bisect_right(self._accepted, now - self.window)

    def note_refused(self, retry_after: float, now: float, *, may_pass: bool) -> None:
        """Choose the rate at which to go on after `retry_after`. Without `may_pass`, the limit is known to be real."""
        was_calm, is_the_same_refusal = self._is_calm(now), self._calm_since == math.inf
        usual_rate = max(self.demand, self.accepted_lately(now) / self.window)
        self._calm_since, self._retry_after = math.inf, max(self._retry_after, retry_after)
        self.gets_through = self.accepted_lately(now) > 0

        if not may_pass:
            self._chances = 0
        elif was_calm and (self.rate is None or self._chances):
            self._chances, self._first_window_ends = _CHANCES_TO_PASS, now + self.window
            self.rate = self._fallback = self.rate or _CATCHING_UP * usual_rate
        elif self._chances and not is_the_same_refusal and now >= self._first_window_ends:
            self._chances -= 1

        if self._chances:
            self._grow_at = now + retry_after + _WINDOWS_TO_CATCH_UP * self.window
        else:
            self._fall_back(retry_after, now)

    def _fall_back(self, retry_after: float, now: float) -> None:
        accepted, hold_windows = self.accepted_lately(now), 0
        if accepted:  # or else it is an outage, which teaches nothing about our share
            if self.rate is not None and self.rate > self._fallback:
                self._times_met_again += 1
            self._ceiling = accepted / self.window
            hold_windows = min(5**self._times_met_again - 1, _LONGEST_HOLD_WINDOWS)
        self.rate = self._fallback = max(accepted / 2, _LEAST_IN_A_WINDOW) / self.window
        self._grow_at = now + retry_after + hold_windows * self.window + self._step_seconds

    def grow(self, now: float) -> None:
        """Raise the rate by a step, if it is time to."""
        if self.rate is None or now < self._grow_at:
            return
        self._grow_at = now + self._step_seconds
        small, large = max(self.rate * _SMALL_STEP, self.rate + 1 / self.window), self.rate * _LARGE_STEP
        has_lifted = self.rate > _WELL_PAST * self._ceiling
        self.rate = large if has_lifted else max(small, min(large, self._ceiling / 2))

    def forget_if_past(self, now: float) -> None:
        """Drop the limit if it has passed, or is far above what we ask for. Call this only when no request waits."""
        if self.rate is not None and self._is_calm(now) and (self._chances or self.rate > _AMPLE * self.demand):
            self.rate, self._ceiling, self._retry_after = None, 0.0, 0.0
            self._chances = self._times_met_again = 0

    def _is_calm(self, now: float) -> bool:
        return now - self._calm_since >= self.window

    @property
    def _step_seconds(self) -> float:
        return self.window if self._times_met_again else min(self.interval, self.window)

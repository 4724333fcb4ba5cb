"""Notices a limit that we and the agents together exceed only a little. It is given the time, and does no I/O.

Such a limit is exhausted for a few seconds of each window. That costs an agent several calls in a hundred, while our
own 429s are so far apart that `LearnedLimit` takes each for a passing throttle. So they are remembered here for hours,
and set the pace of the organization's schedule. No pace lets data expire, because an agent whose own bursts exhaust the
limit now and then looks the same, and must not make us blind.
"""

import math
from collections import deque
from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple

_MINUTE, _HOUR = 60, 3600

_CALM_BETWEEN_THROTTLES = 30  # seconds. Refusals that follow each other more closely are one throttle
_SPREAD_FOR = 6 * _HOUR
_SPARING_FOR = 2 * _HOUR
_RECURRING_WITHIN = 90 * _MINUTE
# A large organization meets every short burst, and learns quickly, so it can let more throttles pass.
_RECURRING, _RECURRING_IF_LARGE, _LARGE = 3, 5, 20  # throttles, throttles and keys
_CONSTANT, _CONSTANT_WITHIN = 3, 4 * _MINUTE


class Pace(Enum):
    USUAL = auto()
    SPREAD = auto()  # not in batches, so that our reads meet the exhausted seconds about as often as an agent's calls
    SPARING = auto()  # spread, and half as often


class _Throttle(NamedTuple):
    began: float
    key: Hashable  # the first that it refused


class RareRefusals:
    def __init__(self) -> None:
        self.keys = 1  # that the organization is read with
        self._throttles: deque[_Throttle] = deque(maxlen=4 * _RECURRING_IF_LARGE)
        self._calm_since = -math.inf  # the first accepted request after the last refusal
        self._spread_until = self._sparing_since = self._sparing_until = -math.inf

    @property
    def keys_that_speak_for_all(self) -> int:
        """Return how many keys must be refused, each on its own, to rule out that they have limits of their own."""
        return min(math.ceil(self.keys / 2), 3)

    def pace(self, now: float) -> Pace:
        if now < self._sparing_until:
            return Pace.SPARING
        return Pace.SPREAD if now < self._spread_until else Pace.USUAL

    def are_constant(self, now: float) -> bool:
        """Tell whether key after key is refused within minutes, although we already read sparingly."""
        since = max(now - _CONSTANT_WITHIN, self._sparing_since)
        keys = {each.key for each in self._throttles if each.began > since}
        return now < self._sparing_until and len(keys) >= _CONSTANT

    def note_accepted(self, now: float) -> None:
        self._calm_since = min(self._calm_since, now)

    def note_refused(self, key: Hashable, now: float) -> None:
        was_calm, self._calm_since = now - self._calm_since >= _CALM_BETWEEN_THROTTLES, math.inf
        if not was_calm:
            return
        self._throttles.append(_Throttle(now, key))
        self._spread_until = now + _SPREAD_FOR
        keys = [each.key for each in self._throttles if each.began > now - _RECURRING_WITHIN]
        needed = _RECURRING_IF_LARGE if self.keys > _LARGE else _RECURRING
        if len(keys) >= needed and len(set(keys)) >= self.keys_that_speak_for_all:
            if now >= self._sparing_until:
                self._sparing_since = now
            self._sparing_until = now + _SPARING_FOR

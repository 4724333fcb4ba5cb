"""Notices a limit that we and the agents together exceed only a little. It is given the time, and does no I/O.

Such a limit is exhausted for a few seconds of each window. That costs an agent several calls in a hundred, while our
own 429s are so far apart that `LearnedLimit` takes each for a passing throttle. So we remember them for longer here.
While any is remembered, our requests go evenly, and so meet the exhausted seconds about as often as an agent's do.
When too many are remembered, we ask only for what keeps the data current. An agent whose own bursts exhaust the
limit now and then looks the same, and must not make us blind. So going lower is left to `LearnedLimit`, which is told
only if the throttles go on in quick succession.
"""

import math
from collections import deque
from collections.abc import Hashable

# An organization that sends many requests meets every short burst, and learns quickly, so it can let more of them pass.
_THROTTLES_THAT_MAY_PASS, _THROTTLES_THAT_MAY_PASS_IF_LARGE = 2, 4
_LARGE = 40  # requests in a window
_MOST_REMEMBERED_BEYOND_THOSE = 2
# One throttle is forgotten in the longer of these times. That tolerates one refusal in 400 requests at most.
_REQUESTS_TO_FORGET_ONE, _WINDOWS_TO_FORGET_ONE = 400, 30
# So many throttles within so many windows show that even the lean rate is too much.
_COMMON_THROTTLES, _COMMON_WITHIN_WINDOWS = 3, 6


class RareRefusals:
    def __init__(self) -> None:
        self.demand = 0.0  # the requests a second that the settings ask for
        self.lean_demand = 0.0  # those that keep the data current
        self.several_keys = 1  # how many keys must be refused before the limit is taken for the organization's
        self.window = 0.0
        self._remembered = 0.0  # throttles. The number falls steadily with time
        self._aged_at = 0.0
        self._while_lean: deque[float] = deque(maxlen=_COMMON_THROTTLES)  # the times of the latest throttles
        self._keys: set[Hashable] = set()
        self._calm_since = -math.inf  # the first accepted request after the last refusal

    @property
    def even_rate(self) -> float | None:
        """Return the rate that spreads our requests evenly without slowing them, while a throttle is remembered."""
        return self.demand if self._remembered else None

    @property
    def lean_rate(self) -> float | None:
        """Return the lower rate that applies while the throttles are too many to be chance."""
        keep_coming = self._remembered > self._may_pass and len(self._keys) >= self.several_keys
        return self.lean_demand if keep_coming else None

    @property
    def have_become_common(self) -> bool:
        """Tell whether throttles still follow each other within minutes, although we ask only for the lean rate."""
        since = self._aged_at - _COMMON_WITHIN_WINDOWS * self.window
        return len(self._while_lean) == _COMMON_THROTTLES and self._while_lean[0] >= since

    def note_accepted(self, now: float) -> None:
        self._calm_since = min(self._calm_since, now)

    def note_refused(self, key: Hashable, now: float) -> None:
        """Count a throttle. Refusals that follow each other closely are one throttle, however long it lasts."""
        self.forget_some(now)
        if now - self._calm_since >= self.window / 2:
            if self.lean_rate:
                self._while_lean.append(now)
            self._remembered = min(self._remembered + 1, self._may_pass + _MOST_REMEMBERED_BEYOND_THOSE)
        self._calm_since = math.inf
        self._keys.add(key)

    def forget_some(self, now: float) -> None:
        if self._remembered and self.demand:
            seconds_for_one = max(_REQUESTS_TO_FORGET_ONE / self.demand, _WINDOWS_TO_FORGET_ONE * self.window)
            self._remembered = max(self._remembered - (now - self._aged_at) / seconds_for_one, 0.0)
            if not self._remembered:
                self._keys.clear()
        self._aged_at = now

    @property
    def _may_pass(self) -> int:
        return _THROTTLES_THAT_MAY_PASS_IF_LARGE if self.demand * self.window > _LARGE else _THROTTLES_THAT_MAY_PASS

"""When to read next. Pure, on the monotonic clock."""

import math
import random

from exporter.model.failures import Failure, Reason
from exporter.polling.budget import BURST

REJECTED_RETRY_SECONDS = 300.0

_LEAST_DOUBT_SECONDS = 60.0
_READ_AT_ONCE = BURST // 2
_LONGEST_FIRST_ROUND = 60.0


def next_slot(now: float, interval: float, origin: float, phase: float) -> float:
    """The first time after `now` that lies `phase` (0 to 1) of the way into an interval."""
    first = origin + phase * interval
    # The millisecond keeps rounding from giving the slot that has just been served.
    return first + (math.floor((now + 0.001 - first) / interval) + 1) * interval


def first_read_delay(position: int, count: int, interval: float, phase: float) -> float:
    """For one of `count` principals that are new to an organization. All at once, they would be a burst."""
    return 0.0 if position < _READ_AT_ONCE else phase * min(interval, _LONGEST_FIRST_ROUND, count / 2)


def backoff(failure: Failure, streak: int, interval: float, stale_after: float, worked_ago: float | None) -> float:
    """How long to hold off after `streak` failures in a row. 0 leaves the retry to the next poll."""
    match failure.reason:
        case Reason.CREDENTIAL_UNREADABLE:
            return 0.0  # no request was sent, so there is nothing to spare
        case Reason.CREDENTIAL_REJECTED | Reason.SUSPENDED:
            # For a key that has just worked, it may be the upstream's own blip.
            doubt = min(max(stale_after, _LEAST_DOUBT_SECONDS), REJECTED_RETRY_SECONDS)
            return 0.0 if worked_ago is not None and worked_ago < doubt else REJECTED_RETRY_SECONDS
        case Reason.RATE_LIMITED:
            wait = max(failure.retry_after, interval)
            return wait + random.uniform(0, wait / 10)
    longest = max(interval, stale_after / 3)
    if streak == 1 or longest == interval:
        return 0.0
    delay = min(interval * 2 ** min(streak - 1, 30), longest)
    return random.uniform(max(interval, 0.75 * delay), delay)

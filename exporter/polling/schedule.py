"""When to read next. Pure, on the monotonic clock."""

import math
import random

from exporter.model.failures import Failure, Reason

REJECTED_RETRY_SECONDS = 300.0


def next_slot(now: float, interval: float, origin: float, phase: float) -> float:
    """The first time after `now` that lies `phase` (0 to 1) of the way into an interval."""
    first = origin + phase * interval
    # The millisecond keeps rounding from giving the slot that has just been served.
    return first + (math.floor((now + 0.001 - first) / interval) + 1) * interval


def backoff(failure: Failure, streak: int, interval: float, stale_after: float) -> float:
    """How long to hold off after `streak` failures in a row. 0 leaves the retry to the next poll."""
    match failure.reason:
        case Reason.CREDENTIAL_UNREADABLE:
            return 0.0  # no request was sent, so there is nothing to spare
        case Reason.CREDENTIAL_REJECTED | Reason.SUSPENDED:
            return REJECTED_RETRY_SECONDS
        case Reason.RATE_LIMITED:
            wait = max(failure.retry_after, interval)
            return wait + random.uniform(0, wait / 10)
    longest = max(interval, stale_after / 3)
    if streak == 1 or longest == interval:
        return 0.0
    delay = min(interval * 2 ** min(streak - 1, 30), longest)
    return random.uniform(max(interval, 0.75 * delay), delay)

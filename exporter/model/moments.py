"""A time, as the ledger is given it."""

import time
from typing import NamedTuple


class Moment(NamedTuple):
    """Order, ages and expiry go by `monotonic`, so that a jump of the wall clock changes none. `wall` is for show."""

    monotonic: float
    wall: float


def moment() -> Moment:
    return Moment(time.monotonic(), time.time())

"""How fast an organization is read, while a request budget bounds it."""

from typing import NamedTuple

from exporter.model.callers import Source


class Pace(NamedTuple):
    per_minute: float
    learned: bool  # from refusals, and not set by `rate_limit`
    intervals: dict[Source, float]  # only for the sources that are read less often than the settings say

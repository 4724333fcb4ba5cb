"""The arithmetic of the schedule: when each read is due, and how much a rate limit slows the reads."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from exporter.config.principals import Principal
from exporter.config.settings import Settings
from exporter.model.reads import Failure, Reason, Source, Throttle
from exporter.upstream.errors import wait_after_rejection
from exporter.upstream.learned_limit import UPSTREAM_WINDOW, LearnedLimit
from exporter.upstream.limiter import BURST, INDEX_WEIGHT
from exporter.upstream.rare_refusals import Pace

DRIFT = 0.047  # of a window. It is no simple fraction, so that the reads do not come back to the same seconds

_AT_ONCE_IN_AN_ORG, _AT_ONCE = BURST // 2, 100
_LONGEST_FIRST_ROUND = 60.0
_BATCH = 10  # principals. Woken for one alone, the process spends twice the CPU on it, with cold caches
_MOST_BATCHES = 100
_LIST_AFTER_INDEX = 0.3  # of a period, when reads are spread
_LEAST_READS_IN_A_LIFETIME = 2.5  # so that one can fail, and the next still comes before the data expires
_SAFE_PART_OF_A_LIFETIME = 0.9
_TOO_SLOW = 3  # times the configured interval


def phase_of(source: Source, own_phase: float, principals: int, pace: Pace) -> float:
    """Return how far into its period a source is read, from 0 to 1. Usually that is the phase of a whole batch."""
    if pace is Pace.USUAL:
        batches = min(math.ceil(principals / _BATCH) or 1, _MOST_BATCHES)
        return int(own_phase * batches) / batches
    phase = (own_phase + _LIST_AFTER_INDEX) % 1 if source is Source.TOOLS else own_phase
    return int(phase * _MOST_BATCHES) / _MOST_BATCHES


def pace_of(source: Source, settings: Settings, org_pace: Pace) -> Pace:
    """Return a source's pace. A list with a `tools_interval` of its own asks for little, and cannot wait longer."""
    return org_pace if settings.interval_of(source) == settings.interval else Pace.USUAL


def period_of(source: Source, settings: Settings, pace: Pace) -> float:
    """Return the time between two reads of a source. Unless `rate_limit` is set, it is a little over its interval.

    Reads that came at the same second of each minute would never meet a rate limit that is exhausted at another second,
    while the agents lost as many calls as we made. These move through the whole window in about 22 minutes.
    """
    interval = _sparing_interval(source, settings) if pace is Pace.SPARING else settings.interval_of(source)
    return interval if settings.rate_limit else interval + DRIFT * min(settings.interval, UPSTREAM_WINDOW)


def _sparing_interval(source: Source, settings: Settings) -> float:
    if pace_of(source, settings, Pace.SPARING) is Pace.USUAL:
        return settings.interval_of(source)
    doubled = min(2 * settings.interval, settings.stale_after_seconds / _LEAST_READS_IN_A_LIFETIME)
    return max(doubled, settings.interval)


def next_slot(now: float, interval: float, origin: float, phase: float) -> float:
    """Return the first time after `now` that lies `phase` (0 to 1) of the way into an interval."""
    first = origin + phase * interval
    # The millisecond keeps rounding from giving the slot that has just been served.
    return first + (math.floor((now + 0.001 - first) / interval) + 1) * interval


def first_read_delays(new: Sequence[tuple[str, float]], interval: float) -> Iterator[float]:
    """Yield the wait of each new principal, given by its organization and phase. All at once would be a burst."""
    at_once, spread = Counter[str](), min(interval, _LONGEST_FIRST_ROUND, len(new) / 2)
    for org, phase in new:
        if at_once[org] < _AT_ONCE_IN_AN_ORG and at_once.total() < _AT_ONCE:
            at_once[org] += 1
            yield 0.0
        else:
            yield phase * spread


def backoff(failure: Failure, streak: int, interval: float, stale_after: float, worked_ago: float | None) -> float:
    """Return how long to hold off after `streak` failures in a row. 0 leaves the retry to the next poll."""
    if not failure.was_sent:
        return failure.retry_after  # there is nothing to spare, and without jitter it goes before what was refused
    if failure.reason in {Reason.CREDENTIAL_REJECTED, Reason.SUSPENDED}:
        return max(wait_after_rejection(worked_ago, stale_after), failure.retry_after)
    if failure.reason is Reason.RATE_LIMITED or failure.retry_after:
        wait = max(failure.retry_after, interval)
        return wait + random.uniform(0, wait / 10)
    longest = max(interval, stale_after / 3)
    if streak == 1 or longest == interval:
        return 0.0
    delay = min(interval * 2 ** min(streak - 1, 30), longest)
    return random.uniform(max(interval, 0.75 * delay), delay)


def demand_of(
    principals: Iterable[Principal],
    settings: Settings,
    cost: Callable[[Principal, Source], int] = lambda _principal, _source: 1,
) -> dict[Source, float]:
    """Return the requests a second that the settings ask for. A probe lists the tools and then makes its call."""
    demand: dict[Source, float] = defaultdict(float)
    for principal in principals:
        for source in principal.access.sources:
            demand[source] += cost(principal, source) / settings.interval_of(source)
        for probe in principal.probes:
            demand[Source.TOOLS] += (cost(principal, Source.TOOLS) + 1) / probe.interval
    return demand


def index_weight_at(rate: float | None, demand: Mapping[Source, float], settings: Settings) -> int:
    """Return how many requests go to indexes for each one that goes to a list or a probe, when both are waiting.

    A learned limit does not make data last longer. So under one they take turns, as long as that keeps both current.
    """
    if rate is None or (settings.rate_limit and rate >= settings.rate_limit.per_second):
        return INDEX_WEIGHT
    keeps_both_current = all(
        stretch * settings.interval_of(source) <= _SAFE_PART_OF_A_LIFETIME * settings.lifetime_of(source)
        for source, stretch in _stretches(rate, demand, index_weight=1).items()
    )
    return 1 if keeps_both_current else INDEX_WEIGHT


def throttle_of(
    demand: Mapping[Source, float], settings: Settings, learned: LearnedLimit | None = None, pause: float = 0.0
) -> Throttle | None:
    """Return how `rate_limit`, a learned limit and a pause slow an organization, or None if nothing bounds it."""
    configured = settings.rate_limit.per_second if settings.rate_limit else math.inf
    rate = min(configured, (learned and learned.rate) or math.inf)
    if rate == math.inf:
        return None
    allowed, index_weight = _stretches(configured, demand, INDEX_WEIGHT), index_weight_at(rate, demand, settings)
    intervals = {
        source: max(settings.interval_of(source) * stretch, pause)
        for source, stretch in _stretches(rate, demand, index_weight).items()
        if stretch > 1.001 or pause > settings.interval_of(source)
    }
    if learned is None or rate != learned.rate:
        return Throttle(60 * rate, False, intervals, allowed)

    sustained = _stretches(learned.sustained_rate or rate, demand, index_weight)
    lets_data_expire = any(
        stretch * settings.interval_of(source) > allowed[source] * settings.lifetime_of(source)
        for source, stretch in sustained.items()
    )
    is_too_slow = lets_data_expire or max(sustained.get(Source.CONNECTORS, 0), pause / settings.interval) > _TOO_SLOW
    return Throttle(60 * rate, True, intervals, allowed, is_too_slow, learned.gets_through)


def with_sparing_pace(throttle: Throttle | None, demand: Mapping[Source, float], settings: Settings) -> Throttle | None:
    """Return an organization's throttle, with its sparing pace added where that slows it more."""
    sparing = {source: _sparing_interval(source, settings) for source in demand}
    intervals = {source: each for source, each in sparing.items() if each > settings.interval_of(source)}
    if not intervals:
        return throttle
    per_minute = 60 * sum(rate * settings.interval_of(source) / sparing[source] for source, rate in demand.items())
    if throttle is None:
        return Throttle(per_minute, True, intervals, {})
    slower = {source: each for source, each in throttle.intervals.items() if each > sparing[source]}
    return throttle._replace(per_minute=min(throttle.per_minute, per_minute), intervals=intervals | slower)


def _stretches(rate: float, demand: Mapping[Source, float], index_weight: int) -> dict[Source, float]:
    """Return how many times its interval each source takes at this rate."""
    index, others = demand.get(Source.CONNECTORS, 0.0), demand.get(Source.TOOLS, 0.0)
    for_indexes = min(index, max(rate * index_weight / (index_weight + 1), rate - others))
    granted = {Source.CONNECTORS: for_indexes, Source.TOOLS: rate - for_indexes}
    return {source: max(demand[source] / granted[source], 1.0) for source in Source if demand.get(source)}

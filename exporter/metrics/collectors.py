"""The ledger as prometheus-client collectors."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from exporter.ledger.book import Ledger
from exporter.ledger.mends import BOUNDS
from exporter.metrics.families import OF_THE_FLEET, OF_THE_PROCESS, REAUTH_DURATION, Family
from exporter.metrics.memory import fleet_memory, principal_memory
from exporter.metrics.samples import Sample, activity_samples, exporter_samples, view_samples
from exporter.model.moments import Moment

_BUCKETS = [*(f"{bound}.0" for bound in BOUNDS[:-1]), "+Inf"]


class FleetCollector(Collector):
    def __init__(self, ledger: Ledger, clock: Callable[[], Moment]) -> None:
        self._ledger = ledger
        self._clock = clock

    def describe(self) -> Iterator[Metric]:
        return _metrics(OF_THE_FLEET, ())

    def collect(self) -> Iterator[Metric]:
        samples = fleet_samples(self._ledger, self._clock())
        return (metric for metric in _metrics(OF_THE_FLEET, samples) if metric.samples)


class ProcessStateCollector(Collector):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Metric]:
        yield from _metrics(OF_THE_PROCESS, exporter_samples(self._ledger))
        histogram = HistogramMetricFamily(REAUTH_DURATION.name, REAUTH_DURATION.help, labels=["org", "connector"])
        for labels, durations in self._ledger.accounts.mends.by_connector.items():
            histogram.add_metric(labels, [*zip(_BUCKETS, accumulate(durations.counts), strict=True)], durations.total)
        yield histogram


def fleet_samples(ledger: Ledger, now: Moment) -> Iterator[Sample]:
    for state in ledger.principals.values():
        yield from view_samples(state.view(now.monotonic))
        yield from activity_samples(state)
        yield from principal_memory(state, ledger, now)
    yield from fleet_memory(ledger, now)


def _metrics(declared: list[Family], samples: Iterable[Sample]) -> Iterator[Metric]:
    metrics = {family: family.empty() for family in declared}
    for family, labels, value in samples:
        metrics[family].add_sample(family.name, labels, value)
    return iter(metrics.values())

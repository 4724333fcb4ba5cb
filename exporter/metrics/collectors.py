"""The store as prometheus-client collectors."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain

from prometheus_client import Metric
from prometheus_client.registry import Collector

from exporter.ledger.reads import Store
from exporter.metrics.families import PER_EXPORTER, PER_PRINCIPAL, Family
from exporter.metrics.samples import Sample, activity_samples, exporter_samples, view_samples


class PrincipalCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def describe(self) -> Iterator[Metric]:
        return _metrics(PER_PRINCIPAL, ())

    def collect(self) -> Iterator[Metric]:
        now = time.monotonic()
        samples = chain.from_iterable(
            chain(view_samples(state.view(now)), activity_samples(state)) for state in self._store.principals.values()
        )
        return (metric for metric in _metrics(PER_PRINCIPAL, samples) if metric.samples)


class ExporterCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        return _metrics(PER_EXPORTER, exporter_samples(self._store))


def _metrics(declared: list[Family], samples: Iterable[Sample]) -> Iterator[Metric]:
    metrics = {family: family.empty() for family in declared}
    for family, labels, value in samples:
        metrics[family].add_sample(family.name, labels, value)
    return iter(metrics.values())

"""The requests that the settings ask for."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from exporter.config.principals import Principal
from exporter.config.settings import Settings
from exporter.model.callers import Source


def demand_of(
    principals: Iterable[Principal],
    settings: Settings,
    cost: Callable[[Principal, Source], int] = lambda _principal, _source: 1,
) -> dict[Source, float]:
    """Requests a second. A probe lists the tools and then makes its call."""
    demand: dict[Source, float] = defaultdict(float)
    for principal in principals:
        for source in principal.access.sources:
            demand[source] += cost(principal, source) / settings.interval_of(source)
        for probe in principal.probes:
            demand[Source.TOOLS] += (cost(principal, Source.TOOLS) + 1) / probe.interval
    return demand

"""The bytes of a scrape, equal to prometheus-client's own but rendered when a principal changes."""

import operator
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder
from prometheus_client.utils import floatToGoString

from exporter.ledger.reads import PrincipalState, Store, View
from exporter.metrics.collectors import ExporterCollector, PrincipalCollector
from exporter.metrics.families import PER_PRINCIPAL, Family
from exporter.metrics.samples import Sample, activity_samples, view_samples

_PRINCIPALS_PER_CHUNK = 128

Lines = tuple[bytes, ...]  # one principal's series, with an entry for each family of PER_PRINCIPAL


class _Rendered(NamedTuple):
    view: View
    view_lines: Lines
    all_lines: Lines


class Exposition:
    def __init__(self, store: Store, *, process_metrics: bool = True) -> None:
        self._store = store
        self._rendered: WeakKeyDictionary[PrincipalState, _Rendered] = WeakKeyDictionary()
        self._uncached = CollectorRegistry()
        self._uncached.register(ExporterCollector(store))
        if process_metrics:
            ProcessCollector(registry=self._uncached)
        self.registry = CollectorRegistry(auto_describe=True)
        self.registry.register(PrincipalCollector(store))
        self.registry.register(self._uncached)

    def refresh(self, state: PrincipalState) -> _Rendered:
        """Call after each read or probe. Expiry and reloads are noticed by the scrape itself."""
        view, before = state.view(time.monotonic()), self._rendered.get(state)
        view_lines = before.view_lines if before and before.view == view else _lines(view_samples(view))
        all_lines = tuple(map(operator.add, view_lines, _lines(activity_samples(state))))
        rendered = self._rendered[state] = _Rendered(view, view_lines, all_lines)
        return rendered

    def scrape(self, accept: str, names: Sequence[str] = ()) -> tuple[str, Iterator[bytes]]:
        """The content type and the body. The body is of this moment, however slowly it is consumed."""
        encoder, content_type = choose_encoder(accept)
        if names:
            return content_type, iter([encoder(self.registry.restricted_registry(names))])
        if content_type.endswith("escaping=dots"):  # the one format that spells our names differently
            return content_type, iter([encoder(self.registry)])
        now = time.monotonic()
        principals = [self._current(state, now).all_lines for state in self._store.principals.values()]
        return content_type, _chunks(principals, encoder(self._uncached))

    def _current(self, state: PrincipalState, now: float) -> _Rendered:
        rendered = self._rendered.get(state)
        return rendered if rendered and rendered.view == state.view(now) else self.refresh(state)


def _chunks(principals: list[Lines], tail: bytes) -> Iterator[bytes]:
    """Family by family, since the formats want each one's series together."""
    for family, column in zip(PER_PRINCIPAL, zip(*principals, strict=True), strict=False):
        if any(column):
            yield f"# HELP {family.name} {family.help}\n# TYPE {family.name} gauge\n".encode()
            for start in range(0, len(column), _PRINCIPALS_PER_CHUNK):
                yield b"".join(column[start : start + _PRINCIPALS_PER_CHUNK])
    yield tail


def _lines(samples: Iterable[Sample]) -> Lines:
    lines: defaultdict[Family, list[str]] = defaultdict(list)
    for family, labels, value in samples:
        pairs = ",".join([f'{name}="{_escaped(text)}"' for name, text in sorted(labels.items())])
        lines[family].append(f"{family.name}{{{pairs}}} {floatToGoString(value)}\n")  # type: ignore[no-untyped-call]
    return tuple(["".join(lines[family]).encode() if family in lines else b"" for family in PER_PRINCIPAL])


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")

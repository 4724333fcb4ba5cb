"""The bytes of a scrape, equal to prometheus-client's own but rendered when a principal changes.

The library's renderer would block the loop for over a second at 1,000 principals.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, chain, islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from exporter.findings.snapshot import Snapshots
from exporter.logs import log
from exporter.metrics.families import OF_THE_FLEET, OF_THE_PROCESS, REAUTH_DURATION, Family
from exporter.metrics.rule_inputs import Reads, fleet_samples, last_known_samples, read_samples, unrendered_samples
from exporter.metrics.samples import Common, Sample, activity_samples, common_samples, exporter_samples, own_samples
from exporter.model.times import Moment, moment
from exporter.store.accounts import BOUNDS
from exporter.store.principals import PrincipalState, View
from exporter.store.store import Store

_BUCKETS = [*(f"{bound}.0" for bound in BOUNDS[:-1]), "+Inf"]

_PRINCIPALS_PER_CHUNK = 128
_MOST_OUTDATED = 64
_POSITIONS = {family: position for position, family in enumerate(OF_THE_FLEET)}
_LATER_VERSION = re.compile(r"(?<=version=)[1-9][0-9.]*")
_NEEDS_ESCAPING = re.compile(r'[\\\n"]')
_QUOTED = re.compile(rb"""("(?:[^"\\]++|\\.)*+")""")


class ProcessStateCollector(Collector):
    """The few series that prometheus-client renders itself, at each scrape."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        yield from as_metrics(OF_THE_PROCESS, exporter_samples(self._store))
        histogram = HistogramMetricFamily(REAUTH_DURATION.name, REAUTH_DURATION.help, labels=["org", "connector"])
        for labels, durations in self._store.accounts.recovery_times.by_connector.items():
            histogram.add_metric(labels, [*zip(_BUCKETS, accumulate(durations.counts), strict=True)], durations.total)
        yield histogram


def as_metrics(declared: list[Family], samples: Iterable[Sample]) -> Iterator[Metric]:
    metrics = {family: family.empty() for family in declared}
    for family, labels, value in samples:
        metrics[family].add_sample(family.name, labels, value)
    return iter(metrics.values())


Lines = tuple[bytes, ...]  # one principal's series, with an entry for each family of OF_THE_FLEET
_NO_LINES: Lines = (b"",) * len(OF_THE_FLEET)


class _Row(NamedTuple):
    """Lines for a scrape. Those that many principals have in common are kept once, and get each name at the scrape."""

    own: Lines
    common: Lines = _NO_LINES  # with a NUL for the name
    name: bytes = b""


_EMPTY_ROW = _Row(_NO_LINES)


class _Rendered(NamedTuple):
    view: View
    revision: int | None
    settings_applied: Moment
    view_lines: _Row
    other_lines: Lines  # of other families


class Exposition:
    def __init__(
        self, snapshots: Snapshots, *, process_metrics: bool = True, clock: Callable[[], Moment] = moment
    ) -> None:
        self._snapshots, self._store = snapshots, snapshots.store
        self._clock = clock
        self._rendered: WeakKeyDictionary[PrincipalState, _Rendered] = WeakKeyDictionary()
        self._outdated: dict[PrincipalState, None] = {}  # oldest first
        self._reads, self._read_lines = Reads({}, ""), _NO_LINES
        self._uncached = CollectorRegistry(auto_describe=True)
        self._uncached.register(ProcessStateCollector(self._store))
        if process_metrics:
            ProcessCollector(registry=self._uncached)

    def outdate(self, state: PrincipalState) -> None:
        """Call after each read or probe. The scrape itself notices expiry, reloads and other principals' news."""
        self._outdated[state] = None
        # A few are left for the scrape, since a principal's two reads mostly end together.
        if len(self._outdated) > _MOST_OUTDATED:
            oldest, now = next(iter(self._outdated)), self._clock()
            if _has_last_known_series(oldest, oldest.view(now.monotonic)):
                # They rest on everyone's reads, and working that out after each read would be quadratic.
                del self._outdated[oldest]
                self._rendered.pop(oldest, None)
            else:
                self._refresh(oldest, now)

    def _refresh(self, state: PrincipalState, now: Moment) -> _Rendered:
        view, before = state.view(now.monotonic), self._rendered.get(state)
        self._outdated.pop(state, None)
        try:
            is_same = before and before.view == view and before.view_lines is not _EMPTY_ROW
            view_lines = before.view_lines if before and is_same else _view_lines(view)
            other_lines = _lines(chain(activity_samples(state), last_known_samples(state, self._store, now)))
        except Exception:
            log.exception("rendering failed", principal=state.principal.name)
            view_lines, other_lines = _EMPTY_ROW, _lines(unrendered_samples(state, now))
        rendered = _Rendered(
            view, self._revision_for(state, view), self._store.settings_applied, view_lines, other_lines
        )
        self._rendered[state] = rendered
        return rendered

    def catch_up(self) -> Iterator[None]:
        """Render what a reload or an expiry has outdated, one principal at each step, so that a scrape need not."""
        now = self._clock()
        for state in list(self._store.principals.values()):
            if not self._is_current(state, now):
                self._refresh(state, self._clock())
                yield

    def scrape(self, accept: str, names: Collection[str] = ()) -> tuple[str, Iterator[bytes]]:
        """Return the content type and the body. The body is of this moment, however slowly it is consumed."""
        # The library would claim any later version that a scraper asks for, and our lines are those of 1.0.0.
        encoder, content_type = choose_encoder(_LATER_VERSION.sub("1.0.0", accept))
        now = self._clock()
        rendered = [self._current(state, now) for state in self._store.principals.values()]
        views = [each.view_lines for each in rendered]
        if (reads := Reads.of(self._store, now)) != self._reads:
            self._reads, self._read_lines = reads, _lines(read_samples(reads))
        of_the_fleet = _lines(fleet_samples(self._snapshots.at(now), reads, now))
        others = [*(each.other_lines for each in rendered), self._read_lines, of_the_fleet]
        tail = encoder(self._uncached.restricted_registry(names) if names else self._uncached)
        # That is the one format which spells our names differently.
        spelled = _with_dots_escaped if content_type.endswith("escaping=dots") else bytes
        return content_type, chain(_chunks([*views, *map(_Row, others)], names, spelled), [tail])

    def _is_current(self, state: PrincipalState, now: Moment) -> bool:
        rendered = self._rendered.get(state)
        view = state.view(now.monotonic)
        wanted = view, self._revision_for(state, view), self._store.settings_applied
        return rendered is not None and state not in self._outdated and rendered[:3] == wanted

    def _revision_for(self, state: PrincipalState, view: View) -> int | None:
        """Return the accounts' revision if the principal has last-known series, which others' reads can change."""
        return self._store.accounts.revision if _has_last_known_series(state, view) else None

    def _current(self, state: PrincipalState, now: Moment) -> _Rendered:
        return self._rendered[state] if self._is_current(state, now) else self._refresh(state, now)


def _has_last_known_series(state: PrincipalState, view: View) -> bool:
    return bool(state.observer.index and (view.index is None or view.index.held))


def _chunks(rows: list[_Row], names: Collection[str], spelled: Callable[[bytes], bytes]) -> Iterator[bytes]:
    """Yield the lines family by family, since the formats want each family's series together."""
    own_columns = zip(*(row.own for row in rows), strict=True)
    common_columns = zip(*(row.common for row in rows), strict=True)
    principals = [row.name for row in rows]
    for family, own, common in zip(OF_THE_FLEET, own_columns, common_columns, strict=True):
        if (any(own) or any(common)) and (not names or family.name in names):
            name = spelled(family.name.encode()).decode()
            yield f"# HELP {name} {family.help}\n# TYPE {name} gauge\n".encode()
            column = map(_filled_in, common, principals, own) if any(common) else iter(own)
            while batch := list(islice(column, _PRINCIPALS_PER_CHUNK)):
                if chunk := b"".join(batch):
                    yield spelled(chunk)


def _filled_in(common: bytes, principal: bytes, own: bytes) -> bytes:
    return common.replace(b"\0", principal) + own


def _with_dots_escaped(lines: bytes) -> bytes:
    """Apply the `dots` escaping. Our names hold no dot, so that means doubling each underscore outside a value."""
    parts = _QUOTED.split(lines)
    parts[::2] = [part.replace(b"_", b"__") for part in parts[::2]]
    return b"".join(parts)


def _view_lines(view: View) -> _Row:
    common = _common_lines(Common.of(view), view.principal.org)
    return _Row(_lines(own_samples(view)), common, _escaped(view.principal.name).encode())


@lru_cache(maxsize=32)
def _common_lines(common: Common, org: str) -> Lines:
    """Render them with a NUL for the principal's name. No label can hold one."""
    return _lines(common_samples(common, org, "\0"))


def _lines(samples: Iterable[Sample]) -> Lines:
    lines: defaultdict[Family, list[str]] = defaultdict(list)
    row = [b""] * len(OF_THE_FLEET)
    for family, labels, value in samples:
        if _NEEDS_ESCAPING.search("".join(labels.values())):
            labels = {name: _escaped(text) for name, text in labels.items()}
        lines[family].append(_template(family, tuple(labels)) % labels + _number(value))
    for family, texts in lines.items():
        row[_POSITIONS[family]] = "".join(texts).encode()
    return tuple(row)


@lru_cache(maxsize=1024)
def _template(family: Family, label_names: tuple[str, ...]) -> str:
    pairs = ",".join(f'{name}="%({name})s"' for name in sorted(label_names))
    return f"{family.name}{{{pairs}}} "


@lru_cache(maxsize=256)
def _number(value: float) -> str:
    return f"{floatToGoString(value)}\n"  # type: ignore[no-untyped-call]


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")

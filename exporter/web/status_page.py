"""The page at `/`: what needs a person, each principal's reads, and who is listed what."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jinja2

from exporter import __version__
from exporter.diagnosis import advice
from exporter.diagnosis.causes import absence_cause, blocked_tools, toolset_block
from exporter.diagnosis.findings import findings
from exporter.diagnosis.remarks import remarks
from exporter.ledger.book import Ledger
from exporter.ledger.reads import PrincipalState, SourceState
from exporter.ledger.records import Break
from exporter.model.callers import Source
from exporter.model.durations import format_duration
from exporter.model.moments import Moment
from exporter.text import counted, printable, some_of

# The page stays this small however large the fleet is; the filter reaches the rest.
PRINCIPALS_PER_PAGE = 25
MOST_FINDINGS = 50
MOST_TOOLSETS = 150

_STALE = " (stale)"


class Badge(NamedTuple):
    style: str
    text: str
    note: str = ""


class Comparison(NamedTuple):
    org: str
    principals: list[str]
    rows: list[tuple[str, list[Badge]]]
    left_out: int


def render_status_page(ledger: Ledger, at: Moment, query: Mapping[str, str], notice: str) -> str:
    now = at.monotonic
    search = query.get("q", "").strip()
    everyone = list(ledger.principals.values())
    matching = [state for state in everyone if _matches(state, search.casefold())]
    names = {state.principal.name for state in matching}
    found = [finding for finding in findings(ledger, at) if not names.isdisjoint(finding.principals)]
    muted, found = [each for each in found if each.mute], [each for each in found if not each.mute]
    troubled = {name for finding in found for name in finding.principals}
    matching.sort(key=lambda state: (state.principal.name not in troubled, state.principal.org, state.principal.name))

    pages = max(1, -(-len(matching) // PRINCIPALS_PER_PAGE))
    asked = query.get("page", "")
    page = min(max(int(asked[:9]), 1), pages) if asked.isdecimal() else 1
    shown = matching[(page - 1) * PRINCIPALS_PER_PAGE :][:PRINCIPALS_PER_PAGE]
    comparisons = _compare(shown, everyone, now)
    return _template().render(
        notice=notice,
        rendered_at=f"{datetime.now(UTC):%H:%M:%S} UTC",
        ledger=ledger,
        since=lambda broken: _since(broken, now),
        search=search,
        matching=len(matching),
        muted=muted,
        remarks=list(remarks(ledger, at, whole_fleet=ledger.settings.shard.count == 1)),
        findings=found[:MOST_FINDINGS],
        total_findings=len(found),
        waiting=sum(not read.was_read for state in matching for _, read in state.sources()),
        principals=[_principal_row(state, now) for state in shown],
        comparisons=comparisons,
        legend=_legend(comparisons),
        page=page,
        pages=pages,
        link=lambda number: "?" + urlencode({"q": search, "page": number}),
    )


def _matches(state: PrincipalState, search: str) -> bool:
    principal = state.principal
    return any(search in text.casefold() for text in (principal.name, principal.org, *principal.labels.values()))


def _principal_row(state: PrincipalState, now: float) -> dict[str, Any]:
    view, reads = state.view(now), dict(state.sources())
    accounts = tools = ""
    if view.index:
        broken = sum(account.needs_reauth for account in view.index.accounts)
        accounts = f"{counted(len(view.index.accounts), 'account')}, {broken} to reauthorize"
    if view.tools:
        blocked = ", ".join(f"{count} {reason}" for reason, count in blocked_tools(view).items() if count)
        tools = f"{view.tools.total:,} listed" + (f"; blocked: {blocked}" if blocked else "")
    return {
        "principal": state.principal,
        "kind": state.kind,
        "sources": [
            (title, _source_badge(reads.get(source), now), facts, _last_failure(reads.get(source), now))
            for title, source, facts in [("Index", Source.CONNECTORS, accounts), ("Tool list", Source.TOOLS, tools)]
        ],
    }


def _source_badge(read: SourceState[Any] | None, now: float) -> Badge:
    if read is None:
        return Badge("off", "not watched")
    if not read.was_read:
        return Badge("unknown", "unknown", "not read yet")
    if read.succeeded is None:
        return Badge("unknown", "unknown", "never read")
    age = f"{_age(read.succeeded.monotonic, now)} ago"
    if read.unexpired(now) is None:
        return Badge("unknown", "unknown", f"expired, last read {age}")
    return Badge("stale", "stale", f"last read {age}") if read.failure else Badge("fresh", "read", age)


def _last_failure(read: SourceState[Any] | None, now: float) -> str:
    if read is None or read.last_failed is None:
        return ""
    failure, at = read.last_failed
    when = "Failing" if read.failure else f"Last failed {_age(at.monotonic, now)} ago"
    return f"{when}: {failure.reason}, {failure.detail}"


def _since(broken: Break, now: float) -> str:
    verb = "first seen broken" if broken.clear_before is None else "broke"
    at = datetime.fromtimestamp(broken.since.wall, UTC)
    return f"{verb} {_age(broken.since.monotonic, now)} ago, at {at:%Y-%m-%d %H:%M} UTC"


def _age(since: float, now: float) -> str:
    return format_duration(max(now - since, 1))


def _compare(shown: list[PrincipalState], everyone: list[PrincipalState], now: float) -> list[Comparison]:
    """A toolset is a row if anyone in the organization is listed it, on this page or not, or expects it."""
    toolsets: defaultdict[str, set[str]] = defaultdict(set)
    for state in everyone:
        tools = state.tools.unexpired(now)
        toolsets[state.principal.org].update(tools.toolsets if tools else (), state.principal.expect.present)
    by_org: defaultdict[str, list[PrincipalState]] = defaultdict(list)
    for state in shown:
        if Source.TOOLS in state.principal.access.sources:
            by_org[state.principal.org].append(state)

    comparisons = []
    for org, states in sorted(by_org.items()):
        names = sorted(toolsets[org])
        rows = [(name, [_cell(state, name, now) for state in states]) for name in names[:MOST_TOOLSETS]]
        principals = [state.principal.name for state in states]
        comparisons.append(Comparison(org, principals, rows, len(names) - len(rows)))
    return comparisons


def _cell(state: PrincipalState, toolset: str, now: float) -> Badge:
    view, expect = state.view(now), state.principal.expect
    if view.tools is None:
        return Badge("unknown", "unknown")
    if toolset not in view.tools.toolsets:
        cause = absence_cause(view, toolset)
        badge = Badge("bad" if toolset in expect.present else "off", cause, advice.for_absence(view, toolset, cause))
    else:
        listed = f"{view.tools.toolsets[toolset]} listed"
        if block := toolset_block(view, toolset):
            badge = Badge("bad", f"{listed}, {block}")
        elif toolset in expect.absent:
            badge = Badge("bad", f"{listed}, unwanted")
        else:
            badge = Badge("plain", listed)
    return Badge("stale", badge.text + _STALE, badge.note) if state.tools.failure else badge


def _legend(comparisons: list[Comparison]) -> list[tuple[str, str]]:
    """Each cause on the page in words, once."""
    cells = (cell for comparison in comparisons for _, row in comparison.rows for cell in row)
    return sorted({(cell.text.removesuffix(_STALE), cell.note) for cell in cells if cell.note})


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("exporter.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(printable=printable, some_of=some_of, counted=counted)
    environment.globals.update(version=__version__, advice=advice)
    return environment.get_template("status.html")

"""What needs a person, across all principals, with each problem stated once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from exporter.config.accounts import Mute
from exporter.diagnosis import advice
from exporter.diagnosis.causes import expectations
from exporter.diagnosis.contracts import account_verdicts, tool_verdicts
from exporter.diagnosis.policy import Policy, policy_of, unknown_statuses
from exporter.ledger.book import Ledger
from exporter.ledger.reads import PrincipalState, View
from exporter.ledger.records import Break
from exporter.model.callers import Source
from exporter.model.durations import format_duration
from exporter.model.failures import Failure
from exporter.model.moments import Moment
from exporter.model.summaries import WHOLE_CONNECTOR, Scope

FindingType = Literal[
    "needs_reauth",
    "unread",
    "stalled",
    "unknown_status",
    "expectation",
    "tool_expectation",
    "account_expectation",
    "probe",
]


@dataclass(frozen=True)
class Finding:
    type: FindingType
    org: str
    principals: list[str]
    summary: str
    fix: str
    facts: dict[str, Any]
    broken: Break | None = None
    policy: Policy | None = None
    sources: tuple[Source, ...] = ()  # that cannot be read

    @property
    def mute(self) -> Mute | None:
        return self.policy.mute if self.policy else None


def findings(ledger: Ledger, now: Moment) -> list[Finding]:
    """What can no longer be read stays, as last known. A muted account is here too, with its mute."""
    states = list(ledger.principals.values())
    return [
        *_broken_accounts(ledger, now),
        *_unread_sources(states, now.monotonic),
        *_unknown_statuses(ledger, now),
        *_unmet_expectations(states, now.monotonic),
        *_failing_probes(states),
    ]


def _broken_accounts(ledger: Ledger, now: Moment) -> Iterator[Finding]:
    for (org, connector, name, owner), record in sorted(ledger.accounts.broken.items()):
        scope = record.scope
        which = "account of unknown scope" if scope is Scope.UNKNOWN else f"{scope} account"
        which = "connector itself" if name == WHOLE_CONNECTOR else f'{which} "{name}"'
        summary = f"{connector}: the {which} needs reauthorization"
        if record.is_last_known(now.monotonic):
            summary += _as_last_read(record.confirmed.monotonic, now.monotonic)
        fix = f"Only the member behind {owner} sees it. {advice.REAUTHORIZE}" if owner else advice.REAUTHORIZE
        facts = {"connector": connector, "account": name, "scope": scope}
        policy = policy_of(record, ledger, now)
        affected = sorted(viewer.name for viewer in record.affected)
        yield Finding("needs_reauth", org, affected, summary, fix, facts, record.broken, policy)


def _as_last_read(at: float, now: float) -> str:
    return f", as last read {format_duration(now - at)} ago"


def _unread_sources(states: Sequence[PrincipalState], now: float) -> Iterator[Finding]:
    failing: defaultdict[tuple[str, tuple[Source, ...], Failure | None], list[str]] = defaultdict(list)
    for state in states:
        # A bad key fails both sources alike, and is one problem.
        sources_by_failure: defaultdict[Failure | None, list[Source]] = defaultdict(list)
        for source, read in state.sources():
            if read.failure:
                sources_by_failure[read.failure].append(source)
            elif read.has_stalled(now):
                sources_by_failure[None].append(source)
        for failure, sources in sources_by_failure.items():
            failing[state.principal.org, tuple(sources), failure].append(state.principal.name)
    for (org, unread, failure), names in failing.items():
        what = " and ".join(unread)
        if failure:
            summary, fix = advice.unread(what, failure), advice.for_failure(failure)
            yield Finding("unread", org, sorted(names), summary, fix, {"reason": failure.reason}, sources=unread)
        else:
            yield Finding("stalled", org, sorted(names), f"{what}: the last read has expired", advice.STALLED, {})


def _unknown_statuses(ledger: Ledger, now: Moment) -> Iterator[Finding]:
    viewers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for state in ledger.principals.values():
        for status in unknown_statuses(state.viewer, ledger, now):
            viewers[state.principal.org, status].append(state.principal.name)
    for (org, status), names in sorted(viewers.items()):
        summary = f'accounts have the unknown status "{status}"'
        yield Finding("unknown_status", org, sorted(names), summary, advice.UNKNOWN_STATUS, {"status": status})


def _unmet_expectations(states: Sequence[PrincipalState], now: float) -> Iterator[Finding]:
    unmet: dict[tuple[str, str, str], Finding] = {}
    for state in states:
        for kind, source, (summary, fix), facts in _unmet(state.last_known_view()):
            if not state.source(source).is_current(now):
                summary += ", as last read"
            org = state.principal.org
            finding = unmet.setdefault((org, summary, fix), Finding(kind, org, [], summary, fix, facts))
            finding.principals.append(state.principal.name)
    return iter(unmet.values())


def _unmet(view: View) -> Iterator[tuple[FindingType, Source, tuple[str, str], dict[str, Any]]]:
    for toolset, expect, met, cause in expectations(view):
        if not met:
            words = f"{toolset} is listed but expected to be absent", advice.LISTED_AGAINST_INTENT
            if cause:
                words = f"{toolset} is expected but not listed ({cause})", advice.for_absence(view, toolset, cause)
            yield "expectation", Source.TOOLS, words, {"toolset": toolset, "expect": expect, "cause": cause}
    for verdict in tool_verdicts(view):
        if verdict.failures:
            facts = {"tool": verdict.tool, "causes": verdict.failures, "toolset_cause": verdict.toolset_cause}
            yield "tool_expectation", Source.TOOLS, advice.unmet_tool(view, verdict), facts
    for expected, met in account_verdicts(view):
        if not met:
            yield "account_expectation", Source.CONNECTORS, advice.unmet_account(expected), expected.model_dump()


def _failing_probes(states: Sequence[PrincipalState]) -> Iterator[Finding]:
    for state in states:
        for name, result in state.probes.items():
            if result.code:
                summary, fix = f"the probe {name} fails with {result.code}", advice.FOR_PROBE[result.code]
                facts = {"probe": name, "code": result.code}
                yield Finding("probe", state.principal.org, [state.principal.name], summary, fix, facts)

"""What needs a person, across all principals, with each problem stated once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from exporter.diagnosis import advice
from exporter.diagnosis.causes import expectations
from exporter.ledger.reads import PrincipalState
from exporter.model.durations import format_duration
from exporter.model.failures import Failure
from exporter.model.summaries import Scope
from exporter.upstream.index.parsing import KNOWN_STATUSES


@dataclass(frozen=True)
class Finding:
    type: Literal["needs_reauth", "unread", "stalled", "unknown_status", "expectation", "probe"]
    org: str
    principals: list[str]
    summary: str
    fix: str
    facts: dict[str, str | None]


def findings(states: Sequence[PrincipalState], now: float) -> list[Finding]:
    return [
        *_broken_accounts(states, now),
        *_unread_sources(states, now),
        *_unknown_statuses(states, now),
        *_unmet_expectations(states, now),
        *_failing_probes(states),
    ]


def _broken_accounts(states: Sequence[PrincipalState], now: float) -> Iterator[Finding]:
    """Merged by owner if private, else across the org. One that can no longer be read stays, with its age."""
    viewers: defaultdict[tuple[str, str, str, str], dict[PrincipalState, Scope]] = defaultdict(dict)
    for state in states:
        principal, index = state.principal, state.index.last_good
        for account in index.accounts if index else ():
            if account.needs_reauth:
                owner = principal.name if account.scope is Scope.PRIVATE else ""
                viewers[principal.org, account.connector, account.name, owner][state] = account.scope
    current = {state for state in states if state.index.unexpired(now) and not state.index.failure}
    orgs_in_sight = {state.principal.org for state in current}

    for (org, connector, name, owner), scopes in sorted(viewers.items()):
        scope = Scope.SHARED if Scope.SHARED in scopes.values() else next(iter(scopes.values()))
        which = "account of unknown scope" if scope is Scope.UNKNOWN else f"{scope} account"
        summary = f'{connector}: the {which} "{name}" needs reauthorization'
        if current.isdisjoint(scopes):
            if scope is Scope.SHARED and org in orgs_in_sight:
                continue  # someone who can still read no longer finds it broken
            confirmed = max(state.index.succeeded_at or 0 for state in scopes)
            summary += f", as last read {format_duration(now - confirmed)} ago"
        fix = f"Only the member behind {owner} sees it. {advice.REAUTHORIZE}" if owner else advice.REAUTHORIZE
        facts: dict[str, str | None] = {"connector": connector, "account": name, "scope": scope}
        yield Finding("needs_reauth", org, sorted(state.principal.name for state in scopes), summary, fix, facts)


def _unread_sources(states: Sequence[PrincipalState], now: float) -> Iterator[Finding]:
    failing: defaultdict[tuple[str, str, Failure | None], list[str]] = defaultdict(list)
    for state in states:
        # A bad key fails both sources alike, and is one problem.
        sources_by_failure: defaultdict[Failure | None, list[str]] = defaultdict(list)
        for source, read in state.sources():
            if read.failure:
                sources_by_failure[Failure(read.failure.reason, read.failure.detail)].append(source)
            elif read.was_read and read.unexpired(now) is None:
                sources_by_failure[None].append(source)
        for failure, sources in sources_by_failure.items():
            failing[state.principal.org, " and ".join(sources), failure].append(state.principal.name)
    for (org, what, failure), names in failing.items():
        if failure:
            summary = f"{what} cannot be read ({failure.reason}): {failure.detail}"
            fix = advice.FOR_REASON[failure.reason]
            yield Finding("unread", org, sorted(names), summary, fix, {"reason": failure.reason})
        else:
            fix = "Polling is behind. Raise concurrency or interval, or add shards."
            yield Finding("stalled", org, sorted(names), f"{what}: the last read has expired", fix, {})


def _unknown_statuses(states: Sequence[PrincipalState], now: float) -> Iterator[Finding]:
    viewers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for state in states:
        if index := state.index.unexpired(now):
            for status in {account.status for account in index.accounts} - KNOWN_STATUSES:
                viewers[state.principal.org, status].append(state.principal.name)
    for (org, status), names in sorted(viewers.items()):
        summary = f'accounts have the unknown status "{status}"'
        yield Finding("unknown_status", org, sorted(names), summary, advice.UNKNOWN_STATUS, {"status": status})


def _unmet_expectations(states: Sequence[PrincipalState], now: float) -> Iterator[Finding]:
    unmet: dict[tuple[str, str, str], Finding] = {}
    for state in states:
        view = state.view(now)
        for toolset, expect, met, cause in expectations(view):
            if met:
                continue
            if cause:
                summary, fix = (
                    f"{toolset} is expected but not listed ({cause})",
                    advice.for_absence(view, toolset, cause),
                )
            else:
                summary, fix = f"{toolset} is listed but expected to be absent", advice.LISTED_AGAINST_INTENT
            facts = {"toolset": toolset, "expect": expect, "cause": cause}
            org = state.principal.org
            finding = unmet.setdefault((org, summary, fix), Finding("expectation", org, [], summary, fix, facts))
            finding.principals.append(state.principal.name)
    return iter(unmet.values())


def _failing_probes(states: Sequence[PrincipalState]) -> Iterator[Finding]:
    for state in states:
        for name, result in state.probes.items():
            if result.code:
                summary, fix = f"the probe {name} fails with {result.code}", advice.FOR_PROBE[result.code]
                facts: dict[str, str | None] = {"probe": name, "code": result.code}
                yield Finding("probe", state.principal.org, [state.principal.name], summary, fix, facts)

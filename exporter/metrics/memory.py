"""The series of the ledger's memory, which outlast the expiry of a read."""

import math
from collections.abc import Iterator

from exporter.diagnosis.facts import Fact, FactType, facts_of, flapping, undecided_probes
from exporter.ledger.book import Ledger
from exporter.ledger.reads import PrincipalState
from exporter.ledger.records import AccountKey
from exporter.metrics import families
from exporter.metrics.families import Family
from exporter.metrics.samples import Sample
from exporter.model.callers import Source
from exporter.model.moments import Moment


def principal_memory(state: PrincipalState, ledger: Ledger, now: float) -> Iterator[Sample]:
    who = {"principal": state.principal.name, "org": state.principal.org}
    for fact in facts_of(state, ledger, now):
        yield _confirmed(fact, who)
        if fact.began_after is not None:
            labels = {**who, "fact": fact.type, "toolset": fact.about["toolset"]}
            yield _sparse(families.FACT_BEGAN_AFTER, labels, math.floor(fact.began_after))
    for probe in undecided_probes(state, ledger):
        yield _sparse(families.PROBE_UNDECIDED, {**who, "probe": probe}, 1)
    if state.index.unexpired(now) is None:
        for key, record in state.viewer.accounts.items():
            sighting = record.viewers[state.viewer]
            labels = {**who, "connector": key.connector, "account": key.account, "scope": sighting.scope}
            yield _sparse(families.ACCOUNT_LAST_KNOWN, labels, sighting.broken)


def fleet_memory(ledger: Ledger, now: Moment) -> Iterator[Sample]:
    """What is about an organization or a distinct account, and so about no one principal."""
    for org in sorted(ledger.orgs_with_an_index):
        yield _confirmed(Fact(FactType.WATCHED, Source.CONNECTORS, now.wall, {}), {"org": org})
    unsteady = {record.key: record for record in flapping(ledger)}
    for key, record in unsteady.items():
        yield _confirmed(Fact(FactType.FLAPPING, Source.CONNECTORS, record.confirmed.wall, {}), key._asdict())
    for key in unsteady | ledger.accounts.broken:
        yield _sparse(families.ACCOUNT_POLICY, _policy(key, ledger), math.ceil(ledger.settings_applied.wall))

    clearings = ledger.accounts.clearings
    cleared = {key: math.ceil(clearing.at.wall) for key, clearing in clearings.items() if clearing.was_broken}
    for key, record in ledger.accounts.broken.items():
        assert record.broken
        since = math.ceil(record.broken.since.wall)
        # A series for each break, so that a range keeps an earlier process's beside this one's.
        yield _sparse(families.ACCOUNT_BROKEN_SINCE, {**key._asdict(), "episode": str(since)}, since)
        if record.broken.clear_before is not None:
            cleared[key] = min(math.floor(record.broken.clear_before), since - 1)
    for key, timestamp in cleared.items():
        yield _sparse(families.ACCOUNT_CLEARED, key._asdict(), timestamp)


def _policy(key: AccountKey, ledger: Ledger) -> dict[str, str]:
    team = ledger.principals[key.owner].principal.labels.get("team", "") if key.owner else ""
    return {**key._asdict(), "team": team}


def _confirmed(fact: Fact, who: dict[str, str]) -> Sample:
    labels = {**who, **fact.about, "fact": fact.type, "source": fact.source, "held": "true" * fact.held}
    # Rounded up, so that the read which confirmed it never looks later, in a database that keeps fewer digits.
    return _sparse(families.FACT_CONFIRMED, labels, math.ceil(fact.confirmed))


def _sparse(family: Family, labels: dict[str, str], value: float) -> Sample:
    return Sample(family, {name: str(text) for name, text in labels.items() if text}, value)

"""Plays a fleet minute by minute, and has promtool check every alert at every minute.

The series come from the exporter's own sample code, so they are complete, and they get target
labels and staleness markers as from a real scrape. All times are ranges of minutes.
"""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, groupby

import yaml

from exporter.config import principals
from exporter.config.settings import Expect, Source
from exporter.ledger.reads import PrincipalState, ProbeResult, Store
from exporter.metrics.samples import activity_samples, exporter_samples, view_samples
from exporter.model.failures import Failure, Reason
from exporter.model.summaries import Account as Summary
from exporter.model.summaries import IndexSummary, Scope, ToolsSummary
from exporter.upstream.secrets.credentials import Kind
from harness.monitoring import RULES
from harness.tools import tool

END = 10**6
ALWAYS = range(END)
STALE_AFTER = 5


def since(minute):
    return range(minute, END)


@dataclass
class Account:
    connector: str = "notion"
    alias: str = "docs"
    broken: object = ()
    owner: str = ""
    exists: object = ALWAYS
    status: str = "connected"
    scope_known: bool = True
    org: str = "acme"


@dataclass
class Principal:
    name: str
    org: str = "acme"
    kind: str = "member"
    team: str = ""
    configured: object = ALWAYS
    reads_index: object = ALWAYS
    failing: dict = field(default_factory=dict)  # by reason, or by (reason, source)
    unlisted: dict = field(default_factory=dict)  # by toolset
    expect: Expect = field(default_factory=Expect)
    probed: object = ()
    probe_fails: object = ()
    probe_hangs: object = ()  # it has no result yet
    shard: int = 0
    job: str = "any-name"


@dataclass
class Pod:
    name: str = "pod"
    alive: object = ALWAYS
    down: object = ()  # still a target, but not answering
    stalled: object = ()
    warming: object = ()  # no read has finished yet
    bad_config: object = ()
    no_key_folder: object = ()
    shard: tuple = (0, 1)
    job: str = "any-name"


@dataclass
class Scenario:
    minutes: int
    principals: list
    accounts: list = field(default_factory=list)
    pods: list = field(default_factory=lambda: [Pod()])
    expected: list = field(default_factory=list)
    texts: list = field(default_factory=list)

    def fires(self, alert, during, severity="warning", **labels):
        self.expected.append((during, {"alertname": f"CoreSpeed{alert}", "severity": severity, **labels}))
        return self

    def says(self, alert, minute, summary, description):
        """For an alert of which exactly one is firing."""
        name = f"CoreSpeed{alert}"
        [labels] = [each for during, each in self.expected if minute in during and each["alertname"] == name]
        annotations = {"summary": summary, "description": description}
        annotations["runbook_url"] = f"docs/runbooks.md#{name.lower()}"
        labels = {key: value for key, value in labels.items() if key != "alertname"}
        alerts = [{"exp_labels": labels, "exp_annotations": annotations}]
        self.texts.append({"eval_time": f"{minute}m", "alertname": name, "exp_alerts": alerts})
        return self

    def check(self, folder):
        """Whatever was not named with `fires` must not fire."""
        timeline = [
            {
                "expr": 'group without (alertstate) (ALERTS{alertstate="firing"})',
                "eval_time": f"{minute}m",
                "exp_samples": [
                    {"labels": _selector("", labels), "value": 1}
                    for during, labels in self.expected
                    if minute in during
                ],
            }
            for minute in range(self.minutes)
        ]
        test = {"interval": "1m", "input_series": self._series(), "promql_expr_test": timeline}
        document = {
            "rule_files": [str(RULES)],
            "evaluation_interval": "1m",
            "tests": [{**test, "alert_rule_test": self.texts}],
        }
        (folder / "test.yaml").write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))
        result = subprocess.run(
            [tool("promtool"), "test", "rules", folder / "test.yaml"], capture_output=True, text=True
        )
        assert result.returncode == 0, (result.stdout + result.stderr)[:3000]

    def _series(self):
        values = defaultdict(dict)
        for pod in self.pods:
            target, store = {"job": pod.job, "instance": f"{pod.name}:19877", "pod": pod.name}, Store()
            for minute in range(self.minutes):
                if minute not in pod.alive:
                    continue
                values[_selector("up", target)][minute] = float(minute not in pod.down)
                if minute in pod.down:
                    store = Store()
                    continue
                for family, labels, value in self._scrape(pod, store, minute):
                    values[_selector(family.name, {**labels, **target})][minute] = float(value)
        return [{"series": series, "values": self._notation(points)} for series, points in values.items()]

    def _notation(self, points):
        steps = [points.get(minute, "stale" if minute - 1 in points else "_") for minute in range(self.minutes)]
        runs = [(step, len(list(run))) for step, run in groupby(steps)]
        return " ".join(
            str(step) if length == 1 else f"_x{length}" if step == "_" else f"{step}+0x{length - 1}"
            for step, length in runs
        )

    def _scrape(self, pod, store, minute):
        store.shard, store.reload_problem = pod.shard, "bad" if minute in pod.bad_config else None
        store.unreadable_key_dirs = ["keys"] * (minute in pod.no_key_folder)
        store.polls.update(Source if minute not in pod.stalled and minute not in pod.warming else ())
        yield from exporter_samples(store)
        for each in () if store.unreadable_key_dirs else self.principals:
            if minute in each.configured and (each.job, each.shard % pod.shard[1]) == (pod.job, pod.shard[0]):
                sources = frozenset(Source if minute in each.reads_index else [Source.TOOLS])
                access = principals.Access("", None, None, sources)
                principal = principals.Principal(each.name, each.org, access, {"team": each.team}, each.expect)
                state = store.principals.get(each.name)
                if not state or state.principal != principal:
                    state = store.principals[each.name] = PrincipalState(principal, Kind(each.kind))
                if minute not in pod.stalled and minute not in pod.warming:
                    self._poll(each, state, minute)
                yield from chain(view_samples(state.view(minute)), activity_samples(state))

    def _poll(self, each, state, minute):
        for source, read in state.sources():
            reasons = [
                reason
                for reason in Reason
                if any(minute in each.failing.get(key, ()) for key in (reason, (reason, source)))
            ]
            read.duration, read.failure = 0.1, Failure(reasons[0], "") if reasons else None
            if not reasons:
                read.last_good = self._index(each, minute) if source is Source.CONNECTORS else self._tools(each, minute)
                read.success_timestamp, read.expires_at = minute * 60, minute + STALE_AFTER
        if minute not in each.probed or minute in each.probe_hangs:
            state.probes.clear()
        elif "read" not in state.probes or minute * 60 - state.probes["read"].timestamp >= 900:
            before, fails = state.probes.get("read"), minute in each.probe_fails
            streak = (before.consecutive_failures if before else 0) + 1 if fails else 0
            state.probes["read"] = ProbeResult("payment_required" if fails else None, minute * 60, streak)

    def _index(self, principal, minute):
        accounts = []
        for each in self.accounts:
            if minute in each.exists and each.org == principal.org and each.owner in {"", principal.name}:
                scope = Scope.PRIVATE if each.owner else Scope.SHARED
                scope = scope if each.scope_known or principal.kind == "agent" else Scope.UNKNOWN
                status = "needs_reauth" if minute in each.broken else each.status
                accounts.append(Summary(each.connector, each.alias, scope, status, "oauth", "unknown", "true"))
        return IndexSummary(frozenset({"notion", "slack"}), tuple(accounts))

    def _tools(self, principal, minute):
        toolsets = {name: 3 for name in ("memory", "notion") if minute not in principal.unlisted.get(name, ())}
        return ToolsSummary(sum(toolsets.values()), toolsets, 0, len(toolsets))


def _selector(name, labels):
    pairs = ",".join(f"{key}={json.dumps(value)}" for key, value in sorted(labels.items()) if value)
    return f"{name}{{{pairs}}}"

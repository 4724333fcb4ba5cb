"""Alertmanager's config and templates, as files or as values for kube-prometheus-stack."""

import json
from typing import NamedTuple
from urllib.parse import quote

import yaml

from exporter.config.settings import Settings
from exporter.generate.templating import render

TEMPLATES_FILE = "corespeed.tmpl"


class _Team(NamedTuple):
    matcher: str
    receiver: str
    path: str


def templates() -> str:
    return render(TEMPLATES_FILE)


def alertmanager(settings: Settings) -> str:
    teams = [
        _Team(f"team={json.dumps(team, ensure_ascii=False)}", f"team-{team}", f"team-{quote(team, safe='')}")
        for team in settings.teams
    ]
    return render("alertmanager.yaml", teams=teams, installation=sorted(settings.alerts.selector))


def stack_values(settings: Settings) -> str:
    """Helm replaces lists whole, so the stack's own route, receiver and inhibitions are given again."""
    ours = yaml.safe_load(alertmanager(settings))
    # Other alerts mostly lack these labels, and are then inhibited as before.
    same = ["namespace", "alertname", "org", "connector", "account", "principal"]
    by_severity = [
        {"source_matchers": [f'severity="{source}"'], "target_matchers": [f'severity=~"{targets}"'], "equal": [*same]}
        for source, targets in [("critical", "warning|info"), ("warning", "info")]
    ]
    helper = 'alertname="InfoInhibitor"'
    of_info = [
        {"source_matchers": [helper], "target_matchers": ['severity="info"'], "equal": ["namespace"]},
        {"target_matchers": [helper]},
    ]
    routes = [
        {"matchers": ['alertname="Watchdog"'], "receiver": "null"},
        {"matchers": ['alertname=~"CoreSpeed.+"'], **ours["route"]},
    ]
    config = {
        "templates": ["/etc/alertmanager/config/*.tmpl"],
        "route": {"receiver": "null", "routes": routes},
        "inhibit_rules": [*by_severity, *of_info, *ours["inhibit_rules"]],
        "receivers": [{"name": "null"}, *ours["receivers"]],
    }
    heading = "# Made by `corespeed-exporter generate stack-values`. Put your own addresses in the receivers.\n"
    values = yaml.safe_dump({"alertmanager": {"config": config}}, sort_keys=False, width=120, allow_unicode=True)
    block = "".join(f"      {line}".rstrip(" ") for line in templates().splitlines(keepends=True))
    return f"{heading}{values}  templateFiles:\n    {TEMPLATES_FILE}: |\n{block}"

import re
import subprocess

import pytest
import yaml

from harness import ROOT
from harness.exporter import run_command
from harness.monitoring import ROUTING, RULES, Alertmanager, rules_in, to_webhooks
from harness.processes import http, wait_for
from harness.tools import newer, tool

pytestmark = pytest.mark.slow

ODD_TEAM = 'a "b", c\\d: {é}'
TEAMS = {
    "principals": [{"name": "p", "api_key_env": "KEY", "labels": {"team": "support"}}],
    "key_dirs": [{"path": "keys", "labels": {"team": ODD_TEAM}}],
    "accounts": [{"connector": "stripe", "team": "payments"}, {"connector": "jira", "team": "oncall"}],
    "alerts": {"receivers": {"teams": {"oncall": {"default": "oncall-chat", "critical": "oncall-pager"}}}},
}
# As kube-prometheus-stack ships them.
THE_STACKS_OWN = [
    {"source_matchers": [f"severity={source}"], "target_matchers": [f"severity=~{targets}"], "equal": equal}
    for source, targets in [("critical", "warning|info"), ("warning", "info")]
    for equal in [["namespace", "alertname"]]
]


def run(program, *arguments):
    result = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routing")
    (folder / "c.yaml").write_text(yaml.safe_dump(TEAMS))
    for what, name in {"alertmanager": "plain", "templates": "corespeed.tmpl", "stack-values": "values"}.items():
        (folder / name).write_text(run_command("generate", what, "--config", folder / "c.yaml").stdout)
    values = yaml.safe_load((folder / "values").read_text())["alertmanager"]
    assert values["templateFiles"] == {"corespeed.tmpl": (folder / "corespeed.tmpl").read_text()}
    (folder / "stack").write_text(yaml.safe_dump(values["config"]))
    return folder


def test_the_files_pass_their_checkers(generated):
    assert run_command("generate", "alertmanager").stdout == ROUTING.read_text()
    for amtool in tool("amtool"), newer("amtool"):
        for file in ROUTING, generated / "plain", generated / "stack":
            assert "SUCCESS" in run(amtool, "check-config", file)
    assert "1 rule files found" in run(tool("promtool"), "check", "config", ROOT / "alerts/prometheus.yaml")


@pytest.mark.parametrize("form", ["plain", "stack"])
@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=CoreSpeedAccountNeedsReauth severity=warning", "chat"),
        ("alertname=CoreSpeedAccountNeedsReauth severity=warning team=support", "team-support"),
        ("alertname=CoreSpeedProbeFailing severity=warning team=unrouted", "chat"),
        ("alertname=CoreSpeedReauthWave severity=critical", "pager"),
        ("alertname=CoreSpeedCredentialRejected severity=critical team=support", "pager,team-support"),
        ("alertname=CoreSpeedCriticalAccountNeedsReauth severity=critical team=payments", "pager,team-payments"),
        ("alertname=CoreSpeedCredentialRejected severity=warning", "chat"),
    ],
)
def test_routes(generated, form, labels, receiver):
    found = run(tool("amtool"), "config", "routes", "test", f"--config.file={generated / form}", *labels.split())
    assert found == f"{receiver}\n"


def receivers_by_the_docs():
    """Yield each alert of the table, with its severity, whether it has a team, and the receivers that it should get."""
    section = (ROOT / "docs/notifications.md").read_text().partition("| Who is woken |")[2].partition("\n\n")[0]
    for names, told, woken in re.findall(r"^\|[^|]*\| (`[^|]*) \| ([^|]*) \| ([^|]*) \|$", section, re.MULTILINE):
        chats = {"The site": ["chat"], "No chat": []}.get(told, ["oncall-chat"])
        pagers = {"Nobody": [], "The site's pager": ["pager"], "That team's pager": ["oncall-pager"]}[woken]
        for name in re.findall(r"\w+", names):
            yield name, bool(pagers), told.endswith("team"), pagers + chats


@pytest.mark.parametrize("form", ["plain", "stack"])
def test_the_docs_say_who_is_told_and_who_is_woken(generated, form):
    rules = {rule["alert"]: rule for rule in rules_in(RULES.read_text()) if "alert" in rule}
    documented = set()
    for name, pages, has_a_team, receivers in receivers_by_the_docs():
        documented.add((name, pages))
        assert has_a_team == bool(re.search(r"by \([^)]*\bteam\b", rules[name]["expr"])), name
        labels = [f"alertname={name}", f"severity={'critical' if pages else 'warning'}"]
        labels += ["team=oncall"] if has_a_team else []
        found = run(tool("amtool"), "config", "routes", "test", f"--config.file={generated / form}", *labels)
        assert found.strip().split(",") == receivers, name
    in_the_rules = {
        (name, severity == "critical")
        for name, rule in rules.items()
        for severity in re.findall("critical|warning|info", rule["labels"]["severity"])
    }
    assert documented <= in_the_rules
    assert {(name, pages) for name, pages in in_the_rules if pages} <= documented, (
        "an alert that pages needs a row in the docs"
    )


def alert(name, org="", connector="", account="", principal="", **more):
    labels = {"org": org, "connector": connector, "account": account, "principal": principal, **more}
    return {"alertname": f"CoreSpeed{name}", **{key: value for key, value in labels.items() if value}}


def taken_in(folder, config, alerts, program=""):
    """Alertmanager works out inhibitions after it has answered, so wait until it has done so for a last marker."""
    markers = [{"marker": "source"}, {"marker": "target"}]
    rules = [*config["inhibit_rules"], {"source_matchers": ["marker=source"], "target_matchers": ["marker=target"]}]
    with Alertmanager(folder, to_webhooks(config | {"inhibit_rules": rules}, "http://127.0.0.1:1"), program) as server:
        url = f"{server.url}/api/v2/alerts"
        for batch in alerts, markers:
            http.post(url, json=[{"labels": labels} for labels in batch]).raise_for_status()
        wait_for(lambda: http.get(url, params={"filter": "marker=target"}).json()[0]["status"]["inhibitedBy"])
        found = [each for each in http.get(url).json() if each["labels"] not in markers]
    assert len(found) == len(alerts)
    return found


def inhibited(folder, config, alerts):
    found = [each["labels"] for each in taken_in(folder, config, alerts) if each["status"]["inhibitedBy"]]
    return [each for each in alerts if each in found]


@pytest.mark.parametrize("version", ["0.25", "0.33"])
def test_a_teams_name_stays_text(generated, tmp_path, version):
    config, program = yaml.safe_load((generated / "plain").read_text()), newer("prometheus-alertmanager")
    [found] = taken_in(tmp_path, config, [alert("ProbeFailing", team=ODD_TEAM)], program if version == "0.33" else "")
    assert found["receivers"][0]["name"] == f"team-{ODD_TEAM}"


@pytest.mark.parametrize(
    "external", [{}, {"team": "sre", "drill": "no", "principal": "x"}], ids=["alone", "external labels"]
)
def test_inhibition(generated, tmp_path, external):
    heard = [
        alert("ReauthWave", "acme", "notion", severity="critical"),
        alert("AccountNeedsReauth", "acme", "notion", "owned", team="support"),
        alert("CriticalAccountNeedsReauth", "acme", "notion", "critical"),
        alert("AccountNeedsReauth", "acme", "notion", "a", drill="true"),
        alert("AccountNeedsReauth", "acme", "slack", "a"),
        alert("AccountNeedsReauth", "beta", "notion", "a"),
        alert("ReauthDrift", "beta"),
        alert("ReauthOverdue", "beta", "slack", "a", severity="critical"),
        alert("AccountNeedsReauth", "beta", "slack", "a", drill="true"),
        alert("AccountNeedsReauth", "beta", "slack", "a", "owner"),
        alert("SourceDown", "beta"),
        alert("ExporterAbsent"),
        alert("CredentialRejected", "acme", principal="a"),
        alert("ProbeFailing", "acme", principal="b"),
    ]
    muted = [
        *(alert(name, "acme", "notion", "a") for name in ("AccountNeedsReauth", "ReauthOverdue", "AccountFlapping")),
        alert("ReauthDrift", "acme"),
        alert("AccountNeedsReauth", "beta", "slack", "a"),
        alert("Blind", "acme"),
        alert("SourceDown", "acme"),
        alert("ProbeFailing", "acme", principal="a"),
    ]
    heard, muted = ([external | each for each in alerts] for alerts in (heard, muted))
    assert inhibited(tmp_path, yaml.safe_load((generated / "plain").read_text()), heard + muted) == muted


def test_no_inhibition_hides_a_page_behind_a_warning_or_a_problem_from_another_team(generated, tmp_path):
    def of(name, principal, severity="warning", team="support", **more):
        return alert(name, "acme", principal=principal, severity=severity, team=team, **more)

    account = {"connector": "notion", "account": "docs"}
    heard = [
        of("AccountNeedsReauth", "", **account),
        of("PrincipalBlocked", "critical", "critical", **account),
        of("PrincipalBlocked", "of another team", team="payments", **account),
        of("PrincipalBlocked", "by something else"),
        of("ExpectationViolated", "by something else", toolset="social", expect="absent"),
        of("CredentialRejected", "rejected", "critical"),
    ]
    hidden = [
        of("PrincipalBlocked", "of the same team", **account),
        of("ExpectationViolated", "by something else", toolset="memory"),
        of("AccountExpectationViolated", "critical", **account),
        of("PrincipalBlocked", "rejected", "critical"),
        of("ExpectationViolated", "rejected", toolset="social", expect="absent"),
    ]
    assert inhibited(tmp_path, yaml.safe_load((generated / "plain").read_text()), heard + hidden) == hidden


@pytest.mark.parametrize("inhibitions", ["the stack's defaults, with ours added", "stack-values"])
def test_under_kube_prometheus_stack_no_account_silences_another(generated, tmp_path, inhibitions):
    def of(name, account, severity, principal=""):
        return alert(name, "acme", "notion", account, principal, severity=severity, namespace="monitoring")

    reminder = of("ReauthOverdue", "private", "warning", "owner")
    alerts = [
        of("ReauthOverdue", "shared", "critical"),
        of("CriticalAccountNeedsReauth", "payments", "critical"),
        of("AccountNeedsReauth", "other", "warning"),
        of("AccountNeedsReauth", "private", "warning", "owner"),
        reminder,
        alert("ToolsetRedefined", "acme", severity="info", namespace="monitoring"),
    ]
    if inhibitions == "stack-values":
        helper = {"alertname": "InfoInhibitor", "severity": "none", "namespace": "monitoring"}
        assert inhibited(tmp_path, yaml.safe_load((generated / "stack").read_text()), [*alerts, helper]) == [helper]
    else:
        config = yaml.safe_load(ROUTING.read_text())
        config["inhibit_rules"] += THE_STACKS_OWN
        assert inhibited(tmp_path, config, alerts) == [reminder]

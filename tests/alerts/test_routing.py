import subprocess

import pytest

from harness import ROOT
from harness.monitoring import ROUTING, Alertmanager, Webhook
from harness.processes import http
from harness.tools import tool


def run(name, *arguments):
    result = subprocess.run([tool(name), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_files_pass_their_checkers():
    assert "SUCCESS" in run("amtool", "check-config", ROUTING)
    assert "1 rule files found" in run("promtool", "check", "config", ROOT / "alerts/prometheus.yaml")


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=CoreSpeedAccountNeedsReauth severity=warning", "chat"),
        ("alertname=CoreSpeedAccountNeedsReauth severity=warning team=support", "team-support"),
        ("alertname=CoreSpeedProbeFailing severity=warning team=unrouted", "chat"),
        ("alertname=CoreSpeedReauthWave severity=critical", "pager"),
        ("alertname=CoreSpeedCredentialRejected severity=critical team=support", "pager"),
        ("alertname=CoreSpeedCredentialRejected severity=warning", "chat"),
    ],
)
def test_routes(labels, receiver):
    assert run("amtool", "config", "routes", "test", f"--config.file={ROUTING}", *labels.split()) == f"{receiver}\n"


def test_inhibition(tmp_path):
    def alert(name, org="", connector="", account="", principal=""):
        labels = {"org": org, "connector": connector, "account": account, "principal": principal}
        return {"alertname": f"CoreSpeed{name}", **{key: value for key, value in labels.items() if value}}

    heard = [
        alert("ReauthWave", "acme", "notion"),
        alert("AccountNeedsReauth", "acme", "slack", "a"),
        alert("AccountNeedsReauth", "beta", "notion", "a"),
        alert("ReauthDrift", "beta"),
        alert("ReauthOverdue", "beta", "slack", "a"),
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
    with Webhook() as webhook, Alertmanager(tmp_path, webhook) as alertmanager:
        url = f"http://{alertmanager.address}/api/v2/alerts"
        http.post(url, json=[{"labels": labels} for labels in heard + muted]).raise_for_status()
        alerts = http.get(url).json()
    assert len(alerts) == len(heard + muted)
    for each in alerts:
        assert bool(each["status"]["inhibitedBy"]) == (each["labels"] in muted), each["labels"]

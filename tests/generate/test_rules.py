import re

import pytest
import yaml

from harness import ROOT
from harness.exporter import run_command
from harness.monitoring import RULES
from scripts.generate import files


@pytest.fixture
def generate(tmp_path):
    def generate(settings):
        (tmp_path / "c.yaml").write_text(settings)
        return run_command("generate", "rules", "--config", tmp_path / "c.yaml")

    return generate


def rules_in(text):
    [group] = yaml.safe_load(text)["groups"]
    return group["rules"]


def test_with_no_settings_it_prints_the_shipped_file():
    assert run_command("generate", "rules").stdout == RULES.read_text()


def test_no_generated_file_is_stale():
    assert [path for path, text in files().items() if (ROOT / path).read_text() != text] == [], "run `make generate`"


def test_a_rule_reads_only_the_rules_above_it():
    above = set()
    for rule in rules_in(RULES.read_text()):
        assert set(re.findall(r"corespeed:[\w:]+", f"{rule['expr']} {rule.get('annotations')}")) <= above
        above.add(rule.get("record"))
    documented = re.findall(r"`(corespeed:[\w:]+)`", (ROOT / "docs/alerts.md").read_text())
    assert above >= set(documented) >= {"corespeed:account:needs_reauth", "corespeed:source:current"}


def test_it_needs_no_credential_and_applies_every_setting(generate):
    result = generate("""
principals: [{name: a, api_key_file: "${CREDENTIALS_DIRECTORY}/nowhere"}]
alerts:
  selector: {job: ours}
  labels: {namespace: monitoring}
  runbook_url: https://wiki.example/corespeed
  dashboard_url: https://grafana.example/
  rules:
    CoreSpeedAccountNeedsReauth: {for: 10m, severity: critical, labels: {pager: "no"}}
    CoreSpeedReauthWave: {accounts: 5, within: 1h}
    CoreSpeedReauthDrift: {enabled: false}
""")
    rules = rules_in(result.stdout)
    alerts = {rule["alert"].removeprefix("CoreSpeed"): rule for rule in rules if "alert" in rule}
    assert "ReauthDrift" not in alerts
    reauth = alerts["AccountNeedsReauth"]
    assert reauth["for"] == "10m"
    assert reauth["labels"] == {"job": "ours", "namespace": "monitoring", "pager": "no", "severity": "critical"}
    assert reauth["annotations"]["runbook_url"] == "https://wiki.example/corespeed#corespeedaccountneedsreauth"
    assert reauth["annotations"]["dashboard_url"].startswith("https://grafana.example/d/corespeed-overview")
    assert "within 1 hour" in alerts["ReauthWave"]["annotations"]["description"]
    waves = " ".join(rule["expr"] for rule in rules if "wave" in str(rule.get("record", rule.get("alert"))).lower())
    assert set(re.findall(r">= (\d+)", waves)) == {"5"}
    assert set(re.findall(r"\) [-+] (\d+)", waves)) == {"3600"}
    for rule in rules:
        assert rule["labels"]["job"] == "ours"
        queries = rule["expr"] + rule.get("annotations", {}).get("description", "")
        assert not re.search(r"corespeed[_:][\w:]++(?!\{job='ours')", queries)


def test_speedup_divides_every_duration(generate):
    def durations(text):
        found = re.findall(r"(?:\[|offset |for: |interval: )(\d+)(ms|s|m|h)\b", text)
        seconds = [int(amount) * {"ms": 0.001, "s": 1, "m": 60, "h": 3600}[unit] for amount, unit in found]
        return seconds + [float(each) for each in re.findall(r"(?:\) [-+]|<) ([\d.]+)\b", text)]

    usual = durations(RULES.read_text())
    assert len(usual) > 40
    assert durations(generate("alerts: {speedup: 30}").stdout) == [each / 30 for each in usual]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "rules:\n    CoreSpeedReauthWav: {}",
            ":3: alerts.rules.CoreSpeedReauthWav: unknown key; did you mean CoreSpeedReauthWave?",
        ),
        ("rules:\n    CoreSpeedBlind:\n      for: soon", ":4: alerts.rules.CoreSpeedBlind.for: expected a duration"),
        (
            "rules:\n    CoreSpeedBlind: {accounts: 2}",
            ":3: alerts.rules.CoreSpeedBlind.accounts: unknown key; the keys here are enabled, for,",
        ),
        (
            "rules:\n    CoreSpeedReauthWave: {accounts: 0}",
            ":3: alerts.rules.CoreSpeedReauthWave.accounts: expected greater than",
        ),
        ('selector: {job: "a\'} or up{"}', ":2: alerts.selector.job: expected a label's exact value"),
        ("labels: {org: x}", ":2: alerts.labels.org: this label name is reserved"),
        ("runbook_url: wiki", ":2: alerts.runbook_url: expected an http or https URL"),
        ("hold: 1m", ":2: alerts.hold: must be at least 30m"),
    ],
)
def test_a_mistake_is_refused_with_its_line(generate, line, message):
    result = generate(f"alerts:\n  {line}\n")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"c.yaml{message}" in result.stderr

"""Who is told and who is woken: the real exporter, Prometheus and Alertmanager, at 60 times life's speed."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from exporter.simulator.world import Org
from harness import faults
from harness.exporter import run_command
from harness.monitoring import Prometheus, job
from harness.processes import free_port, wait_for
from harness.tools import newer
from tests.alerts.test_messages import FIX, Told, undated

pytestmark = pytest.mark.slow

MINUTE = 1  # second
RECEIVERS = {"teams": {"support": {"default": "team-support", "critical": "support-pager"}}}


@pytest.fixture
def watch(configure, start, stack, tmp_path):
    """Start the exporter with its generated rules and routing, and return what Alertmanager sends."""

    def watch(*principals, reads=None, interval="1s", alerts=None, **settings):
        address = f"127.0.0.1:{free_port()}"
        alerts = {"speedup": 60 // MINUTE, **(alerts or {})}
        config = configure(*principals, listen=address, interval=interval, alerts=alerts, **settings)
        routing, rules = (
            run_command("generate", what, "--config", config).stdout for what in ("alertmanager", "rules")
        )
        told = Told(stack, tmp_path / "alertmanager", routing, newer("prometheus-alertmanager"))
        told.exporter, told.restart = start("--config", config), lambda: start("--config", config)
        told.exporter.after_reads(reads or 2 * len(principals), 90)
        jobs, alertmanagers = [job("corespeed", address)], [told.alertmanager.address]
        told.prometheus = stack.enter_context(
            Prometheus(tmp_path, jobs, rules=rules, alertmanagers=alertmanagers, every="2s")
        )
        wait_for(lambda: told.prometheus.query("corespeed:account:needs_reauth"), 60)
        return told

    return watch


@pytest.fixture
def agents(world, entry):
    def agents(org, count, team, **settings):
        callers = [world.add_caller(org, f"{org.name}-{team}-{number:03}", "agent") for number in range(count)]
        return [entry(each, labels={"team": team}, **settings) for each in callers]

    return agents


def settled(told, expected, quiet_minutes):
    """Assert that exactly these titles come, and no more for a while."""
    count = sum(map(len, expected.values()))
    with suppress(TimeoutError):  # the assertion shows what is missing
        wait_for(lambda: len(told.inbox.posts) >= count, 90)
    time.sleep(quiet_minutes * MINUTE)
    assert told.titles() == {receiver: sorted(titles) for receiver, titles in expected.items()}


@pytest.mark.long
@pytest.mark.timeout(300)
def test_one_cause_is_one_message_for_each_team(watch, agents, world, entry):
    orgs = other, own, gone, planned, leaver, keys = [
        Org(name) for name in ("other", "own", "gone", "planned", "leaver", "keys")
    ]
    for org in orgs:
        org.connect("notion", "docs")
    private = [leaver.connect(f"app{number}", "mine", "alice") for number in range(6)]
    alice = world.add_caller(leaver, "alice")
    needs = {"expect": {"present": ["notion"], "accounts": [{"connector": "notion", "account": "docs"}]}}
    starts = datetime.now(UTC) - timedelta(minutes=1)
    mute = {"from": starts.isoformat(), "until": "2999-01-01", "reason": "moving to a new workspace"}
    told = watch(
        *agents(other, 8, "support", **needs),
        *agents(own, 3, "it", **needs),
        *agents(gone, 2, "support", severity="critical", **needs),
        *agents(planned, 4, "support", severity="critical", **needs),
        *agents(leaver, 1, "sales"),
        entry(alice, labels={"team": "sales"}),
        *agents(keys, 7, "ops", **needs),
        entry(world.add_caller(keys, "still-reads")),
        alerts={"receivers": RECEIVERS},
        accounts=[
            {"org": "planned", "severity": "critical", "mute": mute},
            {"org": "gone", "severity": "critical"},
            {"connector": "notion", "team": "it"},
        ],
    )

    for account in other.accounts[0], own.accounts[0], *private:
        account.status = "needs_reauth"
    gone.accounts.clear()
    planned.accounts.clear()
    for caller in [each for each in world.callers.values() if each.org is keys and each.kind == "agent"]:
        world.revoke(caller)
    wait_for(lambda: told.prometheus.query('count(corespeed:fact:open{owner="alice"}) == 6'))
    world.revoke(alice)

    is_broken, is_gone = (
        f'the notion account "docs" {how}' for how in ("needs reauthorization", "is not in the index")
    )
    removal = 'The notion account "docs" in gone is gone'
    rejected = "The credential of keys-ops-000 in keys does not work (credential_rejected) (and 6 more)"
    expected = {
        "team-support": [
            f"8 agents of support in other are blocked: {is_broken}",
            f"2 agents of support in gone are blocked: {is_gone}",
            f"4 agents of support in planned are blocked: {is_gone}",
        ],
        "support-pager": [f"2 agents of support in gone are blocked: {is_gone}"],
        "team-it": [
            'The notion account "docs" in other needs reauthorization',
            'The notion account "docs" in own needs reauthorization',
            removal,
        ],
        "team-sales": [
            'The app0 account "mine" in leaver needs reauthorization (and 5 more)',
            "The credential of alice in leaver does not work (credential_rejected)",
        ],
        "team-ops": [rejected],
        "pager": [removal, rejected],
        "chat": ['The toolset "notion" is no longer listed in gone'],
    }
    settled(told, expected, quiet_minutes=35)  # a drift would have fired by then

    texts = {each["title"]: undated(each["text"]) for name in ("team-support", "team-it") for each in told.slack(name)}
    five = ", ".join(f"other-support-{number:03}" for number in range(5))
    blocked = texts[f"8 agents of support in other are blocked: {is_broken}"]
    assert blocked.startswith(f"Cause: {is_broken}\nBlocked: {five} and 3 more\nFix: Team it owns the account. ")
    assert "https://app.corespeed.io/connectors" in blocked
    of_the_owner = texts['The notion account "docs" in other needs reauthorization']
    assert f"Affects: needed by {five} and 3 more (team support)" in of_the_owner
    assert "Affects: needed by gone-support-000, gone-support-001 (team support)" in texts[removal]
    of_the_mute = texts[f"4 agents of support in planned are blocked: {is_gone}"]
    assert "Muted until DATE: moving to a new workspace" in of_the_mute
    query = 'count by (team, cause, connector, account, account_team) (corespeed:principal:blocked{org="other"})'
    labels = {"team": "support", "cause": "needs_reauth", "connector": "notion", "account": "docs"}
    assert told.prometheus.query(query) == [({**labels, "account_team": "it"}, 8)]

    told.exporter.stop()
    told.restart()
    settled(told, expected, quiet_minutes=12)


@pytest.mark.long
@pytest.mark.timeout(300)
def test_a_thousand_blocked_agents_are_one_short_message_for_each_team(watch, agents, org, docs):
    teams = [f"t{number}" for number in range(5)]
    fleet = [each for team in teams for each in agents(org, 200, team, expect={"present": ["notion"]})]
    # A rule that looks back only minutes cannot keep up with a fleet that a busy machine reads in seconds.
    alerts = {"speedup": 15, "rules": {"CoreSpeedToolsetDisappeared": {"enabled": False}}}
    told = watch(*fleet, interval="10s", tools_interval="10m", accounts=[{"team": "it"}], alerts=alerts)
    docs.status = "needs_reauth"

    cause = 'the notion account "docs" needs reauthorization'
    expected = {f"team-{team}": [f"200 agents of {team} in acme are blocked: {cause}"] for team in teams}
    settled(told, expected | {"team-it": ['The notion account "docs" in acme needs reauthorization']}, 10)
    for team in teams:
        [message] = told.slack(f"team-{team}")
        assert len(message["text"]) < 500
        assert "and 195 more" in message["text"]


def test_with_one_key_and_no_settings_a_broken_account_is_one_message(watch, bot, docs):
    told = watch(bot)
    docs.status = "needs_reauth"
    settled(told, {"chat": ['The notion account "docs" in acme needs reauthorization']}, quiet_minutes=8)
    assert undated(told.slack("chat")[0]["text"]) == f"Since: DATE\nAffects: bot\n{FIX}"


def test_a_gateway_that_answers_every_request_with_429_pages(watch, agents, org, docs, upstream):
    told = watch(*agents(org, 5, "support", expect={"present": ["notion"]}))
    wait_for(lambda: told.prometheus.query("corespeed_principal_blocked == 0"), 30)
    upstream.fail(faults.refuse(429, "rate_limit_exceeded", {"Retry-After": "1"}))
    [page] = wait_for(lambda: told.inbox.at("pager"), 90)
    assert page["payload"]["summary"].startswith("No principal in acme can read the connectors index")
    assert not told.prometheus.query("corespeed_principal_blocked == 0")


def test_a_drill_reaches_a_teams_own_pager_and_says_that_it_is_one(watch, bot):
    told = watch(
        bot,
        alerts={"receivers": RECEIVERS},
        accounts=[{"connector": "drill", "team": "support", "severity": "critical"}],
        drills=[{"org": "acme", "connector": "drill", "account": "pager", "until": "2999-01-01"}],
    )
    title = '[DRILL] The drill account "pager" in acme needs reauthorization'
    settled(told, {"support-pager": [title], "team-support": [title]}, quiet_minutes=2)
    assert "This is a drill" in told.inbox.at("support-pager")[0]["payload"]["custom_details"]["firing"]


def test_a_mute_that_ends_while_agents_are_blocked_pages_with_no_word_of_an_end(watch, agents, org, docs):
    docs.status, until = "needs_reauth", datetime.now(UTC) + timedelta(seconds=30)
    told = watch(
        *agents(org, 2, "support", severity="critical", expect={"present": ["notion"]}),
        alerts={"receivers": RECEIVERS},
        accounts=[{"team": "it", "mute": {"until": until.isoformat(), "reason": "planned"}}],
    )
    title = '2 agents of support in acme are blocked: the notion account "docs" needs reauthorization'
    of_the_owner = 'The notion account "docs" in acme needs reauthorization'
    settled(told, {"team-support": [title, title], "support-pager": [title], "team-it": [of_the_owner]}, 3)
    during, after = (each["text"] for each in told.slack("team-support"))
    assert "planned" in during
    assert "planned" not in after
    assert "Ended" not in after

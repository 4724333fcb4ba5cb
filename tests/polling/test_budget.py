"""The request budget: in simulated time where it can be, and against a real limit where it must."""

import json
import random
from itertools import pairwise

import pytest

from benchmarks.neighbour import most_within, share_a_limit
from exporter.polling.budget import Budget
from exporter.simulator import faults
from exporter.simulator.world import Org
from harness.exporter import run_command
from harness.processes import http, wait_for
from tests.ledgers import SETTINGS

REFUSED = faults.refuse(429, "rate_limit_exceeded", {"Retry-After": "30"})


def crowd(world, org, count):
    return [world.add_caller(org, f"{org.name}{number}") for number in range(count)]


@pytest.mark.parametrize("seed", range(5))
def test_no_window_holds_more_than_the_limit_whenever_the_server_counts_a_request(seed):
    chance = random.Random(seed)
    limit = {"requests": chance.choice([1, 7, 60, 500]), "per": chance.choice([1, 60])}
    budget, now, flying, counted = Budget(type(SETTINGS)(base_url=SETTINGS.base_url, rate_limit=limit)), 0.0, [], []
    while len(counted) < 3 * limit["requests"] + 20:
        now += chance.expovariate(3 * limit["requests"] / limit["per"])
        for ends in [each for each in flying if each <= now]:
            flying.remove(ends)
            budget.end(now)
        if not budget.take(now):
            flying.append(now + chance.choice([0.001, 0.1, 0.5]) * limit["per"])
            counted.append(chance.uniform(now, flying[-1]))
    assert limit["requests"] / 2 <= most_within(sorted(counted), limit["per"]) <= limit["requests"]


def test_the_index_comes_first_nobody_starves_and_nothing_expires(drive, world, org, bot):
    others = Org("beta")
    clock = drive(*crowd(world, org, 30), *crowd(world, others, 2), rate_limit={"requests": 10})
    clock.advance(1900)
    sent = [(at, caller, what) for at, caller, what in clock.sent if caller.startswith("acme")]
    assert most_within([at for at, *_ in sent], 59.9) == 10
    assert 3.5 < sum(what == "index" for *_, what in sent) / sum(what != "index" for *_, what in sent) <= 4.2
    for name, state in clock.ledger.principals.items():
        assert (state.index.is_current(clock.now), state.tools.is_current(clock.now)) == (True, True), name
    assert {round(gap) for gap in clock.gaps(caller="beta0")[1:]} == {60}
    assert clock.ledger.paces["acme"].intervals == pytest.approx({"connectors": 225, "tools": 900})
    assert [event.change for event in clock.ledger.events if not event.principal] == ["reads slowed"]


def test_one_keys_refusals_hold_that_key_alone(drive, upstream, world, org):
    for name in "acme0", "acme1":
        upstream.fail(REFUSED, caller=name)
    clock = drive(*crowd(world, org, 6))
    clock.advance(400)
    assert (set(clock.gaps(caller="acme5")[1:]), clock.ledger.paces) == ({60}, {})


def test_an_org_that_is_refused_slows_down_and_comes_back_slowly_and_not_all_at_once(drive, upstream, world, org):
    clock = drive(*crowd(world, org, 10))
    clock.advance(130)
    upstream.fail(REFUSED)
    clock.advance(40)
    upstream.faults.clear()
    clock.advance(120)
    assert clock.ledger.paces["acme"].learned
    assert clock.ledger.paces["acme"].per_minute < 12
    later = [at for at, *_ in clock.sent if at > 170]
    assert min(second - first for first, second in pairwise(later)) >= 4
    clock.advance(2400)
    assert clock.ledger.paces == {}
    assert all(state.index.is_current(clock.now) for state in clock.ledger.principals.values())


def test_a_large_orgs_first_round_is_paced_and_a_small_ones_is_not(drive, world, org):
    clock = drive(*crowd(world, org, 140), *crowd(world, Org("beta"), 20))
    clock.advance(61)
    assert all(clock.times(caller=f"beta{number}")[0] == 0 for number in range(20))
    assert most_within([at for at, caller, _ in clock.sent if caller.startswith("acme")], 1) < 70
    assert clock.ledger.first_reads_pending == 0


def test_pages_probes_resends_and_check_all_count(configure, start, entry, upstream, world, org, bot):
    upstream.page_size, upstream.fault_for = 5, lambda seen: faults.reset if seen.caller == "flaky" else None
    principals = entry(bot, probes=[{"name": "p", "tool": "web__get"}]), world.add_caller(org, "flaky")
    config = configure(*principals, rate_limit={"requests": 4, "per": "2s"}, timeout="1900ms")
    result = json.loads(run_command("check", "--json", "--config", config).stdout)
    assert result["principals"][0]["tools_listed"] == 22  # waiting for five pages is no timeout
    assert most_within([seen.at for seen in upstream.requests()], 2) == 4
    upstream.seen.clear()
    exporter = start("--config", config)
    scrape = exporter.scrape_until(lambda scrape: scrape.value("probe_success") == 1, 90)
    assert most_within([seen.at for seen in upstream.requests()], 2) == 4
    assert scrape.value("request_budget_per_minute", origin="rate_limit") == 120
    assert scrape.value("stretched_interval_seconds", source="tools") > 1
    assert "acme is held to 120 requests a minute by rate_limit" in http.get(exporter.url).text
    assert wait_for(lambda: exporter.events("reads slowed"))[0]["level"] == "warning"


def test_check_stops_asking_once_the_org_is_refused(configure, upstream, world, org):
    upstream.fail(REFUSED)
    result = run_command("check", "--config", configure(*crowd(world, org, 50), concurrency=2))
    assert (result.returncode, "not sent" in result.stdout, len(upstream.seen) < 10) == (3, True, True)


def test_check_config_says_what_the_settings_need(configure, entry, bot, member):
    probes = [{"name": "p", "tool": "web__get", "interval": "2m"}]
    config = configure(entry(bot, probes=probes), member, interval="30s", rate_limit={"requests": 5})
    assert run_command("check-config", "--config", config).stdout.splitlines()[1:] == [
        "acme needs 9.0 requests a minute, and more if replies are paged.",
        "  acme is held to 5 requests a minute by rate_limit, so it reads tools every 2m.",
    ]


def test_an_agent_that_shares_the_limit_loses_nothing():
    outcome = share_a_limit(2, 5, rate_limit={"requests": 60, "per": 2})
    assert (sum(outcome.refused), 30 < outcome.most_in_a_window <= 60) == (0, True)

"""The rate limiter: in virtual time where it can be, and over real sockets where it must."""

import asyncio
import json
import random
import time
from itertools import pairwise

import pytest

from benchmarks.neighbour import most_within, share_a_limit
from exporter.findings.snapshot import Snapshot
from exporter.model.times import moment
from exporter.simulator.world import Org
from exporter.upstream.limiter import Limiter, Pauses, Sender
from harness import faults
from harness.exporter import run_command
from harness.processes import http, wait_for
from harness.virtual_time import virtual_time
from tests.marks import slowly
from tests.polling.gateway import Limit, throttled
from tests.series import facts_in
from tests.stores import SETTINGS


@pytest.mark.parametrize("seed", range(5))
def test_no_window_holds_more_than_the_limit_whenever_the_server_counts_a_request(seed):
    chance, counted = random.Random(seed), []
    limit = {"requests": chance.choice([1, 7, 60, 500]), "per": chance.choice([1, 60])}

    async def send(limiter):
        await asyncio.sleep(chance.uniform(0, limit["per"]))
        async with limiter.request(Sender("key", "acme")):
            seconds = chance.choice([0.001, 0.1, 0.5]) * limit["per"]
            counted.append(time.monotonic() + chance.uniform(0, seconds))
            await asyncio.sleep(seconds)

    async def send_all():
        limiter = Limiter(Pauses())
        limiter.configure(type(SETTINGS)(base_url=SETTINGS.base_url, rate_limit=limit))
        await asyncio.gather(*(send(limiter) for _ in range(3 * limit["requests"] + 20)))

    with virtual_time() as (runner, _):
        runner.run(send_all())
    assert limit["requests"] / 2 <= most_within(sorted(counted), limit["per"]) <= limit["requests"]


@pytest.mark.parametrize("pages", [1, 6])
def test_the_index_comes_first_nobody_starves_and_nothing_expires(drive, gateway, crowd, org, pages):
    gateway.pages = pages
    clock = drive(*crowd(org, 30), *crowd(Org("beta"), 1), rate_limit={"requests": 10})
    clock.advance(1900 * pages)
    sent = [each for each in gateway.seen if each.org == "acme"]
    assert most_within([each.at for each in sent], 59.9) == 10
    assert 3.5 < sum(each.method == "index" for each in sent) / sum(each.method != "index" for each in sent) <= 4.2
    for name, state in clock.store.principals.items():
        assert state.index.is_current(clock.now), name
        assert state.tools.is_current(clock.now), name
    assert set(clock.gaps(caller="beta0")[2:]) == {60}
    assert clock.store.throttles["acme"].intervals == pytest.approx({"connectors": 225, "tools": 900 * pages})
    assert [each.event.change for each in clock.store.history.entries if not each.principals] == ["reads slowed"]
    assert not facts_in(clock.store, "slowed")  # it is what the settings say


def test_the_refusals_of_two_keys_hold_those_keys_alone(drive, gateway, crowd, org):
    gateway.reply_to = lambda request: throttled(30) if request.caller in {"acme0", "acme1"} else None
    clock = drive(*crowd(org, 6))
    clock.advance(400)
    assert clock.gaps(caller="acme5")[2:] == [63] * 4
    assert clock.store.throttles == {}


def test_an_org_that_is_refused_comes_back_evenly_and_not_all_at_once(drive, gateway, crowd, org):
    clock = drive(*crowd(org, 10))
    clock.advance(150)
    gateway.fail(throttled(30))
    clock.advance(40)
    gateway.recover()
    clock.advance(85)
    assert clock.store.throttles["acme"].learned
    later = [each.at for each in gateway.seen if each.at > 190]
    assert len(later) >= 10
    assert min(second - first for first, second in pairwise(later[1:])) >= 2


@pytest.mark.parametrize(("bursts", "retry_after"), [(2, 60), *slowly((2, 5), (1, 60), (2, 1), (4, 30), (2, ""))])
def test_short_bursts_of_429s_are_forgotten_within_five_intervals(drive, gateway, crowd, org, bursts, retry_after):
    clock = drive(*crowd(org, 200))
    clock.advance(70)
    for _ in range(bursts):
        clock.advance(108)
        gateway.fail(throttled(retry_after))
        clock.advance(12)
        gateway.recover()
    assert gateway.waits
    clock.advance(5 * 60)
    assert not any(each.intervals for each in clock.store.throttles.values())
    for state in clock.store.principals.values():
        assert clock.now - state.index.succeeded.monotonic <= 63
        assert clock.now - state.tools.succeeded.monotonic <= 63
    clock.advance(2 * 60)
    assert clock.store.throttles == {}


def test_when_every_request_gets_429_the_data_expires_at_stale_after(drive, gateway, crowd, entry, org):
    clock = drive(*(entry(each, expect={"present": ["web"]}) for each in crowd(org, 100)))
    clock.advance(130)
    assert {each.cause for each in Snapshot(clock.store, moment()).judgements.values()} <= {None}
    gateway.fail(throttled())
    for _ in range(6):
        clock.advance(301)
        judgements = Snapshot(clock.store, moment()).judgements.values()
        assert {each.verdict for each in judgements} == {"unknown"}
        assert all("rate_limit" in each.fix for each in judgements)
        assert not any(state.index.unexpired(clock.now) for state in clock.store.principals.values())


@pytest.mark.parametrize(("escaping", "minutes"), [(4, 3), *slowly((0, 3), (100, 3), (4, 10))])
def test_after_a_passing_throttle_the_usual_interval_is_back_within_20_intervals(
    drive, gateway, crowd, org, escaping, minutes
):
    clock = drive(*crowd(org, 200))
    clock.advance(90)
    gateway.reply_to = Limit(escaping) if escaping else lambda _: throttled()
    clock.advance(60 * minutes)
    gateway.recover()
    minutes_unread = 0
    for _ in range(20):
        clock.advance(60)
        minutes_unread += bool(facts_in(clock.store, "unread"))
    assert clock.store.throttles == {}
    assert minutes_unread < 7  # so after a throttle of three minutes, CoreSpeedSourceDown's wait of ten is not up
    for state in clock.store.principals.values():
        assert clock.now - state.tools.succeeded.monotonic < 63
        assert state.tools.expires_at <= clock.now + 300


@pytest.mark.slow
def test_a_lasting_slowdown_is_named_and_does_not_read_as_an_outage(drive, gateway, crowd, org):
    gateway.reply_to = Limit(40)
    clock = drive(*crowd(org, 100))
    clock.advance(600)
    for _ in range(60):
        clock.advance(60)
        assert facts_in(clock.store, "slowed")
        assert not facts_in(clock.store, "unread")
    gateway.recover()
    clock.advance(75 * 60)
    assert not facts_in(clock.store, "slowed")


def test_an_org_of_which_nothing_gets_through_does_read_as_an_outage(drive, gateway, crowd, org):
    clock = drive(*crowd(org, 100))
    clock.advance(90)
    gateway.fail(throttled())
    clock.advance(150)
    for _ in range(30):
        clock.advance(60)
        assert facts_in(clock.store, "unread")


@pytest.mark.slow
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


def test_check_stops_asking_once_the_org_is_refused(configure, upstream, crowd, org):
    upstream.fail(faults.refuse(429, "rate_limit_exceeded", {"Retry-After": "30"}))
    result = run_command("check", "--config", configure(*crowd(org, 50), concurrency=2))
    assert result.returncode == 3
    assert "not sent" in result.stdout
    assert len(upstream.seen) < 10


def test_check_config_says_what_the_settings_need(configure, entry, bot, member):
    probes = [{"name": "p", "tool": "web__get", "interval": "2m"}]
    config = configure(entry(bot, probes=probes), member, interval="30s", rate_limit={"requests": 5})
    assert run_command("check-config", "--config", config).stdout.splitlines()[1:] == [
        "acme needs 9.0 requests a minute, and more if replies are paged.",
        "  acme is held to 5 requests a minute by rate_limit, so it reads tools every 2m.",
    ]


@pytest.mark.slow
def test_over_real_sockets_an_agent_that_shares_the_limit_loses_nothing():
    outcome = share_a_limit(2, 5, rate_limit={"requests": 60, "per": 2})
    assert sum(outcome.refused) == 0
    assert 30 < outcome.most_in_a_window <= 60

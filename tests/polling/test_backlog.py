"""Slow, paged, hung and large replies: nothing jams, and nobody waits for another organization."""

import pytest
import structlog

from exporter import logs
from exporter.simulator.world import Org
from tests.polling.gateway import FOREVER, HANG, Limit, Reply, throttled

MIB = 2**20


def test_slow_paged_reads_under_a_rate_limit_go_on(drive, gateway, crowd, org):
    gateway.pages = 2
    gateway.fail(Reply(body_after=1.5))
    clock = drive(*crowd(org, 3), concurrency=1, rate_limit={"requests": 2, "per": "1s"}, interval="1s")
    clock.advance(300)
    assert all(clock.now - clock.source(name, "tools").succeeded.monotonic < 60 for name in clock.store.principals)


def test_a_slow_paged_fleet_that_gets_a_rate_limit_by_reload_goes_on(drive, gateway, crowd, org):
    gateway.pages, fleet = 3, crowd(org, 40)
    gateway.fail(Reply(headers_after=1, body_after=2))
    clock = drive(*fleet, concurrency=4, interval="10s")
    clock.advance(100)
    clock.reload(*fleet, concurrency=4, interval="10s", rate_limit={"requests": 2, "per": "2s"})
    clock.advance(1500)
    assert all(clock.source(name, "tools").succeeded.monotonic > 100 for name in clock.store.principals)
    assert not clock.store.poll_failures


def test_a_slow_answer_is_asked_for_once(drive, gateway, bot):
    clock = drive(bot)
    clock.advance(61)
    gateway.fail(Reply(headers_after=19))
    clock.advance(240)
    assert set(clock.gaps()[1:]) == {63}
    assert not clock.store.poll_failures


@pytest.mark.parametrize(
    ("trouble", "settings"),
    [
        (HANG, {}),
        (Reply(padding=2 * MIB, body_after=FOREVER), {}),
        (Reply(padding=2 * MIB), {"rate_limit": {"requests": 6, "per": "1s"}}),
        (throttled(600), {}),
        (Reply(503, retry_after=600), {}),
    ],
    ids=["hung", "stalled large replies", "out of requests between large pages", "paused", "down"],
)
def test_one_organizations_trouble_never_slows_another(drive, gateway, crowd, org, trouble, settings):
    gateway.pages = 2
    gateway.reply_to = lambda request: trouble if request.org == "acme" else Reply(padding=MIB + 1)
    clock = drive(*crowd(org, 20), *crowd(Org("beta"), 1), concurrency=4, timeout="5s", interval="1s", **settings)
    for _ in range(20):
        clock.advance(1)
        assert clock.now - clock.source("beta0", "tools").succeeded.monotonic <= 1.1


@pytest.mark.parametrize(
    "hang", [HANG, Reply(padding=2 * MIB, body_after=FOREVER)], ids=["at once", "in a large reply"]
)
def test_among_hung_principals_a_healthy_one_with_a_large_list_keeps_its_interval(
    drive, gateway, crowd, org, bot, hang
):
    gateway.reply_to = lambda request: Reply(padding=MIB + 1) if request.caller == "bot" else hang
    clock = drive(*crowd(org, 20), bot, concurrency=4, timeout="2s", interval="1s")
    clock.advance(90)
    assert set(clock.gaps("tools/list", "bot")[-20:]) == {1}
    assert clock.now - clock.source("bot", "tools").succeeded.monotonic <= 1.05
    assert gateway.most_open == 4


def test_a_large_paged_list_that_waits_for_the_rate_limit_is_read(drive, gateway, crowd, org):
    gateway.pages = 2
    gateway.fail(Reply(padding=1_250_000, body_after=0.5), method="tools/list")
    limits, rate_limit = {"bytes_in_flight": 1_000_000}, {"requests": 1, "per": "30s"}
    clock = drive(*crowd(org, 3), limits=limits, rate_limit=rate_limit, timeout="2s")
    clock.advance(1500)
    assert [clock.source(name, "tools").last_good.total for name in clock.store.principals] == [4, 4, 4]
    assert not clock.store.poll_failures


def test_waiting_for_a_large_replys_slot_is_no_timeout(drive, gateway, crowd, org):
    gateway.fail(Reply(padding=2 * MIB, body_after=3), method="tools/list")
    clock = drive(*crowd(org, 10), timeout="4s", interval="1h")
    clock.advance(14)
    assert clock.store.polls["tools"] == 8  # two at a time
    clock.advance(2)
    assert clock.store.polls["tools"] == 10
    assert clock.store.poll_failures.total() == 0


def test_a_higher_concurrency_applies_to_the_reads_that_are_queued(drive, gateway, crowd, org):
    gateway.fail(Reply(headers_after=10))
    clock = drive(*(fleet := crowd(org, 10)), concurrency=1)
    clock.advance(5)
    clock.reload(*fleet, concurrency=20)
    clock.advance(16)
    assert clock.store.first_reads_pending == 0


@pytest.mark.parametrize(
    ("upstream_is", "settings"),
    [
        (lambda _: None, {"interval": "1d"}),
        (lambda _: Reply(500), {}),
        (lambda _: HANG, {"timeout": "10m"}),
        (lambda _: throttled(900), {}),
        (Limit(1, 300), {}),
        (lambda _: None, {"rate_limit": {"requests": 1, "per": "20m"}}),
    ],
    ids=["idle", "down", "hung", "paused", "throttling", "rate_limit"],
)
def test_neither_an_outage_nor_a_pause_is_a_stall(drive, gateway, crowd, org, upstream_is, settings):
    gateway.reply_to = upstream_is
    clock = drive(*crowd(org, 5), **settings)
    for _ in range(400):
        clock.advance(7)
        assert not clock.poller.has_stalled(), clock.now


def test_a_reload_that_shortens_the_interval_is_no_stall(drive, bot):
    clock = drive(bot, interval="5m")
    clock.advance(200)
    clock.reload(bot)
    for _ in range(30):
        assert not clock.poller.has_stalled(), clock.now
        clock.advance(5)


@pytest.mark.parametrize("jam", ["the scheduler", "the slots", "the count of requests"])
@pytest.mark.parametrize(("timeout", "seconds"), [("20s", 60), ("100s", 200)])
def test_a_jam_is_a_stall_after_a_minute_or_two_timeouts(drive, bot, jam, timeout, seconds):
    clock = drive(bot, interval="10s", timeout=timeout, rate_limit={"requests": 100})
    clock.advance(30)
    limiter = clock.poller.upstreams.limiter_of("acme")
    if jam == "the scheduler":
        clock.scheduler._scheduler.pause()
    elif jam == "the slots":
        limiter.reads += 32
    else:
        limiter.in_flight += 100
    clock.advance(seconds - 1)
    assert not clock.poller.has_stalled()
    clock.advance(12)
    assert clock.poller.has_stalled()


def test_an_exception_after_a_read_is_logged_once_and_stops_nothing(drive, bot, member, capsys):
    def report(state):
        if state.principal.name == "bot":
            raise ZeroDivisionError

    logs.configure("error", "json")
    drive.on_report = report
    clock = drive(bot, member)
    clock.advance(600)
    structlog.reset_defaults()
    assert len(clock.times(caller="bot")) >= 10
    assert set(clock.gaps(caller="member")[1:]) == {63}
    assert capsys.readouterr().err.count("ZeroDivisionError") == 1


def test_stalled_large_replies_leave_another_organization_a_slot(drive, gateway, crowd, org):
    stalled = Reply(padding=2 * MIB, body_after=FOREVER)
    gateway.reply_to = lambda request: stalled if request.org == "acme" else Reply(padding=MIB + 1)
    clock = drive(*crowd(org, 6), *crowd(Org("beta"), 1), timeout="8s", interval="1s")
    clock.advance(60)
    assert max(clock.gaps("tools/list", "beta0")) == 1


@pytest.mark.parametrize(("hung", "settings"), [(3, {"rate_limit": {"requests": 5, "per": "1s"}}), (24, {})])
def test_hung_principals_hold_up_neither_a_healthy_one_nor_its_retry(drive, gateway, crowd, org, bot, hung, settings):
    own = None
    gateway.reply_to = lambda request: own if request.caller == "bot" else HANG
    clock = drive(*crowd(org, hung), bot, timeout="10s", interval="1s", stale_after="3s", **settings)
    clock.advance(60)
    own = Reply(500)
    clock.advance(1)
    own = None
    clock.advance(30)
    assert max(clock.gaps(caller="bot")[-20:]) <= 2
    assert clock.source("bot").is_current(clock.now)


def test_a_reload_during_a_read_that_is_then_rejected_still_retries_it(drive, gateway, bot):
    gateway.fail(Reply(401, "invalid_api_key", headers_after=3))
    clock = drive(bot)
    clock.advance(2)
    gateway.recover()
    clock.reload(bot)
    clock.advance(3)
    assert clock.source("bot").is_current(clock.now)

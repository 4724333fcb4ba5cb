"""Limits that we were not told of: what an agent loses to our polls, and what we lose. `-rP` shows the figures."""

import random
import time

import pytest

from tests.marks import slowly
from tests.polling.gateway import Limit, Reply, throttled
from tests.series import facts_in

MINUTES_IN_A_DAY = 24 * 60


class SharedLimit:
    """A limit that a steady agent also uses. The agent's calls are made up whenever one of our requests arrives."""

    def __init__(self, requests, agent_calls, *, sliding):
        self._shared, self._without_us = Limit(requests, sliding=sliding), Limit(requests, sliding=sliding)
        self._chance, self._gap, self._next_call = random.Random(1), 60 / agent_calls, 0.0
        self._calls = self._refused = self._refused_without_us = 0

    def __call__(self, _request):
        self._let_the_agent_call()
        return self._shared()

    @property
    def lost_to_us(self):
        self._let_the_agent_call()
        return (self._refused - self._refused_without_us) / self._calls

    def _let_the_agent_call(self):
        while self._next_call <= time.monotonic():
            self._calls += 1
            self._refused += self._shared.answer_at(self._next_call) is not None
            self._refused_without_us += self._without_us.answer_at(self._next_call) is not None
            self._next_call += self._gap * self._chance.uniform(0.5, 1.5)


def share_current(clock):
    reads = [read for state in clock.store.principals.values() for _, read in state.sources()]
    return sum(bool(read.unexpired(clock.now)) for read in reads) / len(reads)


@pytest.fixture
def share_a_day(drive, gateway, crowd, org):
    """Return the share of its calls that the agent lost to us, and the share of our data that was current."""

    def share_a_day(principals, agent_calls, limit, window):
        gateway.reply_to = shared = SharedLimit(limit, agent_calls, sliding=window == "sliding")
        clock, current = drive(*crowd(org, principals)), 0
        for minute in range(1, MINUTES_IN_A_DAY + 1):
            clock.advance(60)
            current += share_current(clock) / MINUTES_IN_A_DAY
            if minute == 60:
                in_the_first_hour = shared.lost_to_us
        print(f"Lost {shared.lost_to_us:.2%}, and {in_the_first_hour:.1%} in the first hour. {current:.0%} current.")
        return shared.lost_to_us, current

    return share_a_day


@pytest.mark.parametrize("window", ["fixed", *slowly(("sliding",))])
@pytest.mark.parametrize(
    ("principals", "agent_calls", "limit"),
    [(1, 56, 60), *slowly((10, 30, 44), (10, 105, 120), (25, 120, 170))],
)
def test_an_agent_loses_under_1_percent_of_a_day_and_our_data_stays_current(
    share_a_day, principals, agent_calls, limit, window
):
    lost, current = share_a_day(principals, agent_calls, limit, window)
    assert lost < 0.01
    assert current > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("window", ["fixed", "sliding"])
@pytest.mark.parametrize(("principals", "agent_calls", "limit"), [(10, 590, 600), (60, 30, 60)])
def test_if_there_is_too_little_for_both_the_agent_comes_first(share_a_day, principals, agent_calls, limit, window):
    lost, _ = share_a_day(principals, agent_calls, limit, window)
    assert lost < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("window", ["fixed", "sliding"])
@pytest.mark.parametrize(("principals", "agent_calls", "limit"), [(1, 20, 22), (2, 8, 12), (3, 30, 34), (5, 55, 60)])
def test_an_agent_that_is_always_a_few_calls_from_the_limit_loses_under_4_percent(
    share_a_day, principals, agent_calls, limit, window
):
    lost, _ = share_a_day(principals, agent_calls, limit, window)
    assert lost < 0.04


@pytest.mark.parametrize("sliding", [True, *slowly((False,))])
@pytest.mark.parametrize(("limit", "agent_calls"), [(60, 6), *slowly((120, 30), (120, 90))])
def test_a_large_organization_learns_the_limit_within_six_minutes(
    drive, gateway, crowd, org, limit, agent_calls, sliding
):
    gateway.reply_to = shared = Limit(limit, sliding=sliding)
    clock, refused, chance = drive(*crowd(org, 200)), [], random.Random(1)
    for _ in range(60 * agent_calls):
        clock.advance(60 / agent_calls * chance.uniform(0.5, 1.5))
        refused.append(shared() is not None)
    settled = refused[6 * agent_calls :]
    assert sum(settled) / len(settled) < 0.01
    assert len(gateway.seen) > 0.4 * 60 * (limit - agent_calls)  # and we still use a fair part of what is left


@pytest.mark.parametrize(
    ("principals", "window", "minutes_apart"),
    [(10, "fixed", 10), *slowly((1, "fixed", 10), (40, "fixed", 5), (40, "sliding", 5), (40, "sliding", 10))],
)
def test_an_agent_whose_own_bursts_exhaust_the_limit_does_not_make_us_blind(
    drive, gateway, crowd, org, principals, window, minutes_apart
):
    gateway.reply_to = shared = Limit(300, sliding=window == "sliding")
    clock = drive(*crowd(org, principals))
    for _ in range(120 // minutes_apart):
        for _ in range(minutes_apart):
            clock.advance(65)
            assert share_current(clock) == 1
            assert not facts_in(clock.store, "slowed")
        for _ in range(400):
            shared()
    assert len(gateway.waits) >= 5


def throttle_a_poll(clock, gateway):
    gateway.fail(throttled(5))
    clock.advance(63)
    gateway.recover()


@pytest.mark.parametrize(
    ("principals", "pages", "settings", "intervals"),
    [
        (10, 1, {}, {"connectors": 120, "tools": 120}),
        (1, 5, {}, {"connectors": 120, "tools": 120}),
        (3, 1, {"stale_after": "1h"}, {"connectors": 120, "tools": 120}),
        (3, 1, {"stale_after": "4m"}, {"connectors": 96, "tools": 96}),
        (3, 1, {"stale_after": "2m"}, {}),
        (10, 3, {"tools_interval": "1h"}, {"connectors": 120}),
        (1, 10, {"tools_interval": "15m"}, {"connectors": 120}),
    ],
)
def test_throttles_that_recur_slow_us_for_two_hours_and_only_as_far_as_the_data_lasts(
    drive, gateway, crowd, entry, org, principals, pages, settings, intervals
):
    gateway.pages, probes = pages, [{"name": "p", "tool": "web__get0"}]
    clock = drive(*(entry(each, probes=probes) for each in crowd(org, principals)), **settings)
    for _ in range(3):
        clock.advance(600)
        assert clock.store.throttles == {}
        throttle_a_poll(clock, gateway)
    clock.advance(420)
    for _ in range(110):
        clock.advance(60)
        assert share_current(clock) == 1
        assert [each.intervals for each in clock.store.throttles.values()] == ([intervals] if intervals else [])
    assert clock.gaps(caller="acme0")[-1] == intervals.get("connectors", 60) + 3
    clock.advance(600)
    assert clock.store.throttles == {}
    assert clock.gaps(caller="acme0")[-1] == 63


def test_throttles_that_come_once_an_hour_slow_nothing(drive, gateway, bot):
    clock = drive(bot)
    for _ in range(5):
        clock.advance(3300)
        throttle_a_poll(clock, gateway)
        clock.advance(300)
        assert clock.store.throttles == {}


def test_reads_are_spread_for_six_hours_after_a_throttle_and_then_batched_again(drive, gateway, crowd, org):
    def moments_of_the_last_poll():
        return len({round(each.at) for each in gateway.seen[-10:]})

    clock = drive(*crowd(org, 5))
    clock.advance(100)
    throttle_a_poll(clock, gateway)
    clock.advance(6 * 3600 - 300)
    assert moments_of_the_last_poll() >= 8
    clock.advance(600)
    assert moments_of_the_last_poll() == 1
    assert max(clock.gaps(caller="acme0")[5:]) <= 1.5 * 63


def test_setting_rate_limit_ends_the_slowdown(drive, gateway, crowd, org):
    clock = drive(*(fleet := crowd(org, 3)))
    for _ in range(4):
        throttle_a_poll(clock, gateway)
        clock.advance(600)
    assert clock.store.throttles["acme"].intervals
    clock.reload(*fleet, rate_limit={"requests": 60})
    clock.advance(300)
    assert not clock.store.throttles["acme"].intervals
    assert clock.gaps(caller="acme0")[-2:] == [60, 60]


@pytest.mark.parametrize("agent_calls", [100, *slowly((62,), (70,))])
def test_a_key_with_a_limit_of_its_own_does_not_slow_the_others_even_after_a_throttle_of_all(
    drive, gateway, crowd, org, agent_calls
):
    own_limit = SharedLimit(60, agent_calls, sliding=False)
    clock = drive(*crowd(org, 10))
    clock.advance(100)
    throttle_a_poll(clock, gateway)
    gateway.reply_to = lambda request: own_limit(request) if request.caller == "acme0" else None
    clock.advance(600)
    for _ in range(240):
        clock.advance(60)
        assert clock.store.throttles == {}
    assert sum(at > 600 for _, at, _ in gateway.waits) >= 5
    assert set(clock.gaps(caller="acme9")[-200:]) == {63}


@pytest.mark.parametrize("principals", [1, *slowly((3,), (10,))])
def test_a_change_of_pace_is_no_stall(drive, gateway, crowd, org, principals):
    clock, throttled_at = drive(*crowd(org, principals), interval="10m"), (1000, 2800, 4600)
    gateway.reply_to = lambda each: throttled(5) if any(0 < each.at - at < 603 for at in throttled_at) else None
    while clock.now < 8 * 3600:
        clock.advance(20)
        assert not clock.poller.has_stalled(), clock.now
    assert gateway.waits
    assert len({round(each.at) for each in gateway.seen[-2 * principals :]}) == 1  # in one batch again


def test_a_short_outage_expires_nothing_while_the_interval_is_doubled(drive, gateway, crowd, org):
    clock = drive(*crowd(org, 3))
    for _ in range(4):
        throttle_a_poll(clock, gateway)
        clock.advance(600)
    for _ in range(7):
        gateway.fail(Reply(500))
        for step in range(60):
            clock.advance(10)
            if step == 12:
                gateway.recover()
            assert share_current(clock) == 1
    assert clock.store.throttles["acme"].intervals

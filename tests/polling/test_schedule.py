"""When reads and probes happen."""

import pytest
import structlog
from apscheduler.events import EVENT_JOB_SUBMITTED
from hypothesis import given
from hypothesis import strategies as st

from exporter.polling.schedule import next_slot
from exporter.simulator.world import Org
from tests.polling.gateway import Reply, throttled

REJECTED = Reply(401, "invalid_api_key")
PROBE = {"name": "p", "tool": "notion__get0"}


def test_everyone_is_read_at_start_and_then_in_batches_over_the_interval(drive, world, org):
    names = [f"p{i}" for i in range(20)]
    clock = drive(*(world.add_caller(org, name) for name in names))
    clock.advance(250)
    for name in names:
        assert clock.times(caller=name) == clock.times("tools/list", name)
        assert clock.times(caller=name)[0] == 0
        assert set(clock.gaps(caller=name)[1:]) == {63}
    assert {clock.times(caller=name)[1] for name in names} == {31, 63}


@pytest.mark.parametrize("interval", [10, 60, 300])
def test_reads_move_through_every_second_of_the_minute(drive, bot, interval):
    clock = drive(bot, interval=interval)
    clock.advance(100 * max(interval, 60))
    assert {second % 60 for second in clock.times()} == set(range(60))
    assert max(clock.gaps()) <= interval + 3


def test_with_a_rate_limit_the_interval_is_exact(drive, bot):
    clock = drive(bot)
    clock.advance(70)
    clock.reload(bot, rate_limit={"requests": 100})
    clock.advance(400)
    assert clock.gaps()[-4:] == [60] * 4


@given(st.floats(0, 1e7), st.floats(1, 1e5), st.floats(0, 1, exclude_max=True))
def test_the_next_slot_is_within_one_interval(now, interval, phase):
    assert now < next_slot(now, interval, 0, phase) <= now + interval + 0.01


def test_the_delay_doubles_up_to_a_third_of_stale_after(drive, gateway, bot):
    gateway.fail(Reply(503, "platform_db_unavailable"), method="index")
    clock = drive(bot, interval="10s", stale_after="5m")
    clock.advance(700)
    first, second, third, fourth, *rest = clock.gaps()
    assert (first <= 10, 15 <= second <= 20, 30 <= third <= 40, 60 <= fourth <= 80) == (True,) * 4
    assert all(75 <= gap <= 100 for gap in rest)
    assert len(set(rest)) > 1
    assert set(clock.gaps("tools/list")[1:]) == {10}
    gateway.recover()
    clock.advance(140)
    assert clock.gaps()[-2:] == [10, 10]


@pytest.mark.parametrize(("header", "wait"), [("200", 200), ("", 60), ("86400", 900), ("0", 10)])
def test_retry_after_is_waited_out_even_with_a_new_key(drive, gateway, world, org, entry, bot, header, wait):
    gateway.fail(throttled(header))
    clock = drive(bot, interval="10s")
    clock.advance(2)
    entry(world.add_caller(org, "bot", "agent"))
    clock.advance(1000)
    assert wait <= clock.gaps()[0] <= wait * 1.1 + 1


def test_a_rejected_key_is_tried_every_five_minutes(drive, world, bot):
    clock = drive(bot)
    world.revoke(bot)
    clock.advance(700)
    assert clock.times() == clock.times("tools/list") == [0, 300, 600]


@pytest.mark.parametrize("fault", [REJECTED, Reply(500)])
def test_a_key_swapped_by_symlink_is_used_at_the_next_poll_even_during_a_backoff(
    drive, gateway, world, org, bot, tmp_path, fault
):
    for version, caller in [("..1", bot), ("..2", world.add_caller(org, "renewed", "agent"))]:
        (tmp_path / version).mkdir()
        (tmp_path / version / "key").write_text(caller.key)
    (tmp_path / "..data").symlink_to("..1")
    (tmp_path / "key").symlink_to("..data/key")
    gateway.fail(fault, caller="bot")
    clock = drive({"name": "bot", "api_key_file": "key"}, interval="10s", stale_after="1h")
    clock.advance(100)
    (tmp_path / "..new").symlink_to("..2")
    (tmp_path / "..new").replace(tmp_path / "..data")
    clock.advance(11)
    assert len(clock.times(caller="renewed")) >= 1
    assert clock.store.principals["bot"].index.failure is None


def test_tools_interval_spares_the_list_until_the_index_has_news(drive, org, bot):
    clock = drive(bot, interval="10s", tools_interval="10m")
    clock.advance(1300)
    assert set(clock.gaps("tools/list")[1:]) == {600}
    before = len(clock.times("tools/list"))
    org.connect("slack", "new")
    clock.advance(12)
    assert len(clock.times("tools/list")) == before + 1
    assert "slack" in clock.store.principals["bot"].tools.last_good.toolsets


def test_a_rejected_key_shows_on_both_sources_despite_tools_interval(drive, world, bot):
    clock = drive(bot, interval="10s", tools_interval="1d")
    clock.advance(5)
    world.revoke(bot)
    clock.advance(12)
    assert [read.failure.reason for _, read in clock.store.principals["bot"].sources()] == ["credential_rejected"] * 2


def test_a_change_in_the_index_costs_no_request_without_tools_interval(drive, docs, bot):
    clock = drive(bot)
    clock.advance(70)
    docs.status = "needs_reauth"
    clock.advance(130)
    assert clock.times() == clock.times("tools/list")


def test_a_probe_waits_two_polls_and_runs_every_15_minutes_whatever_its_outcome(drive, gateway, entry, bot):
    gateway.fail(Reply(is_reset=True), method="tools/call")
    clock = drive(entry(bot, probes=[PROBE]))
    clock.advance(2000)
    assert clock.times("tools/call") == [120, 1020, 1920]
    result = clock.store.principals["bot"].probes["p"]
    assert result.code == "network"
    assert result.consecutive_failures == 3


def test_a_probe_waits_while_its_principal_is_rate_limited(drive, gateway, entry, bot):
    clock = drive(entry(bot, probes=[{**PROBE, "interval": "100s"}]), interval="10s")
    clock.advance(25)
    gateway.fail(throttled(300))
    clock.advance(12)
    gateway.recover()
    clock.advance(350)
    assert 300 < clock.gaps("tools/call")[0] < 370
    assert "probe failed" not in [each.event.change for each in clock.store.history.entries]


def test_a_reload_repeats_no_probe_whose_call_is_unchanged(drive, entry, bot):
    probe = {**PROBE, "interval": "1h"}
    clock = drive(entry(bot, probes=[probe]), interval="10s")
    clock.advance(30)
    for change, settings in ({"interval": "300s"}, {}), ({"name": "q"}, {}), ({}, {"index_fields": {"alias": "a"}}):
        probe |= change
        clock.reload(entry(bot, probes=[probe]), interval="10s", **settings)
        clock.advance(40)
        assert list(clock.store.principals["bot"].probes) == [probe["name"]]
    clock.advance(200)
    clock.reload(entry(bot, probes=[{**probe, "arguments": {"q": 1}}]), interval="10s")
    clock.advance(30)
    assert clock.times("tools/call") == [20, 320, 370]


def test_a_blip_of_401s_costs_one_poll_and_a_revoked_key_is_soon_spared(drive, gateway, world, bot):
    clock = drive(bot, interval="10s")
    clock.advance(25)
    gateway.fail(REJECTED)
    clock.advance(20)
    gateway.recover()
    clock.advance(11)
    assert clock.store.principals["bot"].index.is_current(clock.now)
    world.revoke(bot)
    clock.advance(700)
    assert clock.gaps()[-3:] == [10, 300, 300]


def test_a_reload_tries_a_suspended_key_at_once(drive, bot):
    bot.suspended = True
    clock = drive(bot)
    clock.advance(100)
    bot.suspended = False
    clock.reload(bot)
    clock.advance(1)
    assert clock.times() == clock.times("tools/list") == [0, 100]
    assert clock.source("bot").failure is None


def test_a_large_orgs_first_round_is_spread_and_a_small_ones_is_not(drive, gateway, crowd, org):
    clock = drive(*crowd(org, 140), *crowd(Org("beta"), 20))
    clock.advance(61)
    assert {clock.times(caller=f"beta{number}")[0] for number in range(20)} == {0}
    assert sum(each.at < 1 for each in gateway.seen if each.org == "acme") < 70
    assert clock.store.first_reads_pending == 0


def test_the_first_round_of_many_small_orgs_is_spread_too(drive, gateway, crowd):
    clock = drive(*(caller for number in range(150) for caller in crowd(Org(f"org{number}-"), 2)))
    clock.advance(61)
    assert sum(each.at < 1 for each in gateway.seen) < 250
    assert clock.store.first_reads_pending == 0


def test_polling_sleeps_until_something_is_due(drive, bot):
    clock, wakes = drive(bot), []
    clock.scheduler._scheduler.add_listener(wakes.append, EVENT_JOB_SUBMITTED)
    clock.advance(3600)
    assert 114 <= len(wakes) <= 118  # two sources in each of 57 polls


def test_a_wake_that_comes_late_still_polls(drive, bot):
    clock = drive(bot)
    clock.advance(1)
    clock.clock.now += 200  # the loop was busy
    clock.advance(1)
    assert clock.times() == [0, 201]


@pytest.mark.parametrize("jump", [3600, -3600, 30 * 86400, -30 * 86400])
def test_a_jump_of_the_wall_clock_stops_hurries_and_expires_nothing(drive, bot, jump):
    clock, runs = drive(bot, interval="10s"), []

    async def rescan():
        runs.append(round(clock.now))

    clock.scheduler.every("rescan", 10, rescan, 10)
    clock.advance(25)
    clock.clock.wall_offset += jump
    assert clock.source("bot").is_current(clock.now)
    with structlog.testing.capture_logs() as lines:
        clock.advance(30)
    assert set(clock.gaps()[1:]) == {10}
    assert runs == [10, 20, 30, 40, 50]
    assert [line["seconds"] for line in lines if line["event"] == "the wall clock jumped"] == [jump]

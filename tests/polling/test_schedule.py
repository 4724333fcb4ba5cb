"""When reads and probes happen."""

import asyncio
import time

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from exporter.config.loading import load_config
from exporter.daemon import Daemon
from exporter.polling.schedule import next_slot
from exporter.simulator import faults


def test_everyone_is_read_at_start_and_then_at_their_own_phase(drive, world, org):
    names = [f"p{i}" for i in range(20)]
    clock = drive(*(world.add_caller(org, name) for name in names))
    clock.advance(250)
    for name in names:
        assert clock.times(caller=name) == clock.times("tools/list", name)
        assert clock.times(caller=name)[0] == 0
        assert set(clock.gaps(caller=name)[1:]) == {60}
    assert len({clock.times(caller=name)[1] for name in names}) >= 14


@given(st.floats(0, 1e7), st.floats(1, 1e5), st.floats(0, 1, exclude_max=True))
def test_the_next_slot_is_within_one_interval(now, interval, phase):
    assert now < next_slot(now, interval, 0, phase) <= now + interval + 0.01


def test_the_delay_doubles_up_to_a_third_of_stale_after(drive, upstream, bot):
    upstream.fail(faults.refuse(503, "platform_db_unavailable"), source="connectors")
    clock = drive(bot, interval="10s", stale_after="5m")
    clock.advance(700)
    first, second, third, fourth, *rest = clock.gaps()
    assert (first <= 10, 15 <= second <= 20, 30 <= third <= 40, 60 <= fourth <= 80) == (True,) * 4
    assert all(75 <= gap <= 100 for gap in rest)
    assert len(set(rest)) > 1
    assert set(clock.gaps("tools/list")[1:]) == {10}
    upstream.faults.clear()
    clock.advance(140)
    assert clock.gaps()[-2:] == [10, 10]


@pytest.mark.parametrize(("header", "wait"), [("200", 200), ("", 60), ("86400", 900), ("0", 10)])
def test_retry_after_is_waited_out_even_with_a_new_key(drive, upstream, world, org, entry, bot, header, wait):
    upstream.fail(faults.refuse(429, "rate_limit_exceeded", {"Retry-After": header}))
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


@pytest.mark.parametrize("fault", [faults.refuse(401, "invalid_api_key"), faults.reply("", 500)])
def test_a_key_swapped_by_symlink_is_used_at_the_next_poll_even_during_a_backoff(
    drive, upstream, world, org, bot, tmp_path, fault
):
    for version, caller in [("..1", bot), ("..2", world.add_caller(org, "renewed", "agent"))]:
        (tmp_path / version).mkdir()
        (tmp_path / version / "key").write_text(caller.key)
    (tmp_path / "..data").symlink_to("..1")
    (tmp_path / "key").symlink_to("..data/key")
    upstream.fail(fault, caller="bot")
    clock = drive({"name": "bot", "api_key_file": "key"}, interval="10s", stale_after="1h")
    clock.advance(100)
    (tmp_path / "..new").symlink_to("..2")
    (tmp_path / "..new").replace(tmp_path / "..data")
    clock.advance(11)
    assert len(clock.times(caller="renewed")) >= 1
    assert clock.ledger.principals["bot"].index.failure is None


def test_tools_interval_spares_the_list_until_the_index_has_news(drive, org, bot):
    clock = drive(bot, interval="10s", tools_interval="10m")
    clock.advance(1300)
    assert set(clock.gaps("tools/list")[1:]) == {600}
    before = len(clock.times("tools/list"))
    org.connect("slack", "new")
    clock.advance(12)
    assert len(clock.times("tools/list")) == before + 1
    assert "slack" in clock.ledger.principals["bot"].tools.last_good.toolsets


def test_a_rejected_key_shows_on_both_sources_despite_tools_interval(drive, world, bot):
    clock = drive(bot, interval="10s", tools_interval="1d")
    clock.advance(5)
    world.revoke(bot)
    clock.advance(12)
    assert [read.failure.reason for _, read in clock.ledger.principals["bot"].sources()] == ["credential_rejected"] * 2


def test_a_change_in_the_index_costs_no_request_without_tools_interval(drive, docs, bot):
    clock = drive(bot)
    clock.advance(70)
    docs.status = "needs_reauth"
    clock.advance(130)
    assert clock.times() == clock.times("tools/list")


def test_a_probe_waits_two_polls_and_runs_every_15_minutes_whatever_its_outcome(drive, upstream, entry, bot):
    upstream.fault_for = lambda seen: faults.reset if seen.rpc.get("method") == "tools/call" else None
    clock = drive(entry(bot, probes=[{"name": "p", "tool": "notion__search"}]))
    clock.advance(2000)
    assert clock.times("tools/call") == [120, 1020, 1920]
    result = clock.ledger.principals["bot"].probes["p"]
    assert (result.code, result.consecutive_failures) == ("network", 3)


def test_a_probe_waits_while_its_principal_is_rate_limited(drive, upstream, entry, bot):
    clock = drive(entry(bot, probes=[{"name": "p", "tool": "notion__search", "interval": "100s"}]), interval="10s")
    clock.advance(25)
    upstream.fail(faults.refuse(429, "rate_limit_exceeded", {"Retry-After": "300"}))
    clock.advance(12)
    upstream.faults.clear()
    clock.advance(350)
    assert 300 < clock.gaps("tools/call")[0] < 370


def test_a_reload_repeats_no_probe_whose_call_is_unchanged(drive, configure, entry, bot):
    probe = {"name": "p", "tool": "notion__search", "interval": "1h"}
    clock = drive(entry(bot, probes=[probe]), interval="10s")
    clock.advance(30)
    for change, settings in ({"interval": "300s"}, {}), ({"name": "q"}, {}), ({}, {"index_fields": {"alias": "a"}}):
        probe |= change
        clock.reload(configure(entry(bot, probes=[probe]), interval="10s", **settings))
        clock.advance(40)
        assert list(clock.ledger.principals["bot"].probes) == [probe["name"]]
    clock.advance(200)
    clock.reload(configure(entry(bot, probes=[{**probe, "arguments": {"q": 1}}]), interval="10s"))
    clock.advance(30)
    assert clock.times("tools/call") == [20, 320, 370]


def test_a_blip_of_401s_costs_one_poll_and_a_revoked_key_is_soon_spared(drive, upstream, world, bot):
    clock = drive(bot, interval="10s")
    clock.advance(25)
    upstream.fail(faults.refuse(401, "invalid_api_key"))
    clock.advance(20)
    upstream.faults.clear()
    clock.advance(11)
    assert clock.ledger.principals["bot"].index.is_current(clock.now)
    world.revoke(bot)
    clock.advance(700)
    assert clock.gaps()[-3:] == [10, 300, 300]


def run_daemon(path, scenario):
    async def main():
        daemon = Daemon(lambda will_read: load_config(path, will_read))
        await daemon.start()

        async def more_polls():
            goal = daemon.ledger.polls["connectors"] + 2
            async with asyncio.timeout(30):
                while daemon.ledger.polls["connectors"] < goal:  # noqa: ASYNC110 - the ledger has no event
                    await asyncio.sleep(0.05)

        try:
            await more_polls()
            await scenario(daemon, more_polls)
        finally:
            await daemon.close()

    asyncio.run(main())


def test_a_tick_that_comes_late_still_runs(configure, bot):
    async def scenario(daemon, _more_polls):
        ran = asyncio.Event()

        async def late():
            ran.set()

        daemon._timers.every("late", 2, late)
        time.sleep(3.3)  # noqa: ASYNC251 - the busy loop
        for _ in range(10):
            await asyncio.sleep(0)
        assert ran.is_set()

    run_daemon(configure(bot), scenario)


@pytest.mark.parametrize("jump", [3600, -3600])
def test_a_jump_of_the_wall_clock_stops_and_expires_nothing(configure, bot, jump):
    async def scenario(daemon, more_polls):
        with time_machine.travel(time.time() + jump):
            assert daemon.ledger.principals["bot"].view(time.monotonic()).index
            await more_polls()

    run_daemon(configure(bot, stale_after="1m"), scenario)

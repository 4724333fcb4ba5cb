"""What a Retry-After binds, and how token endpoints are spared."""

import pytest

from exporter.simulator.world import Caller
from tests.marks import slowly
from tests.polling.gateway import Reply, throttled

WAITS = pytest.mark.parametrize("refusal", [throttled(600), Reply(503, retry_after=600)], ids=["429", "503"])


def sent_between(gateway, start, end):
    return [each for each in gateway.seen if start < each.at < end]


def first_wait(gateway):
    return gateway.waits[0][1]


@pytest.mark.parametrize("refusal", [throttled(60, headers_after=5), Reply(503, retry_after=60, headers_after=5)])
def test_reads_that_are_queued_are_not_sent_during_the_pause(drive, gateway, crowd, org, refusal):
    gateway.fail(Reply(headers_after=5))
    clock = drive(*crowd(org, 200), interval="10s")
    clock.advance(32)
    gateway.fail(refusal)
    clock.advance(100)
    assert sent_between(gateway, first_wait(gateway), first_wait(gateway) + 59.9) == []
    assert sent_between(gateway, first_wait(gateway) + 59.9, clock.now)


@WAITS
@pytest.mark.parametrize("method", ["index", "tools/list", "tools/call"])
def test_one_refusal_binds_both_sources_and_the_probes_of_its_key_alone(
    drive, gateway, entry, bot, member, refusal, method
):
    clock = drive(entry(bot, probes=[{"name": "p", "tool": "web__get0", "interval": "30s"}]), member, interval="10s")
    clock.advance(31)
    gateway.fail(refusal, caller="bot", method=method)
    clock.advance(30)
    gateway.recover()
    clock.advance(700)
    during = sent_between(gateway, first_wait(gateway), first_wait(gateway) + 600)
    assert {each.caller for each in during} == {"member"}
    assert len(clock.times(caller="member")) >= clock.now // 10.5
    assert max(clock.gaps(caller="member")) <= 15  # after a 429 the requests are spread, which moves each a little
    assert clock.source("bot").is_current(clock.now)
    assert clock.source("bot", "tools").is_current(clock.now)


def test_the_source_that_is_held_back_fails_for_the_same_reason_and_does_not_just_expire(drive, gateway, bot):
    clock = drive(bot)
    clock.advance(1)
    gateway.fail(throttled(600), method="index")
    clock.advance(200)
    assert clock.source("bot", "tools").failure == clock.source("bot").failure
    assert clock.source("bot", "tools").failure.reason == "rate_limited"


def test_a_source_that_is_always_refused_does_not_starve_the_other(drive, gateway, bot):
    gateway.fail(throttled(120), method="index")
    clock = drive(bot)
    clock.advance(1800)
    assert len(clock.times("tools/list")) >= 10
    assert max(clock.gaps("tools/list")) < 300  # so the list never expires


@WAITS
def test_a_whole_organization_waits_as_long_as_it_was_told(drive, gateway, crowd, org, refusal):
    clock = drive(*crowd(org, 20))
    clock.advance(61)
    gateway.fail(refusal)
    clock.advance(900)
    third_key = [at for request, at, _ in gateway.waits if request.method == "index"][2]
    assert sent_between(gateway, third_key, third_key + 599) == []


def test_one_keys_long_wait_is_not_laid_on_the_organization(drive, gateway, crowd, org):
    clock = drive(*crowd(org, 3))
    gateway.reply_to = lambda request: throttled(900 if request.caller == "acme0" else 5)
    clock.advance(1)
    gateway.recover()
    clock.advance(240)
    assert clock.source("acme1").failure is None


@pytest.mark.parametrize("keys", [1, 5])
@pytest.mark.parametrize(
    ("change", "settings"),
    [({}, {"index_fields": {"alias": "name"}}), ({"toolset_separator": "."}, {}), ({"org": "moved"}, {})],
)
def test_a_pause_outlives_a_reload(drive, gateway, crowd, entry, org, keys, change, settings):
    gateway.fail(throttled(600))
    clock = drive(*(fleet := crowd(org, keys)))
    clock.advance(30)
    clock.reload(*(entry(each, **change) for each in fleet), **settings)
    clock.advance(700)
    assert sent_between(gateway, 1, 600) == []
    assert sent_between(gateway, 599, clock.now)


@pytest.fixture
def client(world, org, gateway, tmp_path):
    gateway.token = "token"
    world.callers["token"] = Caller("client", "session", org, "token")
    (tmp_path / "secret").write_text("first")
    oauth2 = {"token_url": f"{gateway.url}/token", "client_id": "sre", "client_secret_file": "secret"}
    return lambda name="p", **more: {"name": name, "oauth2": {**oauth2, **more}}


@WAITS
def test_a_token_endpoints_pause_outlives_a_new_secret_and_new_scopes(drive, gateway, client, tmp_path, refusal):
    gateway.fail(refusal, method="token")
    clock = drive(client(), interval="10s")
    clock.advance(30)
    gateway.recover()
    (tmp_path / "secret").write_text("second")
    clock.reload(client(scopes=["more"]), interval="10s")
    clock.advance(650)
    assert clock.times("token")[0] == 0
    assert 600 <= clock.times("token")[1] <= 611
    assert clock.source("p").failure is None


def test_a_wrong_client_secret_is_tried_every_five_minutes_and_a_new_one_at_the_next_poll(
    drive, gateway, client, tmp_path
):
    gateway.fail(Reply(401, "invalid_client"), method="token")
    clock = drive(*(client(f"p{number}") for number in range(10)), interval="10s")
    clock.advance(700)
    assert sorted(set(clock.times("token"))) == pytest.approx([0, 300, 600], abs=10)
    assert len(clock.times("token")) == 6  # each time in the header, and then in the form
    gateway.recover()
    (tmp_path / "secret").write_text("second")
    clock.advance(11)
    assert [clock.source(name).failure for name in clock.store.principals] == [None] * 10


def test_a_token_is_fresh_when_a_read_that_has_waited_long_begins(drive, gateway, client):
    clock = drive(*(client(f"p{number}") for number in range(40)), rate_limit={"requests": 6}, concurrency=4)
    clock.advance(7200)
    for read in gateway.requests(caller="client"):
        assert any(0 <= read.at - token.at < 600 for token in gateway.requests("token"))


@pytest.mark.parametrize(("status", "most"), [(401, 15), *slowly((500, 15), (302, 15), (503, 0))])
def test_a_server_that_is_down_causes_no_storm_of_token_requests(drive, gateway, client, status, most):
    gateway.token_lifetime = 86_400
    clock = drive(*(client(f"p{number}") for number in range(5)), interval="10s")
    clock.advance(1)
    gateway.reply_to = lambda request: None if request.method == "token" else Reply(status)
    clock.advance(3600)
    assert len(clock.times("token")[1:]) <= most


def test_another_gateways_outage_pauses_nobody_on_this_one(drive, gateway, crowd, entry, org, bot):
    gateway.reply_to = lambda request: None if request.caller == "bot" else Reply(503, retry_after=600)
    clock = drive(*(entry(each, base_url="http://127.0.0.1:2") for each in crowd(org, 3)), bot, interval="10s")
    clock.advance(100)
    assert clock.source("bot").is_current(clock.now)


@pytest.mark.parametrize("reply", [Reply(500), throttled(90), Reply(401, "invalid_api_key")], ids=["500", "429", "401"])
def test_a_slow_list_that_failed_is_read_again_when_its_backoff_ends(drive, gateway, crowd, org, reply):
    clock = drive(*crowd(org, 4), tools_interval="30m")
    clock.advance(1790)
    gateway.fail(reply, caller="acme0")
    clock.advance(90)
    gateway.recover()
    clock.advance(400)
    assert clock.source("acme0", "tools").is_current(clock.now)

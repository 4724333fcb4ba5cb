"""Connections that are kept, and replies that are not fetched or decoded again."""

import asyncio
import json

import pytest
from aiohttp import web

from exporter.simulator import faults
from exporter.upstream.index import reading


def test_a_stream_that_ends_just_after_its_answer_keeps_its_connection(read, upstream, bot):
    ports = set()

    async def lingering(request, honest):
        ports.add(request.transport.get_extra_info("peername"))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"data: " + honest.body + b"\n\n")
        await asyncio.sleep(0.02)
        return response

    async def thrice(reader):
        return [(await reader.tools()).total for _ in range(3)]

    upstream.fail(lingering)
    assert (read(bot, thrice), len(ports)) == ([22] * 3, 1)


def test_a_connection_that_was_silently_dropped_is_no_timeout(serve, entry, upstream, bot):
    used = set()

    async def forgetful(request, honest):
        if (port := request.transport.get_extra_info("peername")) in used:
            await asyncio.sleep(3600)
        used.add(port)
        return honest

    upstream.fail(forgetful)
    exporter = serve(entry(bot, sources=["connectors"]), interval="2s", timeout="2s")
    scrape = exporter.scrape_until(lambda scrape: scrape.value("exporter_polls_total", source="connectors") >= 4)
    # The second poll may come at once, at the principal's own phase, and its connection is then not yet suspect.
    assert scrape.value("exporter_poll_failures_total", source="connectors", reason="timeout") <= 1
    assert len(upstream.seen) >= 5


def test_an_etag_is_used_and_is_dropped_with_the_key(serve, entry, upstream, world, org, docs, bot):
    async def tagged(request, honest):
        etag = f'"{docs.status}"'
        if request.headers.get("If-None-Match") == etag:
            return web.Response(status=304)
        honest.headers["ETag"] = etag
        return honest

    upstream.fail(tagged, source="connectors")
    exporter = serve(bot, stale_after="2s")
    scrape = exporter.scrape_until(lambda scrape: scrape.value("exporter_polls_total", source="connectors") >= 4)
    assert scrape.value("account_needs_reauth") == 0
    sent = [seen.headers.get("if-none-match") for seen in upstream.requests(source="connectors")]
    assert sent[:4] == [None, *['"connected"'] * 3]
    docs.status = "needs_reauth"
    exporter.scrape_until(lambda scrape: scrape.value("account_needs_reauth") == 1)
    org.connect("figma", "own", "bot")
    entry(world.add_caller(org, "bot", "member"))
    exporter.scrape_until(lambda scrape: scrape.find("account_info", account="own"))


def test_a_304_that_was_not_asked_for_is_a_failure(read, upstream, bot):
    upstream.fail(faults.reply("", 304))
    assert read(bot, lambda reader: reader.index()).reason == "bad_response"


def test_an_index_is_decoded_only_if_a_page_has_changed(read, upstream, bot, monkeypatch):
    statuses, decodings, decode = ["ok", "ok"], [], reading.decode_any
    monkeypatch.setattr(reading, "decode_any", lambda *arguments: decodings.append(1) or decode(*arguments))

    async def paged(request, _honest):
        number = int(request.query.get("cursor", 0))
        connector = {"id": f"c{number}", "accounts": [{"alias": "a", "status": statuses[number]}]}
        return web.Response(text=json.dumps({"connectors": [connector], "next_cursor": None if number else "1"}))

    async def thrice(reader):
        first = await reader.index()
        assert (await reader.index() is first, len(decodings)) == (True, 2)
        statuses[1] = "needs_reauth"
        return [account.status for account in (await reader.index()).accounts]

    upstream.fail(paged)
    assert read(bot, thrice) == ["ok", "needs_reauth"]


@pytest.mark.timeout(20)
def test_one_empty_body_after_another_ends(read, upstream, bot):
    upstream.fail(faults.reply("", 204))
    assert [read(bot, lambda reader: reader.index()).reason for _ in range(2)] == ["bad_response"] * 2

"""CoreSpeed and a token endpoint as an httpx transport, cheap enough to answer a day of requests in seconds."""

import asyncio
import json
import time
from collections import deque
from dataclasses import dataclass

import aiohttp
import httpx

FOREVER = 10**9


@dataclass(frozen=True)
class Request:
    at: float
    caller: str | None
    org: str | None
    method: str  # index, tools/list, tools/call or token
    page: int


@dataclass(frozen=True)
class Reply:
    """How to answer. The default is the truth, at once."""

    status: int = 200
    code: str | None = None
    retry_after: object = None
    headers_after: float = 0
    body_after: float = 0
    padding: int = 0  # bytes that come before the wait for the body
    is_reset: bool = False


HANG = Reply(headers_after=FOREVER)


def throttled(retry_after=60, **more):
    return Reply(429, "rate_limit_exceeded", retry_after, **more)


class Limit:
    """So many requests in each window, which slides or starts afresh. A refused request does not count."""

    def __init__(self, requests, window=60, *, sliding=True):
        self._requests, self._window, self._sliding, self._accepted = requests, window, sliding, deque()

    def __call__(self, _request=None):
        return self.answer_at(time.monotonic())

    def answer_at(self, now):
        start = now - self._window if self._sliding else now // self._window * self._window
        while self._accepted and self._accepted[0] < start:
            self._accepted.popleft()
        if len(self._accepted) < self._requests:
            self._accepted.append(now)
            return None
        return throttled(f"{(self._accepted[0] if self._sliding else start) + self._window - now:.3f}")


class _Body(httpx.AsyncByteStream):
    def __init__(self, gateway, reply, content):
        self._gateway, self._reply, self._content = gateway, reply, content

    async def __aiter__(self):
        if self._reply.padding:
            yield b" " * self._reply.padding
        if self._reply.body_after:
            await asyncio.sleep(self._reply.body_after)
        yield self._content

    async def aclose(self):
        self._gateway.open -= 1


class Gateway(httpx.AsyncBaseTransport):
    url = "http://127.0.0.1:1"

    def __init__(self, world):
        self.world, self.pages, self.seen = world, 1, []
        self.reply_to = lambda _request: None
        self.token, self.token_lifetime = None, 600
        self.waits = []  # each Retry-After that was given: the request, and when it was answered
        self.open = self.most_open = 0

    def fail(self, reply, *, caller=None, method=None):
        self.reply_to = lambda each: reply if caller in {None, each.caller} and method in {None, each.method} else None

    def recover(self):
        self.reply_to = lambda _request: None

    def requests(self, method=None, caller=None):
        """Return the requests that were seen, without those for later pages."""
        return [
            each
            for each in self.seen
            if method in {None, each.method} and caller in {None, each.caller} and not each.page
        ]

    async def handle_async_request(self, sent):
        caller = self.world.callers.get(sent.headers.get("authorization", "").removeprefix("Bearer "))
        rpc = json.loads(sent.content) if sent.url.path == "/mcp" else {}
        method = rpc.get("method") or {"/connectors": "index", "/token": "token"}[sent.url.path]
        page = int(rpc.get("params", {}).get("cursor", 0))
        request = Request(time.monotonic(), caller and caller.name, caller and caller.org.name, method, page)
        self.seen.append(request)
        reply = self.reply_to(request) or Reply()
        if reply.status == 200 and method != "token" and (caller is None or caller.suspended):
            reply = Reply(403, "agent_suspended") if caller else Reply(401, "invalid_api_key")
        content = {"error": {"code": reply.code}} if reply.status != 200 else self._truth(caller, method, rpc, page)
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            await asyncio.sleep(reply.headers_after)
            if reply.is_reset:
                raise aiohttp.ServerDisconnectedError
        except BaseException:
            self.open -= 1
            raise
        headers = {}
        if reply.retry_after is not None:
            headers["Retry-After"] = str(reply.retry_after)
            self.waits.append((request, time.monotonic(), reply.retry_after))
        return httpx.Response(reply.status, headers=headers, stream=_Body(self, reply, json.dumps(content).encode()))

    def _truth(self, caller, method, rpc, page):
        if method == "token":
            return {"access_token": self.token, "expires_in": self.token_lifetime}
        if method == "index":
            return self.world.index_of(caller)
        if method == "tools/call":
            return {"id": rpc["id"], "result": {"content": []}}
        toolsets = sorted({"web", *(account.connector for account in caller.org.accounts)})
        tools = [{"name": f"{each}__get{page}", "annotations": {"readOnlyHint": True}} for each in toolsets]
        return {
            "id": rpc["id"],
            "result": {"tools": tools, "nextCursor": str(page + 1) if page + 1 < self.pages else None},
        }

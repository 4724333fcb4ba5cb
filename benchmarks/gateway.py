"""The benchmark's upstream, in its own process: large replies, prepared once so that it keeps up.

Usage: python -m benchmarks.gateway PORT TOOLS
"""

import asyncio
import json
import sys
import time
from collections import defaultdict
from collections.abc import Collection

import uvloop
from aiohttp import web

LATENCY = 0.05
CONNECTORS = 100
ACCOUNTS = 20


def tool(number: int, prose: int = 7) -> dict[str, object]:
    """Make a tool of about 1.5 kB, in the proportions of a real one: prose, and a schema of many small values."""
    field = {"type": "string", "description": 'Narrows the results, for example to "open" items.', "maxLength": 200}
    return {
        "name": f"app-{number % ACCOUNTS}__operation_{number}",
        "description": "Searches the workspace and returns the matching items, newest first.\n" * prose,
        "inputSchema": {"type": "object", "properties": {f"field_{i}": field for i in range(8)}, "required": []},
        "annotations": {"readOnlyHint": True},
    }


def tools_reply(count: int, version: int) -> tuple[bytes, bytes]:
    """Cut where the caller goes, in the last tool's name, so that each has a list of its own."""
    prose = 7 if count < 10_000 else 29  # so that 30 MB stay within limits.json_values
    tools = [tool(i, prose) for i in range(version, count + version)]
    tools[-1]["name"] = f"{tools[-1]['name']}_WHO"
    head, _, tail = _compact({"jsonrpc": "2.0", "id": 1, "result": {"tools": tools}}).partition(b"WHO")
    return head, tail


def index_reply(broken: Collection[int]) -> bytes:
    """Make an index. A quarter of its accounts are private, with an alias in which WHO becomes the caller."""

    def account(number: int) -> dict[str, object]:
        private = number % 4 == 3
        return {
            "alias": f"{'WHO' if private else 'team'}-workspace-{number}",
            "status": "needs_reauth" if number in broken else "connected",
            "member_scope": private,
            "auth": {"type": "oauth"},
            "key_verified": None,
            "can_remove": True,
        }

    connectors = [
        {"id": f"app-{i}", "name": f"App {i}", "accounts": [account(i)] if i < ACCOUNTS else []}
        for i in range(CONNECTORS)
    ]
    return _compact({"connectors": connectors})


def _compact(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


class Gateway:
    def __init__(self, tools: int) -> None:
        self._versions = [(index_reply([version]), tools_reply(tools, version)) for version in (0, 1)]
        self._changes = False
        self._arrivals: defaultdict[str, list[float]] = defaultdict(list)

    async def read(self, request: web.Request) -> web.StreamResponse:
        caller = request.headers["Authorization"].rpartition("-")[2]
        arrivals = self._arrivals[f"{caller} {request.path}"]
        arrivals.append(time.monotonic())
        await request.read()
        await asyncio.sleep(LATENCY)
        index, tools = self._versions[len(arrivals) % 2 if self._changes else 0]
        parts = (
            [tools[0], caller.encode(), tools[1]]
            if request.path == "/mcp"
            else [index.replace(b"WHO", caller.encode())]
        )
        if len(parts[0]) < 2**23:
            return web.Response(body=b"".join(parts), content_type="application/json")
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        for part in parts:  # in pieces, so that this process does not hold a copy for each caller
            for start in range(0, len(part), 2**20):
                await response.write(part[start : start + 2**20])
        return response

    async def change(self, request: web.Request) -> web.Response:
        """After a POST and until a DELETE, each reply fixes one account and breaks another, or replaces a tool."""
        self._changes = request.method == "POST"
        return web.Response()

    async def break_all(self, _request: web.Request) -> web.Response:
        self._versions = [(index_reply(range(ACCOUNTS)), tools) for _, tools in self._versions]
        return web.Response()

    async def arrivals(self, _request: web.Request) -> web.Response:
        return web.json_response(self._arrivals)


if __name__ == "__main__":
    gateway, app = Gateway(int(sys.argv[2])), web.Application()
    app.add_routes([web.get("/connectors", gateway.read), web.post("/mcp", gateway.read)])
    app.add_routes([web.route("*", "/change", gateway.change), web.get("/arrivals", gateway.arrivals)])
    app.add_routes([web.post("/break-all", gateway.break_all)])
    web.run_app(
        app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, backlog=1024, loop=uvloop.new_event_loop()
    )

"""A server on the official MCP SDK, of either major version: 25 tools in pages of 10.

Usage: sdk_server.py PORT [stateless] [json] [only-2026]. It prints a JSON line for each request.
"""

import contextlib
import json
import sys
from importlib.metadata import version

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server

port, *modes = sys.argv[1:]
NAMES = [*(f"alpha__op{i}" for i in range(12)), *(f"org__wiki__op{i}" for i in range(8)), *"abcde"]


def page(cursor):
    start = int(cursor or 0)
    tools = [
        {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        for name in NAMES[start : start + 10]
    ]
    more = {"nextCursor": str(start + 10)} if start + 10 < len(NAMES) else {}
    return types.ListToolsResult.model_validate({"tools": tools, **more})


def first_major():
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
    from starlette.applications import Starlette
    from starlette.routing import Route

    server = Server("test")

    @server.list_tools()
    async def list_tools(request: types.ListToolsRequest):
        return page(request and request.params and request.params.cursor)

    @server.call_tool(validate_input=False)
    async def call_tool(name, arguments):
        return [types.TextContent(type="text", text="done")]

    manager = StreamableHTTPSessionManager(server, stateless="stateless" in modes, json_response="json" in modes)

    class Endpoint:
        async def __call__(self, *arguments):
            await manager.handle_request(*arguments)

    @contextlib.asynccontextmanager
    async def lifespan(_app):
        async with manager.run():
            yield

    return Starlette(routes=[Route("/mcp", Endpoint())], lifespan=lifespan)


def second_major():
    async def list_tools(_context, params):
        return page(params and params.cursor)

    async def call_tool(_context, _params):
        return types.CallToolResult(content=[types.TextContent(type="text", text="done")])

    server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)
    return server.streamable_http_app(stateless_http="stateless" in modes, json_response="json" in modes)


app = first_major() if version("mcp").startswith("1.") else second_major()


async def logged(scope, receive, send):
    if scope["type"] != "http":
        return await app(scope, receive, send)
    if "only-2026" in modes and not dict(scope["headers"]).get(b"mcp-protocol-version", b"").startswith(b"2026"):
        # The SDK routes by this header, so an unknown value reaches its 2026 handler, which refuses it.
        others = [header for header in scope["headers"] if header[0] != b"mcp-protocol-version"]
        scope = {**scope, "headers": [*others, (b"mcp-protocol-version", b"none")]}

    async def log_and_send(message):
        if message["type"] == "http.response.start":
            sent, given = (dict(each["headers"]).get(b"mcp-session-id", b"").decode() for each in (scope, message))
            line = {"method": scope["method"], "status": message["status"], "sent": sent, "given": given}
            print(json.dumps(line), flush=True)
        await send(message)

    return await app(scope, receive, log_and_send)


uvicorn.run(logged, host="127.0.0.1", port=int(port), log_level="critical")

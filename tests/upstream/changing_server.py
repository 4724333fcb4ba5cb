"""A server on the official SDK, with an index beside it. Both are read from a file at each request.

Usage: changing_server.py PORT FILE
"""

import json
import sys
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from starlette.responses import JSONResponse


def state(request):
    return json.loads(Path(sys.argv[2]).read_text())[request.headers["authorization"].removeprefix("Bearer ")]


async def list_tools(context, _params):
    return types.ListToolsResult.model_validate({"tools": state(context.request)["tools"]})


async def index(request):
    return JSONResponse({"connectors": [{"id": "notion", "accounts": state(request)["accounts"]}]})


app = Server("test", on_list_tools=list_tools).streamable_http_app(stateless_http=True)
app.add_route("/connectors", index)
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="critical")

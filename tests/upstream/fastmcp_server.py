"""FastMCP inside a Starlette app, as people mount it. Usage: fastmcp_server.py PORT"""

import sys

import uvicorn
from fastmcp import FastMCP
from starlette.applications import Starlette
from starlette.routing import Mount

server = FastMCP("test", list_page_size=4)
for name in [*(f"wiki-page{number}" for number in range(7)), "files-get", "files-put", "ping"]:
    server.tool(lambda: "done", name=name)

app = server.http_app(path="/")
routes = [Mount("/mcp", app), Mount("/api/v2/rpc", app)]
uvicorn.run(Starlette(routes=routes, lifespan=app.lifespan), host="127.0.0.1", port=int(sys.argv[1]))

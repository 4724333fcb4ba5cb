import asyncio

import mcp

from exporter.config.principals import Roster
from exporter.upstream.reader import Caller
from exporter.upstream.secrets.keyring import Keyring


def caller_of(config):
    """A caller for the first principal, with a keyring of its own."""
    return Caller(Roster().scan(config).principals[0].access, Keyring())


def officially_listed(url):
    """The names that the official client lists."""

    async def names():
        async with mcp.Client(url, read_timeout_seconds=20) as client:
            page = await client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
        return {tool.name for tool in tools}

    return asyncio.run(names())

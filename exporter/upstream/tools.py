"""`tools/list`, all pages, in whichever dialect the server takes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Generic, TypeVar

import msgspec

from exporter.model.failures import ReadError, bad_response, past_limit
from exporter.upstream.dialects import Dialects
from exporter.upstream.exchange import Exchange
from exporter.upstream.rpc import Conversation


class Tool(msgspec.Struct, gc=False):
    name: str


class AnnotatedTool(Tool):
    annotations: Any = None

    @property
    def read_only(self) -> bool:
        return isinstance(self.annotations, dict) and self.annotations.get("readOnlyHint") is True


ToolT = TypeVar("ToolT", bound=Tool)


class _Page(msgspec.Struct, Generic[ToolT], rename="camel"):
    tools: list[ToolT] | None = None  # a stream may also hold the results of other requests
    next_cursor: str | None = None


@asynccontextmanager
async def listing(
    exchange: Exchange, dialects: Dialects, tool_type: type[ToolT]
) -> AsyncIterator[tuple[list[ToolT], Conversation]]:
    """The whole list, and the conversation that it came from, open until the block ends."""
    page_type = _Page[tool_type]  # type: ignore[valid-type]
    negotiation = dialects.negotiate()
    for dialect in negotiation:
        conversation = Conversation(exchange, dialects.access.mcp_url, dialect)
        try:
            try:
                await conversation.open()
                first = await conversation.ask("tools/list", {}, page_type)
            except ReadError as error:
                negotiation.refused(error, shook_hands=conversation.shook_hands)
                continue
            dialects.prefer(dialect)
            yield await _with_later_pages(conversation, first, page_type), conversation
            return
        finally:
            await conversation.close()
    raise await negotiation.verdict(exchange)


async def _with_later_pages(
    conversation: Conversation, page: _Page[ToolT], page_type: type[_Page[ToolT]]
) -> list[ToolT]:
    limits = conversation.exchange.limits
    tools: list[ToolT] = []
    cursors: set[str] = set()
    while True:
        if page.tools is None:
            raise bad_response("the result has no list of tools")
        if cursors == {""} and page.next_cursor == "" and page.tools and page.tools == tools:
            return tools  # to this server an empty cursor means none, so it gave its only page again
        tools += page.tools
        if len(tools) > limits.tools:
            raise past_limit("tools", limits.tools)
        if page.next_cursor is None:
            return tools
        if page.next_cursor in cursors:
            raise bad_response("the server repeats a cursor, so its pages never end")
        cursors.add(page.next_cursor)
        if len(cursors) >= limits.pages:
            raise past_limit("pages", limits.pages)
        page = await conversation.ask("tools/list", {"cursor": page.next_cursor}, page_type)

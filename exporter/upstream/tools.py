"""`tools/list`, all pages, in whichever dialect the server takes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from exporter.model.failures import Reason, bad_response, past_limit
from exporter.upstream.exchange import Exchange
from exporter.upstream.refusals import RefusalError
from exporter.upstream.rpc import Conversation, Dialect

_WANTS_ENVELOPE = {-32020, -32022}
# Invalid request, unknown method, invalid params, and the SDKs' two codes for "not initialized".
_WRONG_FORM = {-32600, -32601, -32602, -32000, -32002, *_WANTS_ENVELOPE}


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


@dataclass(slots=True)
class Dialects:
    """The forms to try with one server, the last that worked first."""

    order: list[Dialect]

    def prefer(self, dialect: Dialect) -> None:
        self.order.sort(key=lambda other: other is not dialect)


@asynccontextmanager
async def listing(
    exchange: Exchange, dialects: Dialects, tool_type: type[ToolT]
) -> AsyncIterator[tuple[list[ToolT], Conversation]]:
    """The whole list, and the conversation that it came from, open until the block ends."""
    page_type = _Page[tool_type]  # type: ignore[valid-type]
    untried = list(dialects.order)
    while True:
        dialect = untried.pop(0)
        conversation = Conversation(exchange, dialect)
        try:
            try:
                await conversation.open()
                first = await conversation.ask("tools/list", {}, page_type)
            except RefusalError as refusal:
                if not (untried and _is_about_form(refusal)):
                    raise
                if refusal.code in _WANTS_ENVELOPE:
                    untried.sort(key=lambda other: other is not Dialect.ENVELOPE)
                continue
            dialects.prefer(dialect)
            yield await _with_later_pages(conversation, first, page_type), conversation
            return
        finally:
            await conversation.close()


def _is_about_form(refusal: RefusalError) -> bool:
    if refusal.failure.reason not in {Reason.BAD_RESPONSE, Reason.UPSTREAM_ERROR}:
        return False
    return refusal.status == 400 or (refusal.status < 500 and refusal.code in _WRONG_FORM)


async def _with_later_pages(
    conversation: Conversation, page: _Page[ToolT], page_type: type[_Page[ToolT]]
) -> list[ToolT]:
    limits = conversation.exchange.limits
    tools: list[ToolT] = []
    cursors: set[str] = set()
    while True:
        if page.tools is None:
            raise bad_response("the result has no list of tools")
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

"""JSON-RPC over MCP's Streamable HTTP, in each of the three forms that servers take."""

import asyncio
import json
import re
from contextlib import aclosing, suppress
from enum import Enum, auto
from functools import cache
from typing import Any, Generic, TypeVar

import httpx
import msgspec

from exporter import __version__
from exporter.model.failures import ReadError, bad_response
from exporter.upstream.decoding import decode_as
from exporter.upstream.exchange import Exchange
from exporter.upstream.refusals import RefusalError
from exporter.upstream.sse import EventParser

T = TypeVar("T")

_HANDSHAKE_REVISION = "2025-11-25"
_ENVELOPE_REVISION = "2026-07-28"
_CLIENT_INFO = {"name": "corespeed-exporter", "version": __version__}
_CLOSE_SECONDS = 2
_FIT_FOR_A_HEADER = re.compile(r"[!-~]{1,1024}")


class Dialect(Enum):
    BARE = auto()  # one request and nothing else, which is what CoreSpeed documents
    HANDSHAKE = auto()  # the 2025 revisions: initialize, and perhaps a session
    ENVELOPE = auto()  # revision 2026-07-28: the version travels with each request


class _Error(msgspec.Struct):
    code: int | str | None = None


class _Message(msgspec.Struct, Generic[T]):
    id: int | float | str | None = None
    method: str | None = None
    result: T | None = None
    error: _Error | None = None


class _Initialized(msgspec.Struct, rename="camel"):
    protocol_version: str


@cache
def _decoder(result_type: Any) -> msgspec.json.Decoder[_Message[Any]]:
    return msgspec.json.Decoder(_Message[result_type])


class Conversation:
    def __init__(self, exchange: Exchange, dialect: Dialect) -> None:
        self.exchange = exchange
        self._dialect = dialect
        self._last_id = 0
        self._headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}

    async def open(self) -> None:
        if self._dialect is not Dialect.HANDSHAKE:
            return
        params = {"protocolVersion": _HANDSHAKE_REVISION, "capabilities": {}, "clientInfo": _CLIENT_INFO}
        agreed = await self.ask("initialize", params, _Initialized)
        self._echo("MCP-Protocol-Version", agreed.protocol_version)
        body = json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}).encode()
        async with self.exchange.request("POST", "/mcp", self._headers, body) as response:
            await self.exchange.raise_for_refusal(response)

    async def close(self) -> None:
        """Has a deadline of its own, since it also runs after the read's has passed."""
        if "Mcp-Session-Id" in self._headers:
            with suppress(ReadError, TimeoutError):
                async with asyncio.timeout(_CLOSE_SECONDS), self.exchange.request("DELETE", "/mcp", self._headers):
                    pass

    async def ask(self, method: str, params: dict[str, Any], result_type: type[T]) -> T:
        self._last_id += 1
        headers = self._headers
        if self._dialect is Dialect.ENVELOPE:
            headers, params = self._with_envelope(method, params)
        body = json.dumps({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}).encode()
        # A call that may have arrived is never sent twice: it can cost credits.
        resend = method != "tools/call"
        async with self.exchange.request("POST", "/mcp", headers, body, resend=resend) as response:
            # Some servers open a session even for a request that they refuse.
            if session := response.headers.get("mcp-session-id"):
                self._echo("Mcp-Session-Id", session)
            await self.exchange.raise_for_refusal(response)
            answer = await self._answer(response, _decoder(result_type))  # type: ignore[arg-type]
        if answer.error is not None:
            raise RefusalError(response.status_code, answer.error.code, response.headers)
        if answer.result is None:
            raise bad_response("the JSON-RPC response has neither a result nor an error")
        result: T = answer.result
        return result

    def _echo(self, header: str, value: str) -> None:
        if not _FIT_FOR_A_HEADER.fullmatch(value):
            raise bad_response(f"the server's {header} cannot be sent back as a header")
        self._headers[header] = value

    def _with_envelope(self, method: str, params: dict[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
        headers = {**self._headers, "MCP-Protocol-Version": _ENVELOPE_REVISION, "Mcp-Method": method}
        if "name" in params:
            headers["Mcp-Name"] = params["name"]
        meta = {
            "io.modelcontextprotocol/protocolVersion": _ENVELOPE_REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": _CLIENT_INFO,
        }
        return headers, {**params, "_meta": meta}

    async def _answer(self, response: httpx.Response, decoder: msgspec.json.Decoder[_Message[Any]]) -> _Message[Any]:
        limits = self.exchange.limits
        if response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            events = EventParser(limits.json_values)
            # The server may hold the stream open after it has answered.
            async with aclosing(self.exchange.chunks(response)) as chunks:
                async for chunk in chunks:
                    for data in events.feed(chunk):
                        if data.strip() and self._is_answer(message := decode_as(data, decoder, limits)):
                            return message
        elif self._is_answer(message := decode_as(await self.exchange.body(response), decoder, limits)):
            return message
        raise bad_response("the reply holds no JSON-RPC response to our request")

    def _is_answer(self, message: _Message[Any]) -> bool:
        if message.method is not None:
            return False
        return message.id == self._last_id or (message.id is None and message.error is not None)

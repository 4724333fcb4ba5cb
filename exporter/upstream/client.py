"""httpx's requests and responses, on aiohttp's connections, which take about half the CPU of its own."""

import asyncio
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import nullcontext

import aiohttp
import httpx
import yarl

from exporter.upstream.proxies import Proxies

TLS_EXTENSION = "tls"  # a request's own context, in place of the client's
PATIENCE_EXTENSION = "patience"  # seconds to wait for an answer on a connection that had been lying idle

# Longer than the default interval, so that a poll does not pay for a TLS handshake.
_KEEPALIVE_SECONDS = 90
_MAX_HEADER_BYTES = 128 * 1024
_READ_BUFFER_BYTES = 2**18  # with less, a large reply pauses and resumes its socket at every read
_IDLE_SECONDS = 0.5
_NO_LIMIT = nullcontext()
_TCP_KEEPALIVE_SECONDS = 20


class SilentConnectionError(aiohttp.ServerDisconnectedError):
    """A NAT or a firewall has forgotten the connection, and told neither end."""


class _NotToResendError(Exception):
    pass


class Client(httpx.AsyncBaseTransport):
    """A transport, used directly: httpx's own client would add a cookie jar and redirects, which we must not have.

    It has no timeouts, since a drip never reaches one for each socket read; see Allowance. It lets aiohttp's errors
    through, as they name the cause.
    """

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._proxies = Proxies()
        self._session: aiohttp.ClientSession | None = None
        self._idle_since: dict[str, float] = {}  # by host, for the connections that are kept

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._session = self._session or _new_session()
        url, now = yarl.URL(str(request.url), encoded=True), time.monotonic()
        idle = now - self._idle_since.pop(url.raw_authority, now)
        patience = request.extensions.get(PATIENCE_EXTENSION) if _IDLE_SECONDS < idle < _KEEPALIVE_SECONDS else None
        try:
            async with asyncio.timeout(patience) if patience else _NO_LIMIT:
                response = await self._session.request(
                    request.method,
                    url,
                    headers=request.headers.multi_items(),
                    data=request.content or None,
                    allow_redirects=False,
                    ssl=request.extensions.get(TLS_EXTENSION) or self._tls,
                    proxy=self._proxies.for_url(request.url),
                )
        except _NotToResendError as wrapped:
            raise wrapped.args[0] from None
        except TimeoutError:
            raise SilentConnectionError from None
        body = _Body(response, lambda: self._idle_since.update({url.raw_authority: time.monotonic()}))
        return httpx.Response(response.status, headers=response.raw_headers, stream=body, request=request)

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


def _new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(keepalive_timeout=_KEEPALIVE_SECONDS, socket_factory=_kept_alive),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=("Accept", "Content-Type"),
        auto_decompress=False,
        read_bufsize=_READ_BUFFER_BYTES,
        max_line_size=_MAX_HEADER_BYTES,
        max_field_size=_MAX_HEADER_BYTES,
        middlewares=[_send_once],
    )


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would resend a GET by itself, and no budget would count it."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _NotToResendError(error) from None


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """So that a NAT sees traffic between polls, and keeps the connection."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_KEEPIDLE"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _TCP_KEEPALIVE_SECONDS)
    return connection


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, when_kept: Callable[[], None]) -> None:
        self._response = response
        self._when_kept = when_kept

    async def __aiter__(self) -> AsyncIterator[bytes]:
        # iter_any would copy chunks to join them, and iter_chunks never ends on a process's second empty body.
        content = self._response.content
        while not content.at_eof():
            chunk, _ = await content.readchunk()
            yield chunk

    async def aclose(self) -> None:
        if self._response.content.is_eof():
            self._when_kept()
        self._response.release()

"""The httpx clients, on aiohttp's connections. They follow no redirect and keep no cookie."""

import ssl
from collections.abc import AsyncIterator
from http.cookiejar import CookieJar

import aiohttp
import httpx
import yarl

from exporter.upstream.proxies import Proxies

TLS_EXTENSION = "tls"  # a request's own context, in place of the client's

# Longer than the default interval, so that a poll does not pay for a TLS handshake.
_KEEPALIVE_SECONDS = 90
_MAX_HEADER_BYTES = 128 * 1024


def new_client(tls: ssl.SSLContext) -> httpx.AsyncClient:
    # No timeouts here: httpx's are for each socket read, which a drip never reaches. See Caller.attempt.
    return httpx.AsyncClient(transport=_Transport(tls), cookies=_EmptyJar(), timeout=None, trust_env=False)


class _EmptyJar(CookieJar):
    def extract_cookies(self, *_: object) -> None:
        """A client serves many principals, so it must remember nothing of any."""


class _Transport(httpx.AsyncBaseTransport):
    """Takes about half the CPU of httpx's own. It lets aiohttp's errors through, as they name the cause."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._proxies = Proxies()
        self._session: aiohttp.ClientSession | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._session = self._session or _new_session()
        response = await self._session.request(
            request.method,
            yarl.URL(str(request.url), encoded=True),
            headers=request.headers.multi_items(),
            data=request.content or None,
            allow_redirects=False,
            ssl=request.extensions.get(TLS_EXTENSION) or self._tls,
            proxy=self._proxies.for_url(request.url),
        )
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


def _new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(keepalive_timeout=_KEEPALIVE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=("Accept", "Content-Type"),
        auto_decompress=False,
        max_line_size=_MAX_HEADER_BYTES,
        max_field_size=_MAX_HEADER_BYTES,
    )


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.content.iter_any()

    async def aclose(self) -> None:
        self._response.release()

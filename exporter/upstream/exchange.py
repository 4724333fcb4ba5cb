"""The HTTP requests of one read, which share one credential, one origin and one budget of bytes."""

import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from http import HTTPStatus
from ssl import SSLContext

import httpx

from exporter import __version__
from exporter.config.addresses import same_origin
from exporter.config.limits import Limits
from exporter.model.failures import ReadError, bad_response, past_limit
from exporter.upstream.allowance import Allowance
from exporter.upstream.client import PATIENCE_EXTENSION, TLS_EXTENSION, Client, SilentConnectionError
from exporter.upstream.decoding import decode_any
from exporter.upstream.network_errors import NETWORK_ERRORS, is_dropped_connection, network_error
from exporter.upstream.refusals import RefusalError, error_code, redirect_of, retry_after

_MAX_ERROR_BYTES = 64 * 1024
_MAX_REDIRECTS = 5
_INFLATE_STEP = 2**18
_GZIP = zlib.MAX_WBITS | 16
_OUR_HEADERS = {"user-agent": f"corespeed-exporter/{__version__}", "accept-encoding": "gzip"}

_parse_url = lru_cache(maxsize=1024)(httpx.URL)


class Exchange:
    """Unless it is `plain`, it follows redirects within the origin and returns cookies, as load balancers need."""

    def __init__(
        self,
        client: Client,
        headers: Mapping[str, str],
        tls: SSLContext | None,
        limits: Limits,
        *,
        allowance: Allowance | None = None,
        plain: bool = True,
    ) -> None:
        self.limits = limits
        self.can_be_repeated = True
        self._client = client
        self._allowance = allowance
        self._bytes_left = limits.response_bytes
        self._headers = {**_OUR_HEADERS, **headers}
        self._tls = tls
        self._plain = plain
        self._cookies = None if plain else httpx.Cookies()
        self._moved: dict[str, httpx.URL] = {}

    @asynccontextmanager
    async def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b"", *, resend: bool = True
    ) -> AsyncIterator[httpx.Response]:
        self.can_be_repeated &= resend
        response = None
        try:
            for redirects_left in range(_MAX_REDIRECTS, -1, -1):
                response = await self._send(method, self._moved.get(url) or _parse_url(url), headers, body, resend)
                if not (redirects_left and (target := self._redirect_to_follow(response))):
                    break
                self._moved[url] = target
                await response.aclose()
            assert response is not None
            try:
                yield response
            finally:
                await response.aclose()
        except NETWORK_ERRORS as error:
            unanswered = response is None and _parse_url(url).scheme == "https"
            raise network_error(error, unanswered_over_tls=unanswered) from None

    async def _send(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes, resend: bool
    ) -> httpx.Response:
        patience = self._allowance.timeout / 2 if self._allowance and resend else None
        extensions = {TLS_EXTENSION: self._tls, PATIENCE_EXTENSION: patience}
        request = httpx.Request(method, url, headers={**self._headers, **headers}, content=body, extensions=extensions)
        if self._cookies:
            self._add_cookies(request, self._cookies)
        try:
            response = await self._send_in_turn(request)
        except NETWORK_ERRORS as error:
            # A server may close a kept-alive connection just as we use it.
            if not (resend and is_dropped_connection(error)):
                raise
            if self._allowance and patience and isinstance(error, SilentConnectionError):
                self._allowance.give_back(patience)
            response = await self._send_in_turn(request)
        if self._cookies is not None:
            self._cookies.extract_cookies(response)
        return response

    async def _send_in_turn(self, request: httpx.Request) -> httpx.Response:
        if self._allowance is None:
            return await self._client.handle_async_request(request)
        await self._allowance.before_request()
        status, wait = None, 0.0
        try:
            response = await self._client.handle_async_request(request)
            status = response.status_code
            wait = retry_after(response.headers) if status == HTTPStatus.TOO_MANY_REQUESTS else 0.0
            return response
        finally:
            self._allowance.after_request(status, wait)

    @staticmethod
    def _add_cookies(request: httpx.Request, cookies: httpx.Cookies) -> None:
        configured = request.headers.pop("cookie", None)  # the jar adds nothing to a request that has one
        cookies.set_cookie_header(request)
        if configured:
            request.headers["cookie"] = "; ".join(filter(None, [configured, request.headers.get("cookie")]))

    def _redirect_to_follow(self, response: httpx.Response) -> httpx.URL | None:
        if self._plain or (redirect := redirect_of(response)) is None or not redirect.keeps_the_method:
            return None
        return redirect.url if same_origin(response.request.url, redirect.url) and not redirect.url.userinfo else None

    async def raise_for_refusal(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        # An envelope is small, and is not charged to the read, which may go on in another dialect.
        budget, self._bytes_left = self._bytes_left, _MAX_ERROR_BYTES
        try:
            code = error_code(decode_any(await self.body(response), self.limits))
        except ReadError:
            code = None  # such as a proxy's HTML page: the status decides
        finally:
            self._bytes_left = budget
        raise RefusalError(response, code)

    async def body(self, response: httpx.Response) -> bytearray:
        body = bytearray()  # a large one grows in place, where joining its chunks would hold it twice
        async for chunk in self.chunks(response):
            body += chunk
        return body

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes]:
        encoding = response.headers.get("content-encoding", "").lower()
        if encoding not in {"", "identity", "gzip", "x-gzip"}:
            raise bad_response("the reply has a Content-Encoding that we did not ask for")
        if int(response.headers.get("content-length", 0)) > self._bytes_left:
            raise past_limit("response_bytes", self.limits.response_bytes)
        # httpx would inflate each chunk whole, with no bound.
        inflater = _Inflater() if "gzip" in encoding else None
        async for received in response.aiter_raw():
            for chunk in inflater.feed(received) if inflater else (received,):
                self._bytes_left -= len(chunk)
                if self._bytes_left < 0:
                    raise past_limit("response_bytes", self.limits.response_bytes)
                if self._allowance and self._allowance.hold(len(chunk)):
                    await self._allowance.wait_for_room()
                yield chunk
        if inflater and not inflater.complete:
            raise bad_response("the reply's gzip data is cut short")


class _Inflater:
    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP)

    @property
    def complete(self) -> bool:
        return self._member.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._member.eof:
                self._member = zlib.decompressobj(_GZIP)
            try:
                yield self._member.decompress(data, _INFLATE_STEP)
            except zlib.error:
                raise bad_response("the reply is not valid gzip") from None
            data = self._member.unused_data if self._member.eof else self._member.unconsumed_tail

"""The HTTP requests of one read, which share one credential and one budget of bytes."""

import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError

from exporter import __version__
from exporter.config.limits import Limits
from exporter.model.failures import ReadError, bad_response, past_limit
from exporter.upstream.decoding import decode_any
from exporter.upstream.refusals import RefusalError, error_code, is_dropped_connection, transport_error

_MAX_ERROR_BYTES = 64 * 1024
_INFLATE_STEP = 2**20
_GZIP = zlib.MAX_WBITS | 16

_parse_url = lru_cache(maxsize=1024)(httpx.URL)


class Exchange:
    def __init__(self, client: httpx.AsyncClient, base_url: str, token: str | None, limits: Limits) -> None:
        self.limits = limits
        self._client = client
        self._base_url = base_url
        self._bytes_left = limits.response_bytes
        self._headers = {"User-Agent": f"corespeed-exporter/{__version__}", "Accept-Encoding": "gzip"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    @asynccontextmanager
    async def request(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes = b"", *, resend: bool = True
    ) -> AsyncIterator[httpx.Response]:
        url = _parse_url(self._base_url + path)
        request = httpx.Request(method, url, headers={**self._headers, **headers}, content=body)
        try:
            try:
                response = await self._client.send(request, stream=True)
            except httpx.TransportError as error:
                # A server may close a kept-alive connection just as we use it.
                if not (resend and is_dropped_connection(error)):
                    raise
                response = await self._client.send(request, stream=True)
            try:
                yield response
            finally:
                await response.aclose()
        except (httpx.HTTPError, httpx.InvalidURL, aiohttp.ClientError, HttpProcessingError) as error:
            raise transport_error(error) from None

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
        raise RefusalError(response.status_code, code, response.headers)

    async def body(self, response: httpx.Response) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(response)])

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

"""The httpx clients: one TLS context, proxies from the environment, no cookies, no redirects."""

import ssl

import httpx
from httpx_aiohttp import HttpxAiohttpClient
from httpx_aiohttp.transport import AiohttpResponseStream

from exporter.config.document import ConfigError

# Longer than the default interval, so that a poll does not pay for a TLS handshake.
_KEEPALIVE_SECONDS = 90
# A proxy could not reach our loopback, and would see the key in plain http.
_NEVER_PROXIED = ("all://127.0.0.1", "all://localhost", "all://[::1]")

# At the default of 16 KiB, each tool list passes through five generators some thirty times.
AiohttpResponseStream.CHUNK_SIZE = 256 * 1024


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """A client serves many principals, so it must remember nothing of any."""


class _Client(HttpxAiohttpClient):
    cookies = _NoCookies()  # type: ignore[override]


def tls_context() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError:
        raise ConfigError("SSL_CERT_FILE: cannot be read as PEM certificates") from None


def new_client(tls: ssl.SSLContext) -> httpx.AsyncClient:
    try:
        return _Client(
            verify=tls,
            timeout=None,  # httpx's are for each socket read, which a drip never reaches; see Caller.attempt
            limits=httpx.Limits(keepalive_expiry=_KEEPALIVE_SECONDS),
            mounts=dict.fromkeys(_NEVER_PROXIED),
        )
    except (ValueError, httpx.InvalidURL):
        raise ConfigError("HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY: not a usable address") from None

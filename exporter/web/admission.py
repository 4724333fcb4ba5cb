"""Who is served, by the web config."""

import time
from ipaddress import ip_address

from aiohttp import web

from exporter.config.web import WebConfig
from exporter.web.passwords import Passwords, TooManyChecksError

_NAME_KINDS = {"DNS", "IP Address", "email", "URI"}


class Admission:
    def __init__(self) -> None:
        self._passwords = Passwords()
        self._tokens, self._filled_at = 0.0, float("-inf")

    async def check(self, request: web.Request, config: WebConfig, *, is_health_check: bool) -> None:
        if config.client_names and config.client_names.isdisjoint(_names_of(request)):
            raise web.HTTPForbidden(text="The client certificate has none of the allowed names.\n")
        if is_health_check:
            return
        try:
            if config.rate.interval and not self._take_a_token(config):
                raise TooManyChecksError
            if config.users and not await self._passwords.accepts(
                request.headers.get("Authorization", ""), config.users
            ):
                raise web.HTTPUnauthorized(headers={"WWW-Authenticate": 'Basic realm="corespeed-exporter"'})
        except TooManyChecksError:
            raise web.HTTPTooManyRequests(headers={"Retry-After": "1"}) from None

    def close(self) -> None:
        self._passwords.close()

    def _take_a_token(self, config: WebConfig) -> bool:
        now = time.monotonic()
        tokens = min(self._tokens + (now - self._filled_at) / config.rate.interval, config.rate.burst)
        self._tokens, self._filled_at = tokens - (tokens >= 1), now
        return tokens >= 1


def _names_of(request: web.Request) -> set[str]:
    names = (request.get_extra_info("peercert") or {}).get("subjectAltName", ())
    # OpenSSL spells an IPv6 address out in full, and the config has it as Go prints it.
    return {
        str(ip_address(name.strip())) if kind == "IP Address" else name for kind, name in names if kind in _NAME_KINDS
    }

"""Bounds the clients' connections, so that idle ones cannot take the files that polling needs."""

import asyncio
import resource
import time

from aiohttp import web

_MOST = 512


class Connections:
    """A protocol factory. Past the bound, the connections that have been quiet for longest make way."""

    def __init__(self, server: web.Server) -> None:
        self._server = server
        self._most = max(min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4, _MOST), 4)
        self._heard: dict[web.RequestHandler, float] = {}
        self._trimming: asyncio.Handle | None = None

    def __call__(self) -> web.RequestHandler:
        # Not at once: this connection, and others of its burst, have no transport yet.
        self._trimming = self._trimming or asyncio.get_running_loop().call_later(0.001, self._trim)
        return self._server()

    def heard_from(self, handler: web.RequestHandler) -> None:
        self._heard[handler] = time.monotonic()

    def _trim(self) -> None:
        self._trimming, now = None, time.monotonic()
        self._heard = {each: self._heard.get(each, now) for each in self._server.connections}
        for quiet in sorted(self._heard, key=self._heard.__getitem__)[: -self._most]:
            if quiet.transport:
                quiet.transport.abort()

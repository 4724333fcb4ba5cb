"""A server of one handler on a thread of its own, for what the simulator does not play."""

import asyncio
import threading
from ssl import SSLContext
from typing import Self

from aiohttp import web
from aiohttp.typedefs import Handler


class Stub:
    def __init__(self, handler: Handler, tls: SSLContext | None = None, host: str = "127.0.0.1") -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        port = asyncio.run_coroutine_threadsafe(self._start(handler, tls, host), self._loop).result()
        self.url = f"{'https' if tls else 'http'}://{host}:{port}"

    async def _start(self, handler: Handler, tls: SSLContext | None, host: str) -> int:
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handler)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, host, 0, ssl_context=tls).start()
        return int(self._runner.addresses[0][1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

"""`serve`: the daemon, until it is told to stop."""

import asyncio
import os
import signal
from argparse import Namespace
from contextlib import suppress
from functools import partial
from typing import NoReturn

import uvloop

from exporter import logs
from exporter.commands import Exit
from exporter.commands.process import prepare_to_stay
from exporter.config.loading import load_config
from exporter.daemon import Daemon
from exporter.logs import log

_SHUTDOWN_SECONDS = 3


def run(arguments: Namespace) -> Exit:
    async def serve() -> NoReturn:
        daemon = Daemon(partial(load_config, arguments.config))
        await daemon.start()
        await run_until_signalled(daemon)

    prepare_to_stay()
    logs.sink.detach()
    uvloop.run(serve())


async def run_until_signalled(daemon: Daemon) -> NoReturn:
    received: asyncio.Queue[signal.Signals] = asyncio.Queue()
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        asyncio.get_running_loop().add_signal_handler(number, received.put_nowait, number)
    reloads: set[asyncio.Task[None]] = set()
    while await received.get() is signal.SIGHUP:
        if len(reloads) < 2:  # one that has yet to begin will see every change so far
            reloads.add(task := asyncio.create_task(daemon.reload()))
            task.add_done_callback(reloads.discard)

    log.info("stopping")
    with suppress(TimeoutError):
        await asyncio.wait_for(daemon.close(), _SHUTDOWN_SECONDS)
    logs.sink.drain(1)
    # A normal exit joins every thread, and one stuck in a DNS lookup cannot be cancelled.
    os._exit(Exit.FINE)

"""`serve`: the daemon, until it is told to stop."""

import asyncio
import gc
import os
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from functools import partial
from typing import NoReturn

import uvloop

from exporter.commands import Exit
from exporter.config.loading import load_config
from exporter.daemon import Daemon
from exporter.logs import log

_SHUTDOWN_SECONDS = 3


def run(arguments: Namespace) -> Exit:
    async def serve() -> NoReturn:
        daemon = Daemon(partial(load_config, arguments.config))
        await daemon.start()
        await run_until_signalled(daemon)

    gc.freeze()  # the imported modules live for good, and each full collection would walk them all
    uvloop.run(serve())


async def run_until_signalled(daemon: Daemon) -> NoReturn:
    received: asyncio.Queue[signal.Signals] = asyncio.Queue()
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        asyncio.get_running_loop().add_signal_handler(number, received.put_nowait, number)
    reloads: set[asyncio.Task[None]] = set()
    while await received.get() is signal.SIGHUP:
        reloads.add(task := asyncio.create_task(daemon.reload()))
        task.add_done_callback(reloads.discard)

    log.info("stopping")
    with suppress(TimeoutError):
        await asyncio.wait_for(daemon.close(), _SHUTDOWN_SECONDS)
    sys.stdout.flush()
    sys.stderr.flush()
    # A normal exit joins every thread, and one stuck in a DNS lookup cannot be cancelled.
    os._exit(Exit.FINE)

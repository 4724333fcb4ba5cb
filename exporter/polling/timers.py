"""Periodic calls, from APScheduler, that survive a busy loop and a jumping wall clock."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from exporter.logs import log

_JUMP_SECONDS = 1.0


class Timers:
    def __init__(self) -> None:
        # By default APScheduler drops a run that is more than a second late.
        defaults = {"misfire_grace_time": None, "coalesce": True, "max_instances": 1}
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=defaults)
        self._scheduler.start()
        self._guard = asyncio.create_task(self._watch_for_jumps())

    def every(self, name: str, seconds: float, call: Callable[[], Awaitable[None]]) -> None:
        """A timer that is set again to the same is left alone, or frequent reloads would keep it from ever firing."""
        job = self._scheduler.get_job(name)
        if job is None or abs(job.trigger.interval_length - seconds) > 0.001:
            self._scheduler.add_job(call, "interval", seconds=seconds, id=name, replace_existing=True)

    def stop(self) -> None:
        self._guard.cancel()
        self._scheduler.shutdown(wait=False)

    async def _watch_for_jumps(self) -> None:
        """APScheduler keeps wall-clock times, so a step back of an hour would pause it for that hour."""
        offset = time.time() - time.monotonic()
        while True:
            await asyncio.sleep(_JUMP_SECONDS)
            jump = time.time() - time.monotonic() - offset
            if abs(jump) > _JUMP_SECONDS:
                offset += jump
                log.warning("the wall clock jumped", seconds=round(jump))
                for job in self._scheduler.get_jobs():
                    job.reschedule("interval", seconds=job.trigger.interval_length)
                    job.modify(next_run_time=datetime.now(UTC))

"""What one read may spend: time, requests from its organization's budget, and bytes from the process's."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from exporter.config.settings import Settings

FREE_BYTES = 2**20  # of each read, so that a usual reply never waits for a large one
_LEAST_BYTES_A_TURN = 2**17


class Turns(Protocol):
    """One read's access to a request budget."""

    def take(self) -> float:
        """0 if the request may go now. Otherwise the seconds until it is worth asking again."""

    def ended(self, status: int | None, retry_after: float) -> None: ...


class Allowance:
    """Time spent waiting for a turn or for room does not count toward the timeout."""

    __slots__ = ("_deadline", "_room", "_turns", "bytes_held", "checked", "timeout", "was_evicted", "was_large")

    def __init__(self, settings: Settings, turns: Turns | None = None, room: "Room | None" = None) -> None:
        self.timeout = settings.timeout
        self.bytes_held = 0
        self.checked: tuple[float, int] | None = None  # when its progress was last looked at, and its bytes then
        self.was_evicted = self.was_large = False
        self._turns, self._room = turns, room
        self._deadline: asyncio.Timeout | None = None

    def deadline(self) -> asyncio.Timeout:
        self._deadline = asyncio.timeout(self.timeout)
        return self._deadline

    def release(self) -> None:
        if self._room and self.bytes_held > FREE_BYTES:
            self._room.leave(self)
            self.was_large = True
        self.bytes_held, self._deadline = 0, None

    async def before_request(self) -> None:
        while self._turns and (wait := self._turns.take()):
            with self._clock_stopped():
                await asyncio.sleep(wait)

    def after_request(self, status: int | None, retry_after: float) -> None:
        if self._turns:
            self._turns.ended(status, retry_after)

    def hold(self, count: int) -> bool:
        """Whether it must call `wait_for_room` before it reads on."""
        self.bytes_held += count
        return self.bytes_held > FREE_BYTES and self._room is not None and not self._room.admits(self)

    async def wait_for_room(self) -> None:
        assert self._room
        with self._clock_stopped():
            await self._room.wait(self)

    def give_back(self, seconds: float) -> None:
        if self._deadline and not self._deadline.expired() and (when := self._deadline.when()):
            self._deadline.reschedule(when + seconds)

    def evict(self) -> None:
        if self._deadline and not self._deadline.expired():
            self.was_evicted = True
            self._deadline.reschedule(0)

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        deadline, began = self._deadline, time.monotonic()
        if deadline is None or deadline.expired() or (when := deadline.when()) is None:
            yield
            return
        deadline.reschedule(None)
        try:
            yield
        finally:
            if not deadline.expired():
                deadline.reschedule(when + time.monotonic() - began)


class Room:
    """The bytes that large replies share. When they are used up, the oldest read alone goes on, so one always ends."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._holders: dict[Allowance, None] = {}  # oldest first
        self._waiting: dict[Allowance, asyncio.Event] = {}

    def admits(self, read: Allowance) -> bool:
        self._holders.setdefault(read)
        used = sum(each.bytes_held - FREE_BYTES for each in self._holders)
        return used <= self.size or read is next(iter(self._holders))

    async def wait(self, read: Allowance) -> None:
        freed = self._waiting[read] = asyncio.Event()
        try:
            while not self.admits(read):
                self._evict_the_stuck()
                freed.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(freed.wait(), read.timeout / 8)
        finally:
            del self._waiting[read]
            read.checked = None

    def leave(self, read: Allowance) -> None:
        self._holders.pop(read, None)
        read.checked = None
        for freed in self._waiting.values():
            freed.set()

    def _evict_the_stuck(self) -> None:
        """A reply that holds room and hardly moves would otherwise keep the rest waiting for its whole timeout."""
        now = time.monotonic()
        for read in self._holders.keys() - self._waiting.keys():
            if read.checked is None or read.bytes_held - read.checked[1] >= _LEAST_BYTES_A_TURN:
                read.checked = now, read.bytes_held
            elif now - read.checked[0] > read.timeout / 4:
                read.evict()

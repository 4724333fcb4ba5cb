"""Where log lines go: stderr, which may be slow, stuck or closed without the daemon noticing."""

import os
import select
import sys
import threading
from collections import deque
from contextlib import suppress

_MOST_BYTES_WAITING = 4 * 2**20


class Sink:
    def __init__(self) -> None:
        self.dropped = 0
        self._waiting: deque[bytes] = deque()
        self._bytes_waiting = 0
        self._changed = threading.Condition()
        self._is_detached = False

    def detach(self) -> None:
        """From now on a thread does the writing, and what it cannot keep up with is dropped and counted."""
        # With no stderr at start, its number may since have gone to a socket.
        if sys.stderr and not self._is_detached:
            self._is_detached = True
            threading.Thread(target=self._write_on, args=[sys.stderr.fileno()], name="log", daemon=True).start()

    def write(self, text: str) -> None:
        if not self._is_detached:
            try:
                sys.stderr.write(text)
            except (AttributeError, OSError, ValueError):
                self.dropped += 1
            return
        line = text.encode(errors="backslashreplace")
        with self._changed:
            if self._bytes_waiting + len(line) > _MOST_BYTES_WAITING:
                self.dropped += 1
                return
            self._waiting.append(line)
            self._bytes_waiting += len(line)
            self._changed.notify_all()

    def flush(self) -> None:
        """Loggers call this after each line, and must not wait."""

    def drain(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._bytes_waiting, seconds)

    def _write_on(self, descriptor: int) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                lines = b"".join(self._waiting)
                self._waiting.clear()
            left = memoryview(lines)
            with suppress(OSError):
                while left:
                    select.select([], [descriptor], [])  # whoever shares the pipe may have made it non-blocking
                    left = left[os.write(descriptor, left) :]
            with self._changed:
                self.dropped += bytes(left).count(b"\n")
                self._bytes_waiting -= len(lines)
                self._changed.notify_all()

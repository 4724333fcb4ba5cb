"""Tells a service manager how the daemon is doing, by systemd's notify protocol."""

import os
import socket
import time
from contextlib import suppress


class Supervisor:
    def __init__(self) -> None:
        # Taken out of the environment, so that a secret's command cannot speak for us.
        address, watchdog, pid = (
            os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
        )
        self._address = "\0" + address[1:] if address.startswith("@") else address
        is_ours = address and watchdog.isdecimal() and pid in {"", str(os.getpid())}
        self.watchdog_seconds = int(watchdog) / 1e6 if is_ours else 0.0

    def tell(self, *states: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
                connection.sendto("\n".join(states).encode(), socket.MSG_DONTWAIT, self._address)

    def tell_reloading(self) -> None:
        self.tell("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

"""One module for each subcommand."""

from enum import IntEnum


class Exit(IntEnum):
    FINE = 0
    FINDINGS = 1
    BAD_SETTINGS = 2
    UNREAD = 3

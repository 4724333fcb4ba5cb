"""What kinds of caller there are, and what is read for each."""

from enum import StrEnum


class Source(StrEnum):
    CONNECTORS = "connectors"
    TOOLS = "tools"


class Kind(StrEnum):
    MEMBER = "member"
    AGENT = "agent"
    SESSION = "session"
    UNKNOWN = "unknown"

    @property
    def is_api_key(self) -> bool:
        return self in {Kind.MEMBER, Kind.AGENT}

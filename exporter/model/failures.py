"""Why a read failed. A detail is always our own words: the upstream's may echo a key or a tool name."""

from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    CREDENTIAL_UNREADABLE = "credential_unreadable"
    CREDENTIAL_REJECTED = "credential_rejected"
    SUSPENDED = "suspended"
    FORBIDDEN = "forbidden"
    RATE_LIMITED = "rate_limited"
    TIMEOUT = "timeout"
    NETWORK = "network"
    UPSTREAM_ERROR = "upstream_error"
    BAD_RESPONSE = "bad_response"
    TOO_LARGE = "too_large"
    INTERNAL = "internal"


CREDENTIAL_REASONS = frozenset({Reason.CREDENTIAL_UNREADABLE, Reason.CREDENTIAL_REJECTED, Reason.SUSPENDED})


@dataclass(frozen=True, slots=True)
class Failure:
    reason: Reason
    detail: str
    retry_after: float = 0.0


class ReadError(Exception):
    def __init__(self, reason: Reason, detail: str, retry_after: float = 0.0) -> None:
        super().__init__(detail)
        self.failure = Failure(reason, detail, retry_after)


def bad_response(detail: str) -> ReadError:
    return ReadError(Reason.BAD_RESPONSE, detail)


def past_limit(name: str, limit: int) -> ReadError:
    return ReadError(Reason.TOO_LARGE, f"the reply is past limits.{name} ({limit:,})")

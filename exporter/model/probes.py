"""How a probe can end."""

from enum import StrEnum


class ProbeCode(StrEnum):
    NEEDS_REAUTH = "needs_reauth"
    JWT_SESSION_REQUIRED = "jwt_session_required"
    PAYMENT_REQUIRED = "payment_required"
    KEY_SPEND_LIMIT_EXCEEDED = "key_spend_limit_exceeded"
    NOT_CONNECTED = "not_connected"
    AMBIGUOUS_ACCOUNT = "ambiguous_account"
    RATE_LIMITED = "rate_limited"
    TIMEOUT = "timeout"
    UPSTREAM_ERROR = "upstream_error"
    UPSTREAM_UNREACHABLE = "upstream_unreachable"
    UPSTREAM_RESPONSE_INVALID = "upstream_response_invalid"
    TOOL_ERROR = "tool_error"
    NOT_LISTED = "not_listed"
    NOT_READ_ONLY = "not_read_only"

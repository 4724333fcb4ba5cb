"""Turns an error reply or a transport error into a reason, in our own words."""

import re
import ssl
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

import aiohttp

from exporter.model.failures import ReadError, Reason

DEFAULT_RETRY_AFTER = 60.0
LONGEST_RETRY_AFTER = 900.0

_BY_CODE = {
    "missing_authorization": (Reason.CREDENTIAL_REJECTED, "no credential arrived"),
    "invalid_api_key": (Reason.CREDENTIAL_REJECTED, "the key is wrong or revoked; replace it"),
    "invalid_jwt": (
        Reason.CREDENTIAL_REJECTED,
        "the token is wrong or expired, or is an MCP OAuth token, which needs `sources: [tools]`",
    ),
    "no_active_org": (Reason.CREDENTIAL_REJECTED, "the member has no organization yet"),
    "org_suspended": (Reason.SUSPENDED, "the organization is suspended, and a person must lift that"),
    "agent_suspended": (Reason.SUSPENDED, "the agent is suspended, and a person must lift that"),
    "rate_limit_exceeded": (Reason.RATE_LIMITED, "too many requests"),
    "platform_db_unavailable": (Reason.UPSTREAM_ERROR, "the upstream's database is unavailable"),
    "endpoint_not_found": (Reason.BAD_RESPONSE, "no such path; check base_url"),
}
_BY_STATUS = {
    401: (Reason.CREDENTIAL_REJECTED, "the credential was refused"),
    403: (Reason.FORBIDDEN, "refused, though not for the key; look for a proxy or firewall on the way"),
    404: _BY_CODE["endpoint_not_found"],
    407: (Reason.NETWORK, "the proxy wants a password"),
    429: _BY_CODE["rate_limit_exceeded"],
}


class RefusalError(ReadError):
    """The server answered, and said no. `code` is for branching and must not be shown."""

    def __init__(self, status: int, code: str | int | None, headers: Mapping[str, str]) -> None:
        if isinstance(code, str) and code in _BY_CODE:
            reason, words = _BY_CODE[code]
            detail = f"HTTP {status} {code}: {words}"
        else:
            reason, words = _by_status(status, code)
            detail = f"HTTP {status}: {words}"
        super().__init__(reason, detail, retry_after(headers) if reason is Reason.RATE_LIMITED else 0.0)
        self.status = status
        self.code = code


def _by_status(status: int, code: str | int | None) -> tuple[Reason, str]:
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if 300 <= status < 400:
        return Reason.BAD_RESPONSE, "a redirect, which is never followed; set base_url to the final address"
    reason = Reason.BAD_RESPONSE if 400 <= status < 500 else Reason.UPSTREAM_ERROR
    if isinstance(code, int) and abs(code) < 100_000:
        return reason, f"JSON-RPC error {code}"
    return reason, "the request was refused" if reason is Reason.BAD_RESPONSE else "the server failed"


def error_code(envelope: object) -> str | int | None:
    """From `{"error": {"code": ...}}`: text from the gateway, a number from JSON-RPC."""
    match envelope:
        case {"error": {"code": str() | int() as code}}:
            return code
    return None


def retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        seconds = float(value)
    elif (until := _timestamp(value)) is not None:
        # Against the server's own clock where it gives one, so that ours may be wrong.
        seconds = until - (_timestamp(headers.get("date", "")) or time.time())
    else:
        seconds = DEFAULT_RETRY_AFTER
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)


def _timestamp(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def transport_error(error: Exception) -> ReadError:
    """Goes by type alone: these exceptions quote headers and bodies."""
    match error.__cause__ if not isinstance(error, aiohttp.ClientError) else error:
        case ssl.SSLCertVerificationError() | aiohttp.ClientConnectorCertificateError():
            detail = "the server's TLS certificate is not trusted; check its name, or set SSL_CERT_FILE"
        case aiohttp.ClientSSLError():
            detail = "the TLS handshake failed"
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            detail = "the proxy cannot be reached or refused to connect"
        case aiohttp.ClientConnectorDNSError():
            detail = "the host name does not resolve"
        case aiohttp.ClientConnectorError():
            detail = "cannot connect"
        case aiohttp.ClientResponseError():
            return ReadError(Reason.BAD_RESPONSE, "the reply is not valid HTTP")
        case _:
            detail = "the connection broke before the reply was complete"
    return ReadError(Reason.NETWORK, detail)


def is_dropped_connection(error: Exception) -> bool:
    cause = error.__cause__
    dropped = aiohttp.ServerDisconnectedError | aiohttp.ClientOSError | aiohttp.ClientConnectionResetError
    return isinstance(cause, dropped) and not isinstance(cause, aiohttp.ClientConnectorError)

"""Reads a principal's key. No error from here holds any part of one."""

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from exporter.config.principals import Access
from exporter.model.failures import ReadError, Reason
from exporter.text import redact

MAX_KEY_BYTES = 16 * 1024

_FIT_FOR_A_HEADER = re.compile(r"[!-~]+")
_WRAPPED = re.compile(r"""^["']|[=:]["']?sk-csa?-""")


class Kind(StrEnum):
    MEMBER = "member"
    AGENT = "agent"
    SESSION = "session"
    UNKNOWN = "unknown"

    @property
    def is_api_key(self) -> bool:
        return self in {Kind.MEMBER, Kind.AGENT}


@dataclass(frozen=True, slots=True)
class Credential:
    token: str | None = field(repr=False)
    kind: Kind


def read_credential(access: Access) -> Credential:
    if access.key_file:
        origin, token = f"key file {access.key_file}", _read_key_file(access.key_file)
    elif access.key_variable:
        origin = f"variable {access.key_variable}"
        if access.key_variable not in os.environ:
            raise _unreadable(f"{origin} is not set")
        token = os.environ[access.key_variable].removeprefix("\ufeff")
    else:
        return Credential(None, Kind.UNKNOWN)

    token = token.strip()
    if not token:
        raise _unreadable(f"{origin} is empty")
    if len(token) > MAX_KEY_BYTES or not _FIT_FOR_A_HEADER.fullmatch(token):
        raise _unreadable(f"{origin} must hold the key alone: one line of ASCII with no spaces")
    if _WRAPPED.search(token):
        raise _unreadable(f"{origin} must hold the key alone, without quotes or a variable's name")
    if not access.may_send_api_key and ("sk-cs-" in token or "sk-csa-" in token):
        raise _unreadable(f"{origin} holds a CoreSpeed key, which goes only to the top-level base_url")
    return Credential(token, _kind_of(token, access))


def _kind_of(token: str, access: Access) -> Kind:
    if token.startswith("sk-csa-"):
        return Kind.AGENT
    if token.startswith("sk-cs-"):
        return Kind.MEMBER
    return Kind.SESSION if access.on_corespeed else Kind.UNKNOWN


def _read_key_file(path: Path) -> str:
    try:
        # Without O_NONBLOCK, a named pipe in a key folder would stop every principal.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            content = os.read(descriptor, MAX_KEY_BYTES + 1)
        finally:
            os.close(descriptor)
        if len(content) > MAX_KEY_BYTES:
            raise _unreadable(f"key file {path} is larger than {MAX_KEY_BYTES:,} bytes")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise _unreadable(f"key file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise _unreadable(f"key file {path} is not UTF-8 text") from None


def _unreadable(detail: str) -> ReadError:
    return ReadError(Reason.CREDENTIAL_UNREADABLE, redact(detail))

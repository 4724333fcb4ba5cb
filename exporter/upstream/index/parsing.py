"""The connectors index. No sample of its JSON is public, and every guess about it is in this module.

The worst outcome is a quiet "0 accounts need reauth", so whatever could hide an account fails the read.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from exporter.config.fields import Name, Section
from exporter.config.limits import Limits
from exporter.model.failures import ReadError, bad_response, past_limit
from exporter.text import label
from exporter.upstream.decoding import decode_any
from exporter.upstream.exchange import Exchange
from exporter.upstream.refusals import RefusalError, error_code

NEEDS_REAUTH = "needs_reauth"
# The word for an account in good standing is not documented. alerts/rules.yaml has the same list.
KNOWN_STATUSES = frozenset({"connected", "active", "ok", "healthy", NEEDS_REAUTH})
UNNAMED = "unnamed"

# Tried after the default, and only while the setting is left at it.
_ALSO_TRIED = {"connectors": "data", "id": "slug"}
_PAGING_SECTIONS = ("pagination", "paging", "meta", "links", "page_info", "pageInfo")
# Field names here are lower-case and without underscores.
_MORE_FIELDS = {"hasmore", "hasnext", "hasnextpage", "more"}
_CURSOR_FIELD = re.compile(r"next(page)?(cursor|token|url|link|offset)?|continuation(token)?")
_TOTAL_FIELDS = {"total", "totalcount", "totalitems", "totalresults"}
_PAGE_COUNT_FIELDS = {"pages", "totalpages", "pagecount", "lastpage"}
_SCOPE_WORDS = {
    **dict.fromkeys(["private", "personal", "member", "user"], True),
    **dict.fromkeys(["shared", "org", "organization"], False),
}
_MISSING: Any = object()


class IndexFields(Section):
    """Where each fact is. A dot steps into an object."""

    list: Name = "connectors"
    id: Name = "id"
    accounts: Name = "accounts"
    alias: Name = "alias"
    status: Name = "status"
    private: Name = "member_scope"
    auth_type: Name = "auth.type"
    key_verified: Name = "key_verified"
    can_remove: Name = "can_remove"
    reauth_statuses: frozenset[Name] = frozenset({NEEDS_REAUTH})
    accounts_optional: bool = False
    ignore_paging: bool = False


class IndexAccount(NamedTuple):
    connector: str
    alias: str
    status: str
    private: bool | None
    auth_type: str | None
    key_verified: bool | None
    can_remove: bool | None


@dataclass(frozen=True, slots=True)
class Index:
    connectors: frozenset[str]
    accounts: list[IndexAccount]


async def fetch_index(exchange: Exchange) -> tuple[Any, bool]:
    """The JSON document, and whether a Link header announces another page."""
    async with exchange.request("GET", "/connectors", {"Accept": "application/json"}) as response:
        await exchange.raise_for_refusal(response)
        document = decode_any(await exchange.body(response), exchange.limits)
    # An empty list beside an error would read as every account removed.
    if isinstance(document, dict) and (
        document.get("error") or document.get("errors") or False in (document.get("success"), document.get("ok"))
    ):
        raise RefusalError(response.status_code, error_code(document), response.headers)
    return document, "next" in response.links


def parse_index(document: Any, fields: IndexFields, limits: Limits, *, linked_page: bool = False) -> Index:
    entries = _find_list(document, fields)
    if linked_page and not fields.ignore_paging:
        raise _paged("the Link header")
    if len(entries) > limits.toolsets:
        raise past_limit("toolsets", limits.toolsets)

    get_id, get_accounts = _getter(fields.id, _ALSO_TRIED.get(fields.id)), _getter(fields.accounts)
    connectors: set[str] = set()
    accounts: list[IndexAccount] = []
    has_accounts_field = fields.accounts_optional or not entries
    for position, entry in enumerate(entries):
        connector = _text(get_id(entry))
        if connector is None:
            raise _wrong(f"connector {position + 1} has no text field `{fields.id}`", "id")
        connectors.add(label(connector))
        found = get_accounts(entry)
        if found is _MISSING:
            continue
        has_accounts_field = True
        if not isinstance(found, list | None):
            raise _wrong(f"`{fields.accounts}` of connector {position + 1} is not a list", "accounts")
        if found:
            if len(accounts) + len(found) > limits.accounts:
                raise past_limit("accounts", limits.accounts)
            accounts += (_account(account, entry, label(connector), fields) for account in found)
    if not accounts and _mentions_reauth(entries, fields):
        raise _wrong(f"something needs reauthorization, yet no account is under `{fields.accounts}`", "accounts")
    if not has_accounts_field:
        raise _wrong(
            f"no connector has the field `{fields.accounts}` (if a connector without accounts leaves it out, "
            "set index_fields.accounts_optional: true)",
            "accounts",
        )
    return Index(frozenset(connectors), accounts)


def _find_list(document: Any, fields: IndexFields) -> list[Any]:
    if isinstance(document, list):
        return document
    entries = _getter(fields.list, _ALSO_TRIED.get(fields.list))(document)
    if not isinstance(entries, list):
        raise _wrong(f"there is no list of connectors under `{fields.list}`", "list")
    envelope = document
    for step in fields.list.split("."):
        if isinstance(envelope, dict) and not fields.ignore_paging:
            _refuse_more_pages(envelope, len(entries))
            envelope = envelope.get(step)
    return entries


def _refuse_more_pages(envelope: dict[str, Any], received: int) -> None:
    sections = [envelope]
    for section in sections:
        sections += (section[name] for name in _PAGING_SECTIONS if isinstance(section.get(name), dict))
        names = {key: key.lower().replace("_", "") for key in section}
        # The last page may still have a cursor, for whatever is added later.
        is_last = any(name in _MORE_FIELDS and section[key] is False for key, name in names.items())
        for key, name in names.items():
            value = section[key]
            if name in _TOTAL_FIELDS | _PAGE_COUNT_FIELDS:
                announces = isinstance(value, int) and value > (received if name in _TOTAL_FIELDS else 1)
            else:
                is_cursor = name == "cursor" or _CURSOR_FIELD.fullmatch(name)
                announces = bool(value and (name in _MORE_FIELDS or (is_cursor and not is_last)))
            if announces:
                raise _paged(f"`{label(key)}`")


def _mentions_reauth(entries: list[Any], fields: IndexFields) -> bool:
    statuses = {NEEDS_REAUTH, *map(_normalized, fields.reauth_statuses)}
    values = list(entries)
    while values:
        value = values.pop()
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and _normalized(value) in statuses:
            return True
    return False


def _account(account: Any, entry: Any, connector: str, fields: IndexFields) -> IndexAccount:
    status = _getter(fields.status)(account)
    if not (isinstance(status, str) and status.strip()):
        raise _wrong(f"an account of {connector} has no text field `{fields.status}`", "status")
    status = _normalized(status)
    get_auth_type = _getter(fields.auth_type)
    return IndexAccount(
        connector,
        _text(_getter(fields.alias)(account)) or UNNAMED,
        NEEDS_REAUTH if status in map(_normalized, fields.reauth_statuses) else label(status),
        _private(_getter(fields.private)(account)),
        _text(get_auth_type(account)) or _text(get_auth_type(entry)),
        _flag(_getter(fields.key_verified)(account)),
        _flag(_getter(fields.can_remove)(account)),
    )


def _normalized(status: str) -> str:
    return status.strip().lower().replace("-", "_").replace(" ", "_")


@lru_cache(maxsize=64)
def _getter(path: str, otherwise: str | None = None) -> Callable[[Any], Any]:
    steps = path.split(".")

    def get(root: Any) -> Any:
        value = root
        for step in steps:
            value = value.get(step, _MISSING) if isinstance(value, dict) else _MISSING
        if otherwise and (value is _MISSING or value is None):
            return _getter(otherwise)(root)
        return value

    return get


def _text(value: Any) -> str | None:
    if type(value) is str:
        return value or None
    return str(value) if type(value) is int else None


def _private(value: Any) -> bool | None:
    return _SCOPE_WORDS.get(value.lower()) if isinstance(value, str) else _flag(value)


def _flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None


def _wrong(what: str, setting: str) -> ReadError:
    return bad_response(
        f"in the index, {what}. Run `corespeed-exporter shape` and put the right field in "
        f"index_fields.{setting}, or report its output if none fits"
    )


def _paged(by: str) -> ReadError:
    return bad_response(
        f"the index announces another page in {by}, and paging is not supported. Report this with the output of "
        "`corespeed-exporter shape`, or set index_fields.ignore_paging if the reply is in fact whole"
    )

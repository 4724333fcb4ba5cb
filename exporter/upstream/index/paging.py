"""Whether the index goes on, and where."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import httpx

from exporter.config.addresses import same_origin
from exporter.config.index_fields import IndexFields
from exporter.model.failures import ReadError, Trouble, bad_response
from exporter.text import label

_SECTIONS = (
    "pagination",
    "paging",
    "meta",
    "metadata",
    "response_metadata",
    "links",
    "_links",
    "page_info",
    "pageInfo",
)
# Field names here are lower-case and without underscores.
_MORE = {"hasmore", "hasnext", "hasnextpage", "more"}
_NEXT = re.compile(r"next(page)?(cursor|token|url|link|offset)?|continuation(token)?")
_TOTAL = {"total", "totalcount", "totalitems", "totalresults"}
_PAGE_COUNT = {"pages", "totalpages", "pagecount", "lastpage"}


class Onward(NamedTuple):
    """An address, or a cursor, and where it was found."""

    value: str
    found_in: str
    is_address: bool


class Received(NamedTuple):
    pages: int
    connectors: int
    accounts: int | None  # where a total may count them, as in a flat list that is transformed


def find_onward(documents: list[Any], link: str | None, received: Received, fields: IndexFields) -> Onward | None:
    """`documents` is the transform's result, which may give a cursor of its own, and then the reply."""
    if fields.ignore_paging:
        return None
    if link:
        return Onward(link, "the Link header", is_address=True)
    found = [
        (key.lower().replace("_", ""), f"`{label(key)}`", value)
        for document in documents
        for section in _sections(document, fields.list.split("."))
        for key, value in section.items()
    ]
    says_more = [place for name, place, value in found if name in _MORE and value]
    # The last page may still have a cursor, for whatever is added later.
    if says_more or not any(name in _MORE and value is False for name, _, value in found):
        # A bare `cursor` may be this page's own, and `endCursor` is there on the last page too.
        cursors = [each for each in found if _NEXT.fullmatch(each[0])] or [
            each for each in found if each[0] == "cursor" or (each[0] == "endcursor" and says_more)
        ]
        for _, place, value in cursors:
            if value:
                return _onward(place, value)
    for place in says_more or [place for name, place, value in found if _counts_more(name, value, received)]:
        raise _cannot_follow(place)
    return None


def next_url(onward: Onward, current: str, first: str, fields: IndexFields) -> str:
    try:
        if not onward.is_address:
            return str(httpx.URL(first).copy_set_param(fields.cursor_param, onward.value))
        url = httpx.URL(current).join(onward.value)
    except (httpx.InvalidURL, ValueError):
        raise _cannot_follow(onward.found_in) from None
    if url.userinfo or not same_origin(url, first):
        raise paging_error(f"announces another page in {onward.found_in}, on another origin, where no key is sent")
    return str(url.copy_with(fragment=None))


def paging_error(what: str) -> ReadError:
    return bad_response(f"the index {what}", Trouble.INDEX_PAGING)


def _sections(document: Any, steps: list[str]) -> Iterator[dict[str, Any]]:
    """Each object on the way to the list of connectors, and the parts of it that are about paging."""
    for step in steps:
        if not isinstance(document, dict):
            return
        sections = [document]
        for section in sections:
            sections += (section[name] for name in _SECTIONS if isinstance(section.get(name), dict))
        yield from sections
        document = document.get(step)


def _onward(place: str, value: Any) -> Onward:
    if isinstance(value, dict) and isinstance(value.get("href"), str):
        return Onward(value["href"], place, is_address=True)
    if type(value) not in {str, int}:
        raise _cannot_follow(place)
    # A cursor in base64 can start with a slash.
    is_address = not re.search("cursor|token", place.lower()) and str(value).startswith(("/", "?", "http:", "https:"))
    return Onward(str(value), place, is_address)


def _counts_more(name: str, value: Any, received: Received) -> bool:
    if type(value) is not int:
        return False
    if name in _TOTAL:
        return value > received.connectors and value != received.accounts
    return name in _PAGE_COUNT and value > received.pages


def _cannot_follow(place: str) -> ReadError:
    return paging_error(f"announces another page in {place}, and gives no link or cursor for it")

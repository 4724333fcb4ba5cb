"""Says why a toolset is missing, what stands in a call's way, and how a contract fails. Every output shares these."""

from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import Literal, NamedTuple

from exporter.config.entries import ExpectedAccount, ExpectedTool
from exporter.model.reads import Kind
from exporter.model.summaries import (
    ABSENT,
    MANAGE,
    OWN_SERVER_PREFIX,
    SWITCHABLE,
    UNPREFIXED,
    Digests,
    IndexSummary,
    ListedTool,
    folded,
    is_session_gated,
    toolset_of,
)
from exporter.store.principals import View


class Cause(StrEnum):
    NOT_CONNECTED = "not_connected"
    NOT_SHARED = "not_shared"
    CAPABILITY_OFF = "capability_off"
    NOT_OFFERED = "not_offered"
    UNEXPLAINED = "unexplained"

    @property
    def inferred(self) -> bool:
        """Tell whether the cause is our inference from the index's silence, and not something that it states."""
        return self in {Cause.CAPABILITY_OFF, Cause.NOT_OFFERED}


class Block(StrEnum):
    NEEDS_REAUTH = "needs_reauth"
    JWT_SESSION_REQUIRED = "jwt_session_required"


class Expectation(NamedTuple):
    toolset: str
    expect: Literal["present", "absent"]
    met: bool
    cause: Cause | None


def absence_cause(view: View, toolset: str) -> Cause:
    index = view.index
    if index is None or toolset in {MANAGE, UNPREFIXED} or toolset.startswith(OWN_SERVER_PREFIX):
        return Cause.UNEXPLAINED
    connector = view.fields.connector_of(toolset)
    if connector not in _folded_names(index.connectors) and connector not in _folded_names(view.offered):
        return Cause.CAPABILITY_OFF if toolset in SWITCHABLE else Cause.NOT_OFFERED
    if view.accounts_behind(toolset):
        return Cause.UNEXPLAINED
    return _without_an_account(view)


@lru_cache(maxsize=64)
def _folded_names(connectors: frozenset[str]) -> frozenset[str]:
    return frozenset(map(folded, connectors))


def _without_an_account(view: View) -> Cause:
    return Cause.NOT_SHARED if view.kind is Kind.AGENT else Cause.NOT_CONNECTED


def gaps(view: View) -> dict[str, Cause]:
    """Return why each toolset is missing. The name "" stands for every offered connector that has no account."""
    if view.index is None or view.tools is None:
        return {}
    listed = view.fields.connectors_of(view.tools.toolsets)
    missing = {account.connector for account in view.index.accounts if folded(account.connector) not in listed}
    missing |= SWITCHABLE - view.tools.toolsets.keys()
    return {"": _without_an_account(view), **{toolset: absence_cause(view, toolset) for toolset in sorted(missing)}}


def wholly_broken(index: IndexSummary) -> set[str]:
    """Return the folded names of the connectors that have no account left to serve a call."""
    broken = {folded(account.connector) for account in index.accounts if account.needs_reauth}
    return broken - {folded(account.connector) for account in index.accounts if not account.needs_reauth}


def blocked_tools(view: View) -> dict[Block, int]:
    """Count the listed tools that will refuse a call, by reason. A reason that cannot be judged is left out."""
    blocked = {}
    if view.tools is not None:
        if view.index is not None:
            broken = wholly_broken(view.index)
            counts = (count for name, count in view.tools.toolsets.items() if view.fields.connector_of(name) in broken)
            count = sum(counts)
            if count or not view.index.held:
                blocked[Block.NEEDS_REAUTH] = count
        if view.kind.is_api_key:
            blocked[Block.JWT_SESSION_REQUIRED] = view.tools.session_gated
    return blocked


def toolset_block(view: View, toolset: str) -> Block | None:
    return Block.NEEDS_REAUTH if view.index and view.fields.connector_of(toolset) in wholly_broken(view.index) else None


def refuses_its_key(view: View, tool: str) -> bool:
    return view.kind.is_api_key and is_session_gated(tool)


def tool_block(view: View, name: str) -> Block | None:
    if refuses_its_key(view, name):
        return Block.JWT_SESSION_REQUIRED
    return toolset_block(view, toolset_of(name, view.principal.access.toolset_separator))


def expectations(view: View) -> Iterator[Expectation]:
    """Yield each expected toolset with whether it is as expected. Yield none while the list is unread."""
    for name in sorted(view.principal.expect.present):
        if (listed := view.lists(name)) is not None:
            yield Expectation(name, "present", listed, None if listed else absence_cause(view, name))
    for name in sorted(view.principal.expect.absent):
        if (listed := view.lists(name)) is not None:
            yield Expectation(name, "absent", not listed, None)


class ToolCheck(NamedTuple):
    tool: str
    failures: list[str]  # `absent`, or the parts that differ
    toolset: str
    toolset_cause: Cause | None = None  # if the whole toolset is missing


def tool_checks(view: View) -> Iterator[ToolCheck]:
    for expected in view.principal.expect.tools:
        # A name that a reload has just added is unknown until the next read.
        if view.tools and (found := view.tools.named.get(expected.name)) is not None:
            toolset = toolset_of(expected.name, view.principal.access.toolset_separator)
            cause = None if found or toolset in view.tools.toolsets else absence_cause(view, toolset)
            yield ToolCheck(expected.name, _changed(expected, found) if found else [ABSENT], toolset, cause)


def _changed(expected: ExpectedTool, found: frozenset[ListedTool]) -> list[str]:
    pinned = {part: digest for part in Digests._fields if (digest := getattr(expected, part))}
    return [part for part, digest in pinned.items() if not all(each.matches(part, digest) for each in found)]


def account_checks(view: View) -> Iterator[tuple[ExpectedAccount, bool]]:
    if view.index and view.principal.expect.accounts:
        held = view.index.names()
        for expected in view.principal.expect.accounts:
            if not view.lacks_accounts_for_a_listed(expected.connector):
                yield expected, (expected.connector, expected.account) in held

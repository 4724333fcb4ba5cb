"""From what a read returned to what is kept of it. Tool names end here."""

from collections import Counter
from functools import lru_cache
from itertools import repeat

from exporter.config.fields import MAX_ALIAS_LENGTH
from exporter.config.limits import Limits
from exporter.model.callers import Kind
from exporter.model.failures import past_limit
from exporter.model.summaries import Account, IndexSummary, Scope, ToolsSummary, shown_name
from exporter.model.toolsets import MANAGE, is_session_gated, toolset_of
from exporter.text import digest, label
from exporter.upstream.index.parsing import Index, IndexAccount

_SCOPES = {True: Scope.PRIVATE, False: Scope.SHARED, None: Scope.UNKNOWN}
_FLAGS = {True: "true", False: "false", None: "unknown"}


def summarize_index(index: Index, kind: Kind, *, hash_aliases: bool) -> IndexSummary:
    names = {account.alias: shown_name(account.alias, hashed=hash_aliases) for account in index.accounts}
    accounts = sorted(_account(account, names[account.alias], kind) for account in index.accounts)
    aliases = {name: alias[:MAX_ALIAS_LENGTH] for alias, name in names.items() if name != alias}
    return IndexSummary(_one_copy_of(index.connectors), tuple(accounts), aliases)


def _account(account: IndexAccount, name: str, kind: Kind) -> Account:
    return Account(
        account.connector,
        name,
        Scope.SHARED if kind is Kind.AGENT else _SCOPES[account.private],
        account.status,
        label(account.auth_type or "unknown"),
        _FLAGS[account.key_verified],
        _FLAGS[account.can_remove],
    )


@lru_cache(maxsize=64)
def _one_copy_of(connectors: frozenset[str]) -> frozenset[str]:
    """The principals of an organization are all offered the same connectors."""
    return connectors


def summarize_tools(names: set[str], separator: str, limits: Limits) -> ToolsSummary:
    counts = Counter(map(toolset_of, names, repeat(separator)))
    if len(counts) > limits.toolsets:
        raise past_limit("toolsets", limits.toolsets)
    toolsets: dict[str, int] = {}
    for toolset, count in sorted(counts.items()):
        shown = label(toolset)
        toolsets[shown] = toolsets.get(shown, 0) + count
    session_gated = sum(map(is_session_gated, names)) if MANAGE in counts else 0
    return ToolsSummary(len(names), toolsets, session_gated, digest("\0".join(sorted(names))))

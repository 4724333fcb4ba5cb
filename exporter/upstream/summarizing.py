"""From what a read returned to what is kept of it. Tool names end here."""

from collections import Counter
from functools import lru_cache
from itertools import repeat

from exporter.config.limits import Limits
from exporter.model.callers import Kind
from exporter.model.failures import past_limit
from exporter.model.summaries import WHOLE_CONNECTOR, Account, IndexSummary, Scope, ToolsSummary
from exporter.model.toolsets import MANAGE, is_session_gated, toolset_of
from exporter.text import digest, label, pseudonym
from exporter.upstream.index.parsing import Index, IndexAccount

_SCOPES = {True: Scope.PRIVATE, False: Scope.SHARED, None: Scope.UNKNOWN}
_FLAGS = {True: "true", False: "false", None: "unknown"}


def summarize_index(index: Index, kind: Kind, *, hash_aliases: bool) -> IndexSummary:
    accounts = sorted(_account(account, kind, hash_aliases) for account in index.accounts)
    return IndexSummary(_one_copy_of(index.connectors), tuple(accounts))


def _account(account: IndexAccount, kind: Kind, hash_alias: bool) -> Account:
    return Account(
        account.connector,
        label(pseudonym(account.alias) if hash_alias and account.alias != WHOLE_CONNECTOR else account.alias),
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

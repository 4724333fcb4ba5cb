"""What is kept of a read: counts and account states. Tool names end here."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from exporter.config.limits import Limits
from exporter.model.failures import past_limit
from exporter.model.toolsets import MANAGE, is_session_gated, toolset_of
from exporter.text import digest, label, pseudonym
from exporter.upstream.index.parsing import NEEDS_REAUTH, Index, IndexAccount
from exporter.upstream.secrets.credentials import Kind


class Scope(StrEnum):
    SHARED = "shared"
    PRIVATE = "private"
    UNKNOWN = "unknown"


_SCOPES = {True: Scope.PRIVATE, False: Scope.SHARED, None: Scope.UNKNOWN}
_FLAGS = {True: "true", False: "false", None: "unknown"}


class Account(NamedTuple):
    connector: str
    name: str
    scope: Scope
    status: str
    auth_type: str
    key_verified: str
    can_remove: str

    @property
    def needs_reauth(self) -> bool:
        return self.status == NEEDS_REAUTH


@dataclass(frozen=True, slots=True)
class IndexSummary:
    connectors: frozenset[str]
    accounts: tuple[Account, ...]

    def reauth_states(self) -> dict[tuple[str, str, Scope], bool]:
        """Accounts that look alike are one entry, which is broken if any of them is."""
        states: dict[tuple[str, str, Scope], bool] = {}
        for account in self.accounts:
            key = account.connector, account.name, account.scope
            states[key] = states.get(key, False) or account.needs_reauth
        return states

    def accounts_of(self, connector: str) -> list[Account]:
        return [account for account in self.accounts if account.connector == connector]


@dataclass(frozen=True, slots=True)
class ToolsSummary:
    total: int
    toolsets: dict[str, int]
    session_gated: int
    fingerprint: int


def summarize_index(index: Index, kind: Kind, *, hash_aliases: bool) -> IndexSummary:
    accounts = sorted(_account(account, kind, hash_aliases) for account in index.accounts)
    return IndexSummary(_one_copy_of(index.connectors), tuple(accounts))


def _account(account: IndexAccount, kind: Kind, hash_alias: bool) -> Account:
    return Account(
        account.connector,
        label(pseudonym(account.alias) if hash_alias else account.alias),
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


def summarize_tools(names: set[str], limits: Limits) -> ToolsSummary:
    counts = Counter(map(toolset_of, names))
    if len(counts) > limits.toolsets:
        raise past_limit("toolsets", limits.toolsets)
    toolsets: dict[str, int] = {}
    for toolset, count in sorted(counts.items()):
        shown = label(toolset)
        toolsets[shown] = toolsets.get(shown, 0) + count
    session_gated = sum(map(is_session_gated, names)) if MANAGE in counts else 0
    return ToolsSummary(len(names), toolsets, session_gated, digest("\0".join(sorted(names))))

"""PromQL that both dashboards use. It builds on the recording rules, which merge replicas and viewers."""

from dashboards.parts import UNKNOWN

ACCOUNT = "org, connector, account, owner"
ACCOUNT_WORDS = {1: ("Needs reauth", "red"), 0: ("Not flagged", "blue"), -1: UNKNOWN}


def seen_by(who: str) -> str:
    return f"and on ({ACCOUNT}) corespeed:account_view:known{{{who}}}"


def broken(who: str) -> str:
    return f"(corespeed:account:needs_reauth == 1 {seen_by(who)})"


def configured(who: str) -> str:
    """The sources that are meant to be read, also while their process is missing."""
    up = f"corespeed_source_up{{{who}}}"
    missing = f"last_over_time({up}[1d]) unless on (cluster, namespace, job) corespeed:fleet:whole"
    return f"group by (org, principal, source) ({up} or {missing})"


def unread(who: str) -> str:
    return f"({configured(who)} unless on (org, principal, source) corespeed:source:current)"


def count_or_known_zero(things: str, who: str, source: str) -> str:
    """0 only if every selected principal was read. Otherwise nothing, which shows as unknown."""
    which = f'{who}, source="{source}"'
    return f"count({things}) or (0 * count(corespeed:source:current{{{which}}}) unless on () {unread(which)})"


def with_label(query: str, name: str, value: str) -> str:
    return f'label_replace({query}, "{name}", "{value}", "", "")'

"""What needs a person now."""

from grafana_foundation_sdk.builders import dashboard, table

from dashboards.parts import SINCE, Column, board, graph, link_column, listing, number, timeline
from dashboards.queries import (
    ACCOUNT,
    ACCOUNT_WORDS,
    broken,
    configured,
    count_or_known_zero,
    seen_by,
    unread,
    with_label,
)
from exporter.diagnosis.advice import CONNECTORS_PAGE

WHO = 'org=~"$org", principal=~"$principal"'
AFFECTED = f"corespeed:account_view:known{{{WHO}}} and on ({ACCOUNT}) corespeed:account:needs_reauth == 1"
WHILE_READ = f'and on (org) corespeed:source:current{{{WHO}, source="connectors"}}'
IN_SIGHT = (
    f"and on ({ACCOUNT}) (corespeed:account_view:known "
    'and on (org, principal) corespeed:source:current{source="connectors"})'
)
PRINCIPAL_PAGE = (
    "/d/corespeed-principal?${datasource:queryparam}&${__url_time_range}"
    "&var-org=${__data.fields.org:percentencode}&var-principal=${__data.fields.principal:percentencode}"
)


def overview() -> dashboard.Dashboard:
    page = board("CoreSpeed / Overview", "corespeed-overview", __doc__, one_principal=False)
    _headlines(page)
    _accounts(page.with_row(dashboard.Row("Accounts")))
    _principals(page.with_row(dashboard.Row("Principals")))
    _exporter(page.with_row(dashboard.Row("The exporter")))
    return page


def _headlines(page: dashboard.Dashboard) -> None:
    firing = 'ALERTS{alertname=~"CoreSpeed.+", alertstate="firing", org=~"$org|"}'
    for panel in [
        number(
            "Broken accounts",
            "Distinct accounts last known to need reauthorization. 0 only when every selected principal was read.",
            count_or_known_zero(broken(WHO), WHO, "connectors"),
            from_one="red",
        ),
        number(
            "Principals affected",
            "Principals that see at least one broken account.",
            count_or_known_zero(f"group by (org, principal) ({AFFECTED})", WHO, "connectors"),
            from_one="red",
        ),
        number(
            "Principals unread",
            "Principals with a source that no replica can read now. What they would show is unknown.",
            f"count(group by (org, principal) {unread(WHO)}) or 0 * count({configured(WHO)})",
            from_one="orange",
        ),
        number(
            "Unmet expectations",
            "Entries of `expect` that the tool list does not meet.",
            count_or_known_zero(f"corespeed:expectation:unmet{{{WHO}}}", WHO, "tools"),
            from_one="orange",
        ),
        number(
            "Alerts firing",
            "CoreSpeed alerts for the selected organizations and for the exporter itself, before inhibition.",
            f"count({firing}) or 0 * count(corespeed:fleet:whole)",
            from_one="red",
        ),
        number(
            "Principals watched",
            "Distinct principals, however many replicas poll them.",
            f"count(group by (org, principal) (corespeed_principal_info{{{WHO}}}))",
            from_one="blue",
        ),
    ]:
        page.with_panel(panel)


def _broken_accounts() -> table.Panel:
    def milliseconds(rule: str, selector: str = "") -> str:
        return f"1000 * max by ({ACCOUNT}) (corespeed:account:{rule}{selector} {seen_by(WHO)})"

    since = milliseconds("broken_since")
    shared = f'{since} and on (org, connector, account) corespeed_account_needs_reauth{{scope="shared"}}'
    scopes = {"private": milliseconds("broken_since", '{owner!=""}'), "shared": shared, "unknown": since}
    with_scope = f" or on ({ACCOUNT}) ".join(with_label(query, "scope", name) for name, query in scopes.items())
    panel = listing(
        "Accounts to reauthorize",
        "Each broken account once. The account links to the fix; rotating a CoreSpeed key will not help. "
        "A row stays while its account cannot be read, and Last confirmed then grows old.",
        ["org", "connector", "account", "scope", "owner"],
        [
            Column("Broken since", with_scope, SINCE),
            Column("Last confirmed", milliseconds("confirmed_at"), SINCE),
            Column("Principals affected", f"count by ({ACCOUNT}) ({AFFECTED})"),
        ],
        width=24,
    )
    return link_column(panel, "account", "Reauthorize in CoreSpeed", CONNECTORS_PAGE)


def _accounts(page: dashboard.Dashboard) -> None:
    page.with_panel(_broken_accounts())
    page.with_panel(
        graph(
            "Reauth drift",
            "Distinct broken accounts, and the whole organization's rise over its best in 24 hours. "
            "A gap is a time when no index could be read.",
            "none",
            {
                "{{org}} broken": f"sum by (org) (corespeed:account:needs_reauth {seen_by(WHO)}) {WHILE_READ}",
                "{{org}} drift": f"corespeed:org:drift {WHILE_READ}",
            },
        )
    )
    page.with_panel(
        timeline(
            "Account states",
            "Accounts that were broken at some time in this range. Grey is a time when nobody could read one.",
            "{{org}} {{connector}} {{account}} {{owner}}",
            f"max by ({ACCOUNT}) ((corespeed:account:needs_reauth {IN_SIGHT} "
            "or 0 * corespeed:account:needs_reauth - 1) "
            f'{seen_by(WHO)} and last_over_time(corespeed:account:broken_since{{org=~"$org"}}[$__range] @ end()))',
            ACCOUNT_WORDS,
        )
    )


def _principals(page: dashboard.Dashboard) -> None:
    def per_principal(metric: str, more: str = "") -> str:
        return f"max by (org, principal) (corespeed_{metric}{{{WHO}{more}}})"

    everyone = f"0 * group by (org, principal) ({configured(WHO)})"
    tools = listing(
        "Tools listed and blocked",
        "Listed is neither healthy nor permitted: the blocked columns count only what is known to refuse. "
        "The session gate applies to API keys alone.",
        ["org", "principal"],
        [
            Column(
                "Sources unread",
                f"count by (org, principal) {unread(WHO)} or {everyone}",
            ),
            Column("Listed", per_principal("tools_listed")),
            Column("Blocked by reauth", per_principal("tools_blocked", ', reason="needs_reauth"')),
            Column("Session-gated", per_principal("tools_blocked", ', reason="jwt_session_required"')),
        ],
    )
    affected = listing(
        "Who is affected",
        "Each principal that sees a broken account.",
        ["org", "principal", "connector", "account"],
        [Column("State", f"group by (org, principal, connector, account) ({AFFECTED})", words=ACCOUNT_WORDS)],
    )
    for panel in tools, affected:
        page.with_panel(link_column(panel, "principal", "Open this principal", PRINCIPAL_PAGE))


def _exporter(page: dashboard.Dashboard) -> None:
    page.with_panel(
        graph(
            "Share of reads that fail",
            "By reason, over all organizations. A share, so that replicas do not inflate it.",
            "percentunit",
            {
                "{{source}} {{reason}}": "(sum by (source, reason) "
                "(rate(corespeed_exporter_poll_failures_total[$__rate_interval])) > 0) / on (source) group_left "
                "sum by (source) (rate(corespeed_exporter_polls_total[$__rate_interval]))",
                "{{source}} all reasons": "sum by (source) "
                "(rate(corespeed_exporter_poll_failures_total[$__rate_interval])) "
                "/ (sum by (source) (rate(corespeed_exporter_polls_total[$__rate_interval])) > 0)",
            },
            width=8,
        )
    )
    page.with_panel(
        graph(
            "Age of the oldest read",
            "The longest time since a principal's last successful read on any replica. "
            "It stays near the interval while polling keeps up.",
            "s",
            {
                "{{source}}": "time() - min by (source) (max by (org, principal, source) "
                f"(corespeed_source_last_success_timestamp_seconds{{{WHO}}}))"
            },
            width=8,
        )
    )
    page.with_panel(
        listing(
            "Processes",
            "Each exporter process, with its shard, counted from 0, and whether it took its latest settings.",
            ["instance", "version", "index", "count"],
            [
                Column(
                    "Settings",
                    "max by (instance, version, index, count) (corespeed_exporter_config_last_reload_successful "
                    "* ignoring (version) group_left (version) corespeed_exporter_build_info "
                    "* ignoring (version, index, count) group_left (index, count) corespeed_exporter_shard_info)",
                    words={1: ("Loaded", "green"), 0: ("Refused", "red")},
                )
            ],
            width=8,
        )
    )

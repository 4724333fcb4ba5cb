"""One principal's accounts, tools, expectations, probes and reads."""

from grafana_foundation_sdk.builders import dashboard

from dashboards.parts import SINCE, UNKNOWN, Column, board, graph, link_column, listing, matrix, timeline
from dashboards.queries import ACCOUNT_WORDS, configured, with_label
from exporter.diagnosis.advice import CONNECTORS_PAGE

WHO = 'org=~"$org", principal="$principal"'


def principal() -> dashboard.Dashboard:
    page = board("CoreSpeed / Principal", "corespeed-principal", __doc__, one_principal=True)
    _accounts_and_tools(page)
    _comparison(page.with_row(dashboard.Row("Why does a teammate see it and I don't?")))
    _intent(page.with_row(dashboard.Row("Expectations and probes")))
    _reads(page.with_row(dashboard.Row("Reads")))
    return page


def _own(metric: str, by: str = "", merge: str = "max") -> str:
    return f"{merge} by ({by}) (corespeed_{metric}{{{WHO}}})"


def _accounts_and_tools(page: dashboard.Dashboard) -> None:
    identity = "connector, account, scope"
    accounts = listing(
        "Accounts",
        "What the index says. Not flagged is no proof that a token works: an idle one can die unnoticed.",
        ["connector", "account", "scope", "status", "auth_type"],
        [
            Column(
                "State",
                f"{_own('account_info', f'{identity}, status, auth_type')} "
                f"* on ({identity}) group_left {_own('account_needs_reauth', identity)}",
                words=ACCOUNT_WORDS,
            )
        ],
    )
    page.with_panel(link_column(accounts, "account", "Open in CoreSpeed", CONNECTORS_PAGE))
    page.with_panel(
        listing(
            "Tools by toolset",
            "Listed is neither healthy nor permitted.",
            ["toolset"],
            [Column("Listed", _own("toolset_tools", "toolset"))],
        )
    )
    page.with_panel(
        graph(
            "Tools listed and blocked",
            "Blocked counts only listed tools that are known to refuse. A gap is a time when that was unknown.",
            "none",
            {"listed": _own("tools_listed"), "blocked: {{reason}}": _own("tools_blocked", "reason")},
        )
    )
    # A subquery over the merged series, so that a new pod or a second replica is no change.
    page.with_panel(
        graph(
            "Changes of the list",
            "How often the set of listed names changed in the hour before, going by its fingerprint. "
            "A renamed tool shows here even though no count moves.",
            "none",
            {"changes": f"changes({_own('tools_fingerprint')}[1h:1m]) and {_own('tools_fingerprint')}"},
        )
    )


def _comparison(page: dashboard.Dashboard) -> None:
    same_org = f"and on (org) {configured(WHO)}"
    listed = f"max by (org, principal, toolset) (corespeed_toolset_tools {same_org})"
    was_read = f"group by (org) (corespeed_tools_listed{{{WHO}}})"
    others = (
        f"(count by (org, toolset) ({listed}) and on (org) {was_read} unless {_own('toolset_tools', 'org, toolset')})"
    )

    # The exporter names each cause. A teammate's account shows that the connector is offered.
    causes, per_toolset = _own("unlisted_cause", "org, toolset, cause"), "on (org, toolset)"
    general = f'max by (org, cause) (corespeed_unlisted_cause{{{WHO}, toolset=""}})'
    accounts = f"group by (org, connector) (corespeed_account_needs_reauth {same_org})"
    offered = f'label_replace({accounts}, "toolset", "$1", "connector", "(.*)")'
    gaps = (
        f"{others} * {per_toolset} group_left (cause) {causes} "
        f"or {per_toolset} ({others} and {per_toolset} {offered}) * on (org) group_left (cause) {general} "
        f"or {per_toolset} {with_label(others, 'cause', 'unknown')}"
    )
    page.with_panel(
        listing(
            "Listed for teammates, but not for this principal",
            "Toolsets that others in the organization are listed, with the cause. "
            "`corespeed-exporter explain` says who can change it. "
            ""
            "Empty also while this principal's list is unread.",
            ["org", "toolset", "cause"],
            [Column("Teammates listed it", gaps)],
            width=24,
        )
    )
    # One row marks whose list is known, since an empty cell alone could mean either absent or unread.
    known = f"max by (org, principal) (corespeed_tools_listed {same_org})"
    everyone = "-group by (org, principal) (" + configured('org=~"$org", source="tools"') + f" {same_org})"
    page.with_panel(
        matrix(
            "Toolsets by principal",
            "Tools listed for each principal of the organization. A dash is a toolset that is not listed, "
            "unless the row (all tools) says that the principal's list is unknown.",
            "toolset",
            "principal",
            f"{with_label(f'{known} or {everyone}', 'toolset', '(all tools)')} or {listed}",
            {-1: UNKNOWN},
        )
    )


def _intent(page: dashboard.Dashboard) -> None:
    met = _own("expectation_met", "toolset, expect")
    page.with_panel(
        listing(
            "Expectations",
            "The entries of `expect`, with the cause of each absence. An unread list meets and violates nothing.",
            ["toolset", "expect", "cause"],
            [
                Column(
                    "State",
                    f"({_own('toolset_absent', 'toolset, cause')} * on (toolset) group_left (expect) ({met} == 0)) "
                    f"or on (toolset) {met}",
                    words={1: ("Met", "green"), 0: ("Not met", "red")},
                )
            ],
        )
    )
    succeeded = _own("probe_success", "probe", "min")
    page.with_panel(
        listing(
            "Probes",
            "The latest run of each probe, on the replica where it went worst.",
            ["probe", "code"],
            [
                Column(
                    "Outcome",
                    f"0 * {_own('probe_failure', 'probe, code')} or on (probe) {succeeded}",
                    words={1: ("Succeeded", "green"), 0: ("Failed", "red")},
                ),
                Column("Failures in a row", _own("probe_consecutive_failures", "probe")),
                Column("Last run", f"1000 * {_own('probe_last_run_timestamp_seconds', 'probe')}", SINCE),
            ],
        )
    )


def _reads(page: dashboard.Dashboard) -> None:
    page.with_panel(
        graph(
            "Read times",
            "How long the latest read of each source took, on the slowest replica.",
            "s",
            {"{{source}}": _own("source_duration_seconds", "source")},
        )
    )
    page.with_panel(
        timeline(
            "Failure reasons",
            "When each source failed on any replica, and why. Empty if none did.",
            "{{source}} {{reason}}",
            f"{_own('source_failure', 'source, reason')} "
            f'or max by (source, reason) (corespeed:fact:standing{{{WHO}, reason="stalled"}} ^ 0)',
            {1: ("Failing", "red")},
        )
    )

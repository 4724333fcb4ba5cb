"""Every metric, declared once. These names are a public interface; docs/metrics.md describes them."""

from dataclasses import dataclass

from prometheus_client import Metric


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    help: str
    labels: tuple[str, ...]
    type: str = "gauge"

    def empty(self) -> Metric:
        name = self.name.removesuffix("_total") if self.type == "counter" else self.name
        return Metric(name, self.help, self.type)


PER_PRINCIPAL: list[Family] = []
PER_EXPORTER: list[Family] = []


def _principal(name: str, help_text: str, *labels: str) -> Family:
    PER_PRINCIPAL.append(Family(f"corespeed_{name}", help_text, labels))
    return PER_PRINCIPAL[-1]


def _exporter(name: str, help_text: str, *labels: str) -> Family:
    metric_type = "counter" if name.endswith("_total") else "gauge"
    PER_EXPORTER.append(Family(f"corespeed_exporter_{name}", help_text, labels, metric_type))
    return PER_EXPORTER[-1]


_ACCOUNT = ("connector", "account", "scope")

PRINCIPAL_INFO = _principal("principal_info", "A principal that this exporter polls as.", "kind")

SOURCE_UP = _principal("source_up", "Whether the latest read of the source succeeded.", "source")
SOURCE_FAILURE = _principal("source_failure", "Why the source is failing, while it is.", "source", "reason")
SOURCE_LAST_SUCCESS = _principal(
    "source_last_success_timestamp_seconds", "When the source was last read in full.", "source"
)
SOURCE_DURATION = _principal("source_duration_seconds", "How long the latest read took.", "source")

CONNECTORS_LISTED = _principal("connectors_listed", "Connectors in the index.")
ACCOUNTS = _principal("accounts", "Accounts in the index, by status.", "status")
ACCOUNT_NEEDS_REAUTH = _principal(
    "account_needs_reauth", "Whether the index says that the account needs reauthorization.", *_ACCOUNT
)
ACCOUNT_INFO = _principal(
    "account_info",
    "What the index says about the account.",
    *_ACCOUNT,
    *("status", "auth_type", "key_verified", "can_remove"),
)

TOOLS_LISTED = _principal("tools_listed", "Distinct tools listed. Listed is neither healthy nor permitted.")
TOOLSET_TOOLS = _principal("toolset_tools", "Distinct tools listed in the toolset.", "toolset")
TOOLS_BLOCKED = _principal("tools_blocked", "Listed tools known to refuse a call. Others may too.", "reason")
TOOLS_FINGERPRINT = _principal("tools_fingerprint", "A 48-bit digest of the set of listed names.")
EXPECTATION_MET = _principal("expectation_met", "Whether the list is as expected.", "toolset", "expect")
TOOLSET_ABSENT = _principal("toolset_absent", "Why an expected toolset is not listed.", "toolset", "cause")

PROBE_SUCCESS = _principal("probe_success", "Whether the latest run of the probe succeeded.", "probe")
PROBE_LAST_RUN = _principal("probe_last_run_timestamp_seconds", "When the probe last ran.", "probe")
PROBE_STREAK = _principal("probe_consecutive_failures", "Runs of the probe that failed in a row.", "probe")
PROBE_FAILURE = _principal("probe_failure", "Why the probe is failing, while it is.", "probe", "code")

BUILD_INFO = _exporter("build_info", "The version of the exporter.", "version")
SHARD_INFO = _exporter("shard_info", "The shard that this process polls.", "index", "count")
POLLS = _exporter("polls_total", "Reads finished, whatever the outcome.", "source")
POLL_FAILURES = _exporter("poll_failures_total", "Reads that failed.", "source", "reason")
RELOAD_SUCCESSFUL = _exporter("config_last_reload_successful", "Whether the latest reload was accepted.")
KEY_DIRS_UNREADABLE = _exporter("key_dirs_unreadable", "Key folders that cannot be listed.")

"""What to tell a person about each cause, and who can fix it."""

from exporter.diagnosis.causes import Block, Cause
from exporter.ledger.reads import View
from exporter.model.failures import Reason
from exporter.model.toolsets import OWN_SERVER_PREFIX
from exporter.upstream.calls import ProbeCode

CONNECTORS_PAGE = "https://app.corespeed.io/connectors"

REAUTHORIZE = f"Reauthorize it at {CONNECTORS_PAGE}. Rotating the CoreSpeed key will not help."
LISTED_IS_NOT_PERMITTED = (
    "Listed is neither healthy nor permitted: a billing hold, a spend cap, an approval policy "
    "or a token that died while idle shows only when a tool is called."
)
UNKNOWN_STATUS = (
    "If it means that the account is broken, add it to index_fields.reauth_statuses. "
    "Until then it does not count as needing reauthorization."
)
LISTED_AGAINST_INTENT = "Disconnect the app or switch the capability off, or change expect.absent."

FOR_BLOCK = {
    Block.NEEDS_REAUTH: f"Every account of this connector needs reauthorization. A member must sign in again "
    f"at {CONNECTORS_PAGE}. Rotating the CoreSpeed key will not help.",
    Block.JWT_SESSION_REQUIRED: "It refuses API keys. Only a member's signed-in session can call it.",
}

FOR_REASON = {
    Reason.CREDENTIAL_UNREADABLE: "Mend the key file, which the next poll reads again, or the variable.",
    Reason.CREDENTIAL_REJECTED: "Give the principal a valid key. Agents that use this one are failing too.",
    Reason.SUSPENDED: "An administrator must lift the suspension. A new key will not help.",
    Reason.FORBIDDEN: "Check the proxy or firewall between the exporter and the upstream.",
    Reason.RATE_LIMITED: "Raise interval or tools_interval: polls may be using up an agent's allowance.",
    Reason.TIMEOUT: "Check the upstream and the network, or raise timeout.",
    Reason.NETWORK: "Check base_url, DNS, the proxy variables and SSL_CERT_FILE.",
    Reason.UPSTREAM_ERROR: "The fault is the upstream's. If it lasts, tell its operator.",
    Reason.BAD_RESPONSE: "Check base_url, and index_fields if a field is named above.",
    Reason.TOO_LARGE: "Raise the limit if a reply of this size is expected.",
    Reason.INTERNAL: "Report the log line that names the error.",
}

FOR_PROBE: dict[str, str] = {
    **{reason.value: advice for reason, advice in FOR_REASON.items()},
    ProbeCode.NEEDS_REAUTH: f"The account behind the tool is broken. {REAUTHORIZE}",
    ProbeCode.JWT_SESSION_REQUIRED: FOR_BLOCK[Block.JWT_SESSION_REQUIRED],
    ProbeCode.PAYMENT_REQUIRED: "The wallet is past its threshold. Whoever holds billing must top it up.",
    ProbeCode.KEY_SPEND_LIMIT_EXCEEDED: "The key is past its monthly cap. Raise it, or wait for next month.",
    ProbeCode.TOOL_ERROR: "The tool answered with an error. Check the probe's arguments.",
    ProbeCode.NOT_LISTED: "The tool is not listed, so it was not called. Run `corespeed-exporter explain`.",
    ProbeCode.NOT_READ_ONLY: "The tool is not marked read-only, so it was not called. Probe one that is.",
}


def for_absence(view: View, toolset: str, cause: Cause) -> str:
    match cause:
        case Cause.NOT_CONNECTED:
            return f"The app is offered, but this caller has no account for it. Connect it at {CONNECTORS_PAGE}."
        case Cause.NOT_SHARED:
            return (
                "The app is offered, but an agent sees only shared accounts and there is none. "
                f"A member can connect or share one at {CONNECTORS_PAGE}."
            )
        case Cause.CAPABILITY_OFF:
            return (
                "Inferred: this built-in is switched off, by the organization or for this caller. "
                "The organization's switch is the ceiling; a member key follows its creator's own."
            )
        case Cause.NOT_OFFERED:
            return (
                "Inferred: the index does not offer it to this organization. Check the spelling; "
                "it may also be a newer built-in that is switched off. Otherwise ask CoreSpeed."
            )
    if view.index is None:
        return "The index is unknown, so the cause cannot be told."
    if toolset.startswith(OWN_SERVER_PREFIX):
        return "Neither surface says why. Ask whoever registered this MCP server for the organization."
    if view.index.accounts_of(toolset):
        return "The app is connected, yet has no tools listed. CoreSpeed may have hidden or renamed them."
    return "Neither surface says why. Ask CoreSpeed."

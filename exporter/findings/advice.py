"""What to tell a person about each cause, and who can fix it."""

from collections.abc import Sequence

from exporter.findings.causes import Block, Cause, ToolCheck
from exporter.model.reads import Failure, ProbeCode, Reason, RootCause, Throttle
from exporter.model.summaries import ABSENT, OWN_SERVER_PREFIX
from exporter.model.times import format_duration, format_time
from exporter.store.principals import View
from exporter.text import some_of

APP = "https://app.corespeed.io"
CONNECTORS_PAGE = f"{APP}/connectors"

AT_CORESPEED = f"at {CONNECTORS_PAGE}. Rotating the CoreSpeed key will not help."
REAUTHORIZE = f"Reauthorize it {AT_CORESPEED}"
SOME_ACCOUNTS_BROKEN = f"A call that uses one of them will fail. {REAUTHORIZE}"
ACCOUNTS_UNKNOWN = "The index was not read, so the state of any account behind it is unknown."
SLOWED = (
    "A break is seen that much later, and data may expire between reads. "
    "Set rate_limit to the share that you can spare, raise tools_interval, or watch fewer principals."
)
RELOAD_REFUSED = "Fix the file. It is reloaded by itself, and until then a restart would fail."
PENDING = "Wait for the read, which takes at most an interval and a timeout. `preflight --wait` does that."
PROBE_PENDING = "Wait for its first run, which comes two intervals after a start. `preflight --wait` does that."
INVALID_DEFINITION = (
    "A client may refuse the tool, or the whole list. Ask the server's operator to give it an inputSchema "
    'with `"type": "object"`, whose `properties` is an object and whose `required` is a list.'
)
READS_DISAGREE = (
    f"This ends when the index shows an account again, or the toolset leaves the list. Look at {CONNECTORS_PAGE}, "
    "and run `corespeed-exporter shape` if the accounts are there. "
    "If the toolset is built in and needs no account, set it to null in index_fields.toolsets."
)
FLAPPING = "Reauthorizing it has not lasted. Look in the app's admin log for what revokes the token."
CRITICAL_ACCOUNT_GONE = (
    f"It was disconnected or renamed. Connect it at {CONNECTORS_PAGE}, or mute it if that was meant."
)
GONE = (
    f"It was disconnected, renamed or made private. Connect or share it at {CONNECTORS_PAGE}. "
    "If that was meant, mute it, and change the needs of the agents that used it."
)
REDEFINED = "Which tool is not recorded. To be told of one that an agent depends on, name it in expect.tools."
SESSION_GATED = "Only a member's signed-in session can call it."
ACCOUNT_IS_MISSING = '{connector}: the account "{account}" is expected, but is not in the index'
KEY_FOLDER = "Fix the path, the mount or the permissions, or take the folder out of the settings."
NO_PRINCIPALS = "Put a key in a key folder, or list a principal with the sources that this needs."
BY_OLD_SETTINGS = "The changed settings were refused, so this is judged by the old ones."
HASHED = "Aliases are shown as hashes (account_labels: hash). Search for a whole alias to find its account."
DRILL = "This is a drill, and says nothing about the real account."
LISTED_IS_NOT_PERMITTED = (
    "Listed is neither healthy nor permitted: a billing hold, a spend cap, an approval policy "
    "or a token that died while idle shows only when a tool is called."
)
UNKNOWN_STATUS = (
    "If the status means that an account is broken, add it to index_fields.reauth_statuses. "
    "If it means that an account works, add it to index_fields.healthy_statuses."
)
LISTED_AGAINST_INTENT = "Disconnect the app or switch the capability off, or change expect.absent."
TOOL_GONE = "It may be renamed or hidden. Find its new name, and update the agent and expect.tools."
TOOL_CHANGED = "Review the change, and test the agent against it. Then run `corespeed-exporter pin` for new digests."
ACCOUNT_GONE = (
    "It was disconnected, renamed or made private. "
    f"Connect or share it at {CONNECTORS_PAGE}, or change expect.accounts."
)

FOR_BLOCK = {
    Block.NEEDS_REAUTH: "Every account of this connector needs reauthorization. "
    f"A member must sign in again {AT_CORESPEED}",
    Block.JWT_SESSION_REQUIRED: f"It refuses API keys. {SESSION_GATED}",
}

FOR_REASON = {
    Reason.CREDENTIAL_UNREADABLE: "Fix the key file or variable.",
    Reason.CREDENTIAL_REJECTED: "Give the principal a valid credential. "
    f"A CoreSpeed key can expire as well as be revoked; a new one is made at {APP}/keys.",
    Reason.SUSPENDED: "An administrator must lift the suspension; a new key will not help.",
    Reason.FORBIDDEN: "Check the proxy or firewall between the exporter and the upstream.",
    Reason.RATE_LIMITED: "Set rate_limit, or raise the intervals: polls may be using up an agent's allowance.",
    Reason.TIMEOUT: "Check the upstream and the network, or raise timeout.",
    Reason.NETWORK: "Check base_url or mcp_url, DNS and the proxy variables.",
    Reason.UPSTREAM_ERROR: "The fault is the upstream's. If it lasts, tell its operator.",
    Reason.BAD_RESPONSE: "Check base_url and any proxy on the way. For a server that is not at /mcp, give mcp_url.",
    Reason.TOO_LARGE: "Raise the limit if a reply of this size is expected.",
    Reason.OUT_OF_FILES: "Raise its limit of open files (LimitNOFILE, ulimit -n), or lower concurrency.",
    Reason.INTERNAL: "Report the log line that names the error.",
}

FOR_ROOT_CAUSE = {
    RootCause.CLIENT_CERTIFICATE: "Give the principal tls.cert_file and tls.key_file, from an authority that the "
    "server trusts.",
    RootCause.UNTRUSTED_SERVER: "Check the host name and the certificate's dates. If its authority is a private one, "
    "add that to the system's store, or give it in tls.ca_file or SSL_CERT_FILE.",
    RootCause.TLS_HANDSHAKE: "Check that the server speaks https on this port. If it wants a client certificate, "
    "give tls.cert_file and tls.key_file.",
    RootCause.TLS_FILES: "Fix the files named under tls. The next poll reads them again.",
    RootCause.PROXY: "Check HTTPS_PROXY and its password, or add the host to NO_PROXY.",
    RootCause.NO_CREDENTIAL: "Give the principal a key, oauth2 or headers. If it has one, a proxy is dropping it.",
    RootCause.NO_ORGANIZATION: f"The member must open {APP} once, and sign in again.",
    RootCause.ORG_SUSPENDED: FOR_REASON[Reason.SUSPENDED],
    RootCause.SESSION_TOKEN: "A session token lives five minutes, so get it with api_key_command. "
    "An MCP OAuth token cannot read the index, and needs `sources: [tools]`.",
    RootCause.SCOPE: "Grant the scope to the client and add it to oauth2.scopes, or use a token that has it.",
    RootCause.KEY_FOR_ANOTHER_SERVER: "Give the principal this server's own credential.",
    RootCause.FILE_IN_A_KEY_FOLDER: "Put one CoreSpeed key in the file. If the file is not meant to be a principal, "
    "add its name to the key folder's `exclude`. Any other secret needs an entry in `principals`.",
    RootCause.COMMAND: "Run the command as the exporter's user. It must print the secret alone, and exit with 0.",
    RootCause.PIPE: "Have the secret manager write the secret to the pipe, and close it.",
    RootCause.OAUTH_CLIENT: "Check oauth2's client_id, secret, scopes and params with the identity provider.",
    RootCause.TOKEN_ENDPOINT: "Check oauth2.token_url, and the identity provider's health.",
    RootCause.REDIRECT: "Set mcp_url or base_url to the final address, with its closing slash if it has one.",
    RootCause.OLD_TRANSPORT: "Switch the server to Streamable HTTP, or put a bridge such as mcp-proxy in front of it.",
    RootCause.LOST_SESSION: "Have the load balancer keep a session on one backend, or make the server stateless.",
    RootCause.INDEX_SHAPE: "Run `corespeed-exporter shape`, and name the right field in index_fields. "
    "If the structure differs, reshape it with index_fields.transform.",
    RootCause.INDEX_PAGING: "If there is more, have index_fields.transform give a next_cursor, and name its parameter "
    "in index_fields.cursor_param. If the reply is whole, add that place to index_fields.not_paging.",
    RootCause.STRAY_STATUS: f"Look for a broken account at {CONNECTORS_PAGE}. If there is one, map the place with "
    "index_fields. If the place holds no account's present state, add it to index_fields.not_statuses.",
}

FOR_PROBE: dict[str, str] = {
    **{reason.value: advice for reason, advice in FOR_REASON.items()},
    ProbeCode.NEEDS_REAUTH: f"The account behind the tool is broken. {REAUTHORIZE}",
    ProbeCode.JWT_SESSION_REQUIRED: FOR_BLOCK[Block.JWT_SESSION_REQUIRED],
    ProbeCode.PAYMENT_REQUIRED: f"The wallet is past its threshold. The hold is lifted at {APP}/billing.",
    ProbeCode.KEY_SPEND_LIMIT_EXCEEDED: f"The key is past its monthly cap. Raise the cap at {APP}/keys.",
    ProbeCode.NOT_CONNECTED: f"This caller has no account for the app. Connect one at {CONNECTORS_PAGE}.",
    ProbeCode.AMBIGUOUS_ACCOUNT: "The connector has several accounts. Name one as `account` in the probe's arguments.",
    # These three are also reasons, and then it was the gateway that failed.
    ProbeCode.RATE_LIMITED: "The app or the gateway is limiting calls. Raise the probe's interval.",
    ProbeCode.TIMEOUT: "The app or the gateway did not answer in time. Check their status pages.",
    ProbeCode.UPSTREAM_ERROR: "The app or the gateway failed. Check their status pages.",
    ProbeCode.UPSTREAM_UNREACHABLE: "The gateway cannot reach the app. Check the app's status page.",
    ProbeCode.UPSTREAM_RESPONSE_INVALID: "The gateway cannot read the app's reply. If it lasts, tell CoreSpeed.",
    ProbeCode.TOOL_ERROR: "The tool answered with an error. Check the probe's arguments.",
    ProbeCode.NOT_LISTED: "The tool is not listed, so it was not called. Run `corespeed-exporter explain`.",
    ProbeCode.NOT_READ_ONLY: "The tool is not marked read-only, so it was not called. Probe one that is.",
}


def throttled(org: str, throttle: Throttle) -> str:
    why = "after the upstream answered 429" if throttle.learned else "by rate_limit"
    every = " and ".join(f"{source} every {format_duration(seconds)}" for source, seconds in throttle.intervals.items())
    return f"{org} is held to {throttle.per_minute:,.0f} requests a minute {why}, so it reads {every}."


def for_a_stall(throttle: Throttle | None) -> str:
    if throttle and throttle.learned:
        return f"The gateway is refusing requests with 429. {FOR_REASON[Reason.RATE_LIMITED]}"
    return "Polling is behind. Raise concurrency or interval, or add shards."


def reauthorize(unknown_status: str) -> str:
    """Return the fix for a broken account, whose status may since have become one that we do not know."""
    if not unknown_status:
        return REAUTHORIZE
    return (
        f'{REAUTHORIZE} Its status is now "{unknown_status}". '
        "If that means that it works, add it to index_fields.healthy_statuses."
    )


def no_account_found(toolset: str, *, is_an_app: bool) -> str:
    if is_an_app:
        return READS_DISAGREE
    return (
        f"If its connector has another name, set index_fields.toolsets: {{{toolset}: CONNECTOR}}. "
        f"If it is built in and needs no account, set index_fields.toolsets: {{{toolset}: null}}. "
        "Otherwise the index is incomplete: run `corespeed-exporter shape`."
    )


def connected_privately(owners: Sequence[str]) -> str:
    return f"Connected privately by {some_of(owners)}; ask them to share it."


def muted(until: float, reason: str) -> str:
    return f"Muted until {format_time(until)}: {reason}"


def unread(what: str, failure: Failure) -> str:
    return f"{what} cannot be read ({failure.reason}): {failure.detail}"


def for_failure(failure: Failure) -> str:
    return FOR_ROOT_CAUSE[failure.root_cause] if failure.root_cause else FOR_REASON[failure.reason]


def unmet_toolset(view: View, toolset: str, cause: Cause | None) -> tuple[str, str]:
    """Return what is wrong with an expected toolset, and the fix. Without a cause, it is listed and should not be."""
    if cause:
        return f"is expected but not listed ({cause})", for_absence(view, toolset, cause)
    return "is listed but expected to be absent", LISTED_AGAINST_INTENT


def unmet_tool(view: View, check: ToolCheck) -> tuple[str, str]:
    """Return what is wrong with an expected tool, and the fix."""
    if cause := check.toolset_cause:
        return f"is expected, but its toolset is not listed ({cause})", for_absence(view, check.toolset, cause)
    if check.failures == [ABSENT]:
        return "is expected, but its toolset is listed without it", TOOL_GONE
    return f"differs from its contract in: {', '.join(check.failures)}", TOOL_CHANGED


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
                f"Switch it on at {APP}/tools. The organization's switch is the ceiling; "
                "a member key follows its creator's settings, and an agent key its own."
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
    if view.accounts_behind(toolset):
        return (
            "The app is connected, yet has no tools listed under this name. CoreSpeed may have hidden or renamed them. "
            "If its toolset has another name than its connector, map them in index_fields.toolsets."
        )
    return "Neither surface says why. Ask CoreSpeed."

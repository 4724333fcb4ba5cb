"""Logs what a read changed. A poll that changes nothing is a debug line."""

from exporter.config.principals import Principal
from exporter.config.settings import Source
from exporter.diagnosis import advice
from exporter.logs import log
from exporter.model.failures import Failure
from exporter.model.summaries import IndexSummary, ToolsSummary
from exporter.upstream.index.parsing import KNOWN_STATUSES


def log_source(principal: Principal, source: Source, before: Failure | None, now: Failure | None) -> None:
    who = {"principal": principal.name, "org": principal.org, "source": source.value}
    if now is None:
        (log.info if before else log.debug)("source recovered" if before else "source read", **who)
    elif before and before.reason is now.reason:
        log.debug("source still failing", **who, reason=now.reason.value, detail=now.detail)
    else:
        log.warning("source failed", **who, reason=now.reason.value, detail=now.detail)


def log_accounts(principal: Principal, before: IndexSummary | None, now: IndexSummary) -> None:
    was, states = before.reauth_states() if before else {}, now.reauth_states()
    for key in sorted(was.keys() | states.keys()):
        connector, account, scope = key
        which = log.bind(
            principal=principal.name, org=principal.org, connector=connector, account=account, scope=scope.value
        )
        if key not in states:
            which.info("account removed")
        elif states[key] and not was.get(key):
            which.warning("account broke", fix=advice.REAUTHORIZE)
        elif was.get(key) and not states[key]:
            statuses = {each.status for each in now.accounts if (each.connector, each.name, each.scope) == key}
            if unknown := statuses - KNOWN_STATUSES:
                which.warning("account status unknown", status=min(unknown), fix=advice.UNKNOWN_STATUS)
            else:
                which.info("account mended")


def log_tools(principal: Principal, before: ToolsSummary | None, now: ToolsSummary) -> None:
    if before:
        log.info(
            "tool list changed",
            principal=principal.name,
            org=principal.org,
            tools_before=before.total,
            tools=now.total,
            toolsets_gone=sorted(before.toolsets.keys() - now.toolsets.keys()),
            toolsets_new=sorted(now.toolsets.keys() - before.toolsets.keys()),
        )


def log_probe(principal: Principal, probe: str, before: str | None, now: str | None) -> None:
    if now == before:
        return
    which = log.bind(principal=principal.name, org=principal.org, probe=probe)
    if now:
        which.warning("probe failed", code=now)
    else:
        which.info("probe recovered")

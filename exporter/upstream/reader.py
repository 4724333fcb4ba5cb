"""One read for one principal: from a credential to a summary or a failure, within the deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx

from exporter.config.principals import Principal
from exporter.config.settings import Probe, Settings, Source
from exporter.ledger.reads import PrincipalState
from exporter.logs import log
from exporter.model.durations import format_duration
from exporter.model.failures import Failure, ReadError, Reason
from exporter.model.summaries import IndexSummary, ToolsSummary, summarize_index, summarize_tools
from exporter.upstream.calls import ProbeCode, call_if_read_only
from exporter.upstream.exchange import Exchange
from exporter.upstream.index.parsing import fetch_index, parse_index
from exporter.upstream.rpc import Dialect
from exporter.upstream.secrets.credentials import Credential, Kind, read_credential
from exporter.upstream.tools import Dialects, Tool, listing

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Reader:
    exchange: Exchange
    settings: Settings
    kind: Kind
    dialects: Dialects

    async def index_document(self) -> Any:
        document, _ = await fetch_index(self.exchange)
        return document

    async def index(self) -> IndexSummary:
        settings = self.settings
        document, linked_page = await fetch_index(self.exchange)
        index = parse_index(document, settings.index_fields, settings.limits, linked_page=linked_page)
        return summarize_index(index, self.kind, hash_aliases=settings.account_labels == "hash")

    async def tools(self) -> ToolsSummary:
        summary, _ = await self.tools_and_whether_listed(None)
        return summary

    async def tools_and_whether_listed(self, name: str | None) -> tuple[ToolsSummary, bool]:
        async with listing(self.exchange, self.dialects, Tool) as (tools, _):
            names = {tool.name for tool in tools}
        return summarize_tools(names, self.settings.limits), name in names

    async def probe(self, probe: Probe) -> ProbeCode | None:
        return await call_if_read_only(self.exchange, self.dialects, probe.tool, probe.arguments)


class Caller:
    """Reads as one principal, and remembers which dialect its server takes."""

    __slots__ = ("dialects", "state")

    def __init__(self, principal: Principal) -> None:
        self.state = PrincipalState(principal)
        # A server with an index is CoreSpeed, where a refusal is no reason to send more requests.
        self.dialects = Dialects([Dialect.BARE] if Source.CONNECTORS in principal.access.sources else [*Dialect])

    async def attempt(
        self, client: httpx.AsyncClient, settings: Settings, read: Callable[[Reader], Awaitable[T]]
    ) -> tuple[T | Failure, Credential | None]:
        """The outcome and the credential used. No exception is kept: its traceback would hold the reply."""
        access, credential = self.state.principal.access, None
        try:
            credential = read_credential(access)
            self.state.kind = credential.kind
            exchange = Exchange(client, access.base_url, credential.token, settings.limits)
            async with asyncio.timeout(settings.timeout):
                return await read(Reader(exchange, settings, credential.kind, self.dialects)), credential
        except ReadError as error:
            failure = error.failure
        except TimeoutError:
            failure = Failure(Reason.TIMEOUT, f"no complete reply within {format_duration(settings.timeout)}")
        except Exception as error:
            log.exception("a read failed inside the exporter", principal=self.state.principal.name)
            failure = Failure(Reason.INTERNAL, f"a bug in the exporter ({type(error).__name__})")
        return failure, credential

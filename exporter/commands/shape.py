"""`shape`: the index's keys and types, for mending `index_fields` or for a bug report."""

import asyncio
import sys
from argparse import Namespace
from typing import Any

from exporter.commands import Exit
from exporter.commands.fleet import find_principal, load_fleet
from exporter.config.document import ConfigError
from exporter.config.principals import Principal
from exporter.config.settings import Settings, Source
from exporter.model.failures import Failure, ReadError
from exporter.text import counted, printable
from exporter.upstream.client import new_client, tls_context
from exporter.upstream.index.parsing import UNNAMED, parse_index
from exporter.upstream.index.shape import describe
from exporter.upstream.reader import Caller, Reader


def run(arguments: Namespace) -> Exit:
    settings, principals = load_fleet(arguments.config)
    if arguments.principal:
        principals = [find_principal(principals, arguments.principal)]
    principal = next((each for each in principals if Source.CONNECTORS in each.access.sources), None)
    if principal is None:
        raise ConfigError("shape needs a principal that has connectors among its sources")

    document = asyncio.run(_fetch(settings, principal))
    if isinstance(document, Failure):
        print(printable(f"The index cannot be read ({document.reason}): {document.detail}"), file=sys.stderr)
        return Exit.UNREAD
    paths = list(describe(document, settings.index_fields.accounts))
    width = max(len(path) for path, _ in paths)
    for path, types in paths:
        print(f"{path:{width}}  {types}")
    # On stderr: it may name a connector, and stdout is promised to hold no value.
    print(printable(_verdict(document, settings)), file=sys.stderr)
    return Exit.FINE


async def _fetch(settings: Settings, principal: Principal) -> Any:
    async with new_client(tls_context()) as client:
        document, _ = await Caller(principal).attempt(client, settings, Reader.index_document)
    return document


def _verdict(document: Any, settings: Settings) -> str:
    try:
        index = parse_index(document, settings.index_fields, settings.limits)
    except ReadError as error:
        return f"index_fields does not fit this: {error}."
    unnamed = sum(account.alias == UNNAMED for account in index.accounts)
    unscoped = sum(account.private is None for account in index.accounts)
    return (
        f"index_fields finds {counted(len(index.connectors), 'connector')} and "
        f"{counted(len(index.accounts), 'account')}: {unnamed} with no alias, {unscoped} of unknown scope."
    )

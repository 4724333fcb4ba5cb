"""The settings that mend a wrong guess about the index."""

import re
from functools import lru_cache
from typing import Annotated, Any

import jq
from pydantic import AfterValidator

from exporter.config.fields import Name, Section, Text
from exporter.model.summaries import NEEDS_REAUTH

# A program must not read the environment, which holds keys, or print the index on stderr.
_PRELUDE = "def env: {}; def debug: .; def debug(f): .; def stderr: .; {} as $ENV | "


@lru_cache(maxsize=4)
def compile_transform(program: str) -> Any:
    return jq.compile(f"{_PRELUDE}({program}\n)")


def _program(program: str) -> str:
    try:
        jq.compile(program)  # alone first, so that an error's position is the user's own
        compile_transform(program)
    except ValueError as error:
        cause = re.sub(r"^jq: error: | at <top-level>|:$", "", str(error).partition("\n")[0])
        raise ValueError(f"not a jq program: {cause}") from None
    return program


def _place(place: str) -> str:
    if not place.startswith(("$.", "$[]")):
        raise ValueError("expected a place as `shape` prints it, such as $.connectors[].history")
    return place


class IndexFields(Section):
    """Where each fact is. A dot steps into an object."""

    transform: Annotated[Text, AfterValidator(_program)] | None = None
    list: Name = "connectors"
    id: Name = "id"
    connector_status: Name = "status"
    accounts: Name = "accounts"
    alias: Name = "alias"
    status: Name = "status"
    private: Name = "member_scope"
    auth_type: Name = "auth.type"
    key_verified: Name = "key_verified"
    can_remove: Name = "can_remove"
    reauth_statuses: frozenset[Name] = frozenset({NEEDS_REAUTH})
    not_statuses: frozenset[Annotated[Text, AfterValidator(_place)]] = frozenset()
    accounts_optional: bool = False
    cursor_param: Name = "cursor"
    ignore_paging: bool = False

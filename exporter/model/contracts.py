"""The parts of a tool's definition that a contract can pin."""

from typing import NamedTuple

ABSENT = "absent"


class Digests(NamedTuple):
    """Users store these, so how they are made is a format; see docs/contracts.md."""

    input_schema: str
    output_schema: str
    description: str
    annotations: str

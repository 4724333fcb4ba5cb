"""How much one read may take in."""

from exporter.config.fields import Positive, Section


class Limits(Section):
    response_bytes: Positive = 32 * 2**20
    pages: Positive = 200
    accounts: Positive = 2000
    toolsets: Positive = 5000
    tools: Positive = 100_000
    # Bytes alone do not bound memory: 32 MiB of `[]` parses to most of a gigabyte.
    json_values: Positive = 1_000_000

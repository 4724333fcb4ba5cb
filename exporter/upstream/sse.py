"""Server-sent events as the HTML standard frames them, from chunks cut anywhere."""

import codecs
from collections.abc import Iterator

from exporter.model.failures import past_limit


class EventParser:
    """Works on bytes, where only CR and LF end a line. `str.splitlines` also breaks on U+2028."""

    def __init__(self, max_lines: int) -> None:
        self._max_lines = max_lines
        self._lines = 0
        self._unfinished: list[bytes] = []
        self._after_cr = False
        self._data: list[bytes] = []
        self._type = self._id = b""
        self.last_id = b""
        self.retry_seconds = 1.0
        self.names_an_endpoint = False  # which is how the 2024 HTTP+SSE transport begins

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Yields the data of each `message` event that this chunk completes."""
        for piece in chunk.splitlines(keepends=True):
            ends_a_crlf = self._after_cr and piece == b"\n"
            self._after_cr = piece.endswith(b"\r")
            if ends_a_crlf:
                continue
            self._unfinished.append(piece)
            if piece.endswith((b"\n", b"\r")):
                line = b"".join(self._unfinished).rstrip(b"\r\n")
                self._unfinished.clear()
                if data := self._take(line):
                    yield data

    def _take(self, line: bytes) -> bytes | None:
        self._lines += 1
        if self._lines == 1:
            line = line.removeprefix(codecs.BOM_UTF8)
        elif self._lines > self._max_lines:
            raise past_limit("json_values", self._max_lines)
        if not line:
            data = b"\n".join(self._data) if self._type in {b"", b"message"} else None
            self.names_an_endpoint |= self._type == b"endpoint"
            self._data, self._type, self.last_id = [], b"", self._id
            return data
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            self._data.append(value)
        elif field == b"event":
            self._type = value
        elif field == b"id":
            self._id = value
        elif field == b"retry" and value.isdigit():
            self.retry_seconds = int(value[:9]) / 1000
        return None

"""Notices changed content, however it changed: an edit, a rename or a swapped symlink."""

import hashlib
from pathlib import Path

from exporter.config.document import ConfigError, read_file


class FileChanges:
    def __init__(self) -> None:
        self._loaded: dict[Path, bytes | str] = {}
        self._seen: dict[Path, bytes | str] = {}

    def add(self, path: Path) -> None:
        """Call before reading the file, so that a write during the load counts as a change."""
        self._loaded[path] = _digest(path)

    def changed(self) -> bool:
        """Only once two looks agree, since a file that is half written may still be valid."""
        before, self._seen = self._seen, {path: _digest(path) for path in self._loaded}
        return self._seen == before != self._loaded


def _digest(path: Path) -> bytes | str:
    try:
        return hashlib.sha256(read_file(path)).digest()
    except ConfigError as error:
        return str(error)  # which also tells a folder from nothing

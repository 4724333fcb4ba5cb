"""Long lists, a page at a time, so that a page stays small and nothing is out of reach."""

from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar
from urllib.parse import urlencode

T = TypeVar("T")


class Paged(Generic[T]):
    """`parameter` holds the page's number in the address, so several lists on one page turn apart."""

    def __init__(self, everything: Sequence[T], query: Mapping[str, str], parameter: str, size: int = 25) -> None:
        self.total, self.pages = len(everything), max(1, -(-len(everything) // size))
        asked = query.get(parameter, "")
        self.number = min(max(int(asked[:9]), 1), self.pages) if asked.isdecimal() else 1
        self.items = everything[(self.number - 1) * size : self.number * size]
        self._query, self._parameter = query, parameter

    def link(self, number: int) -> str:
        return "?" + urlencode({**self._query, self._parameter: number})

"""Keeps the secrets that take time to get, and renews each once for all who share it."""

import asyncio
import math
import time
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field

from exporter.config.secrets import FromFile, Secret
from exporter.config.settings import Settings
from exporter.model.failures import Failure, ReadError
from exporter.upstream.network_errors import internal_failure
from exporter.upstream.secrets import sources

_RENEW_SECONDS_EARLY = 60
_LONGEST_PAUSE = 30
_FETCHES_AT_ONCE = 16


@dataclass(slots=True)
class _Kept:
    value: str = field(default="", repr=False)
    good_until: float = 0.0
    fetch_at: float = 0.0
    failure: Failure | None = None
    heed_refusals_at: float = 0.0
    fetching: asyncio.Task[None] | None = None

    def usable(self) -> str:
        """A renewal that fails does not waste the time that the old value has left."""
        if self.failure and time.monotonic() >= self.good_until:
            raise ReadError(self.failure.reason, self.failure.detail, self.failure.trouble, self.failure.retry_after)
        return self.value


class Keyring:
    def __init__(self) -> None:
        self._kept: dict[Secret, _Kept] = {}
        self._turns = asyncio.Semaphore(_FETCHES_AT_ONCE)

    def must_wait_for(self, source: Secret) -> bool:
        kept = self._kept.get(source)
        return not (kept and time.monotonic() < kept.fetch_at) and sources.takes_time(source)

    def at_hand(self, source: Secret) -> str | None:
        """None if getting it would take a wait."""
        if not sources.takes_time(source):
            return sources.read_at_once(source)
        kept = self._kept.get(source)
        return kept.usable() if kept and time.monotonic() < kept.fetch_at else None

    async def get(self, source: Secret, settings: Settings) -> str:
        if (value := self.at_hand(source)) is not None:
            return value
        kept = self._kept.setdefault(source, _Kept())
        kept.fetching = kept.fetching or asyncio.create_task(self._renew(source, kept, settings))
        await asyncio.shield(kept.fetching)
        return kept.usable()

    def was_refused(self, source: Secret, value: str, settings: Settings) -> None:
        """Has it fetched again, unless another principal's 401 has just done so."""
        kept, now = self._kept.get(source), time.monotonic()
        if kept and kept.value == value and now >= kept.heed_refusals_at:
            kept.fetch_at, kept.heed_refusals_at = 0.0, now + _pause(settings)
            kept.good_until = _good_until(source, now)

    def keep_only(self, in_use: Iterable[Secret]) -> None:
        if self._kept:
            wanted = {each for source in in_use for each in (source, sources.depends_on(source))}
            self._kept = {source: kept for source, kept in self._kept.items() if source in wanted}

    async def close(self) -> None:
        fetching = [kept.fetching for kept in self._kept.values() if kept.fetching]
        for task in fetching:
            task.cancel()
        await asyncio.gather(*fetching, return_exceptions=True)

    async def _renew(self, source: Secret, kept: _Kept, settings: Settings) -> None:
        try:
            outcome = await self._fetch(source, settings)
        finally:
            kept.fetching = None
        now = time.monotonic()
        if isinstance(outcome, Failure):
            kept.failure, kept.fetch_at = outcome, now + max(_pause(settings), outcome.retry_after)
            return
        lifetime = outcome.lifetime or math.inf
        kept.value, kept.failure = outcome.value, None
        kept.good_until = _good_until(source, now + lifetime)
        kept.fetch_at = now + lifetime - min(lifetime / 2, _RENEW_SECONDS_EARLY)

    async def _fetch(self, source: Secret, settings: Settings) -> sources.Fetched | Failure:
        try:
            inner = sources.depends_on(source)
            dependency = await self.get(inner, settings) if inner else ""
            # Waiting on a pipe costs nothing, so it takes no turn from a command or a request.
            turn = nullcontext() if isinstance(source, FromFile) else self._turns
            async with turn, asyncio.timeout(settings.timeout):
                return await sources.fetch(source, dependency)
        except ReadError as error:
            return error.failure
        except TimeoutError:
            return sources.too_slow(source, settings.timeout).failure
        except Exception as error:
            return internal_failure(error)


def _good_until(source: Secret, expiry: float) -> float:
    """A pipe may give its secret only once, so that one stands until the pipe gives another."""
    return math.inf if isinstance(source, FromFile) else expiry


def _pause(settings: Settings) -> float:
    """Long enough for one fetch to serve a round of reads, and short enough for the next poll to try again."""
    return min(settings.interval / 2, _LONGEST_PAUSE)

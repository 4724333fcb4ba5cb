"""Basic auth against bcrypt hashes, off the event loop."""

import asyncio
import base64
import hmac
import secrets
from concurrent.futures import ThreadPoolExecutor

import bcrypt

_MOST_WAITING = 16
_MOST_REMEMBERED = 1024
_BCRYPT_INPUT_BYTES = 72


class TooManyChecksError(Exception):
    pass


class Passwords:
    def __init__(self) -> None:
        # One thread of its own: guessing can then take neither every core nor the threads that resolve names.
        self._thread = ThreadPoolExecutor(1, "bcrypt")
        self._waiting = 0
        self._secret = secrets.token_bytes()
        self._accepted: set[bytes] = set()

    async def accepts(self, authorization: str, users: dict[str, str]) -> bool:
        scheme, _, encoded = authorization.partition(" ")
        try:
            name, _, password = base64.b64decode(encoded.strip(), validate=True).partition(b":")
            user = name.decode()
        except ValueError:
            return False
        if scheme.lower() != "basic":
            return False
        # An unknown user costs as much as a known one, so that timing does not tell them apart.
        hashed = (users.get(user) or next(iter(users.values()))).encode()
        # Keyed by the hash too, so that a reload which changes the password forgets the old one.
        token = hmac.digest(self._secret, b":".join([name, hashed, password]), "sha256")
        if user in users and token in self._accepted:
            return True
        if not (await self._matches(password, hashed) and user in users):
            return False
        if len(self._accepted) >= _MOST_REMEMBERED:
            self._accepted.clear()
        self._accepted.add(token)
        return True

    async def _matches(self, password: bytes, hashed: bytes) -> bool:
        if self._waiting >= _MOST_WAITING:
            raise TooManyChecksError
        self._waiting += 1
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._thread, bcrypt.checkpw, password[:_BCRYPT_INPUT_BYTES], hashed)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

"""Stand-ins on loopback for Slack, PagerDuty and a webhook, and a real mail server. They keep what arrives."""

from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import Any

from aiohttp import web
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import Envelope

from harness.processes import free_port
from harness.stubs import Stub


class Inbox(Stub):
    def __init__(self) -> None:
        self.posts: list[tuple[str, dict[str, Any]]] = []  # each with its path
        super().__init__(self._keep)

    def at(self, path: str) -> list[dict[str, Any]]:
        return [body for where, body in self.posts.copy() if where == path]

    async def _keep(self, request: web.Request) -> web.Response:
        self.posts.append((request.path.strip("/"), await request.json()))
        return web.Response(text="ok")


class Mailbox:
    def __init__(self) -> None:
        self.mails: list[EmailMessage] = []
        self._server = Controller(self, "127.0.0.1", free_port(), server_hostname="localhost")
        self.address = f"127.0.0.1:{self._server.port}"

    def __enter__(self) -> "Mailbox":
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    async def handle_DATA(self, _server: object, _session: object, envelope: Envelope) -> str:  # noqa: N802
        self.mails.append(message_from_bytes(envelope.original_content or b"", policy=policy.default))
        return "250 OK"

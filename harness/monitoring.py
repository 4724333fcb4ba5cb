"""Real Prometheus and Alertmanager on loopback, and a webhook that keeps what they send."""

import json
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

import yaml

from exporter.config.alerts import Alerts
from exporter.generate.rules import rules
from harness import ROOT
from harness.processes import Process, free_port, http
from harness.tools import TOOLS, tool

RULES = ROOT / "alerts/rules.yaml"
RELEASED_RULES = ROOT / "harness/released/rules.yaml"
ROUTING = ROOT / "alerts/alertmanager.yaml"


def hurried_rules(speedup: int = 60, **settings: Any) -> str:
    return rules(Alerts(speedup=speedup, **settings))


class Prometheus(Process):
    """Started again in the same folder, it finds its samples."""

    def __init__(
        self,
        folder: Path,
        jobs: list[dict[str, Any]],
        *,
        rules: str = "",
        alertmanager: str = "",
        every: str = "500ms",
        program: str = "",
        flags: Sequence[str] = (),
    ) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "rules.yaml").write_text(rules or "groups: []")
        config = {
            "global": {"scrape_interval": every},
            "scrape_configs": jobs,
            "rule_files": ["rules.yaml"],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}] * bool(alertmanager)},
        }
        (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        ours = ["--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb", f"--web.listen-address={address}"]
        command = [program or tool("prometheus"), *ours, "--rules.alert.resend-delay=1s", *flags]
        super().__init__(command, folder / "prometheus.log")
        self.wait_until(lambda: http.get(f"{self.url}/-/ready").is_success)

    def api(self, path: str, **params: str | float) -> Any:
        return api(self.url, path, **params)

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        return [(row["metric"], float(row["value"][1])) for row in self.api("query", query=expression)["result"]]


def api(url: str, path: str, **params: str | float) -> Any:
    reply = http.get(f"{url}/api/v1/{path}", params=params).json()
    if reply["status"] != "success":
        raise ValueError(f"{reply['error']}\n{params}")
    return reply["data"]


def job(name: str, *addresses: str, **settings: Any) -> dict[str, Any]:
    return {"job_name": name, "static_configs": [{"targets": list(addresses)}], **settings}


class Webhook(ThreadingHTTPServer):
    def __init__(self) -> None:
        self.notifications: list[dict[str, Any]] = []
        keep = self.notifications.append

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                keep(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_: Any) -> None:
                pass

        super().__init__(("127.0.0.1", 0), Handler)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Alertmanager(Process):
    """On the shipped routing, with short waits and every receiver pointed at the webhook."""

    def __init__(self, folder: Path, webhook: Webhook) -> None:
        config = yaml.safe_load(ROUTING.read_text().replace(":5001/", f":{webhook.server_port}/"))
        config["route"].update(group_wait="4s", group_interval="1s")
        (folder / "alertmanager.yaml").write_text(yaml.safe_dump(config))
        (folder / "_usr").symlink_to(TOOLS / "debian/usr")  # see scripts/fetch-tools
        self.address = f"127.0.0.1:{free_port()}"
        flags = ["--config.file=alertmanager.yaml", "--storage.path=alertmanager", "--cluster.listen-address="]
        command = [tool("prometheus-alertmanager"), *flags, f"--web.listen-address={self.address}"]
        super().__init__(command, folder / "alertmanager.log")
        self.wait_until(lambda: http.get(f"http://{self.address}/-/ready").is_success)

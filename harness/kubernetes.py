"""A real kube-apiserver on etcd. It validates and admits objects; no pod runs."""

import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme
import yaml

from harness.processes import Process, clean_environment, free_port
from harness.tools import tool


@dataclass(frozen=True)
class Cluster:
    kubeconfig: Path

    def run(self, program: str, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        # HOME keeps the clients' caches in our folder, and any real cluster's config out of reach.
        env = clean_environment({"KUBECONFIG": str(self.kubeconfig), "HOME": str(self.kubeconfig.parent)})
        return subprocess.run([tool(program), *arguments], input=stdin, capture_output=True, text=True, env=env)


@contextmanager
def api_server(folder: Path) -> Iterator[Cluster]:
    authority, token, port = trustme.CA(), secrets.token_hex(), free_port()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.pem"}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    cluster = Cluster(folder / "kubeconfig")
    cluster.kubeconfig.write_text(yaml.safe_dump(kubeconfig))
    cluster.kubeconfig.chmod(0o600)

    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [
        *(tool("etcd"), "--data-dir=etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peers}"),
        *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
        *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
    ]
    api = [
        *(tool("kube-apiserver"), f"--etcd-servers={clients}", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *("--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv"),
        *("--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key"),
        *("--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24"),
    ]
    with Process(etcd, folder / "etcd.log"), Process(api, folder / "api.log") as process:
        process.wait_until(lambda: cluster.run("kubectl", "get", "--raw", "/readyz").returncode == 0)
        yield cluster

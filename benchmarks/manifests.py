"""Applies every Kubernetes manifest to a real API server on loopback, which has no node and runs no pod.

Needs etcd, kube-apiserver and kubectl on PATH:
    micromamba create -y -p DIR -c conda-forge etcd kubernetes-server kubernetes-client
"""

import json
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import yaml

from benchmarks.fresh_install import require
from tests.support.deployment import DEPLOY
from tests.support.keyframes import wait_for
from tests.support.rtsp import free_port

Kubectl = Callable[..., subprocess.CompletedProcess]
# The API server only warns of a workload whose pods it would refuse.
APPLY = ["apply", "--validate=strict", "--warnings-as-errors", "--filename=-"]
# Each must be refused, or the check proves nothing.
FAULTS = {
    "unknown field": ("volumeMounts:", "volumeMount:"),
    "PodSecurity": ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true"),
}


@contextmanager
def api_server(folder: Path) -> Iterator[Kubectl]:
    client, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    token, key = secrets.token_hex(), folder / "accounts.key"
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
    options = {
        "etcd": {
            "data-dir": folder / "etcd",
            **dict.fromkeys(["listen-client-urls", "advertise-client-urls"], client),
            **dict.fromkeys(["listen-peer-urls", "initial-advertise-peer-urls"], peer),
            "initial-cluster": f"default={peer}",
        },
        "kube-apiserver": {
            "etcd-servers": client,
            **dict.fromkeys(["bind-address", "advertise-address"], "127.0.0.1"),
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "cert-dir": folder,
            "token-auth-file": folder / "tokens.csv",
            "service-cluster-ip-range": "10.0.0.0/24",
            "service-account-issuer": f"https://127.0.0.1:{port}",
            **dict.fromkeys(["service-account-key-file", "service-account-signing-key-file"], key),
        },
    }

    def kubectl(*arguments: str, text: str = "") -> subprocess.CompletedProcess:
        access = [f"--server=https://127.0.0.1:{port}", f"--token={token}", "--kubeconfig=/dev/null"]
        access += [f"--certificate-authority={folder}/apiserver.crt", f"--cache-dir={folder}/cache"]
        return subprocess.run(["kubectl", *access, *arguments], input=text, capture_output=True, text=True)

    with ExitStack() as running:
        for program, settings in options.items():
            command = [program, *(f"--{name}={value}" for name, value in settings.items())]
            running.callback(running.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).kill)
        wait_for(lambda: kubectl("get", "namespace", "default").returncode == 0, 180)
        yield kubectl


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as folder, api_server(Path(folder)) as kubectl:
        version = json.loads(kubectl("get", "--raw=/version").stdout)["gitVersion"]
        levels = (f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        kubectl("label", "namespace", "default", *levels).check_returncode()
        click.echo(f"Kubernetes {version}, with strict validation and the restricted pod security level")
        for path in sorted((DEPLOY / "kubernetes").glob("*.yaml")):
            manifest = path.read_text()
            for complaint, (right, wrong) in FAULTS.items():
                result = kubectl(*APPLY, "--dry-run=server", text=manifest.replace(right, wrong))
                require(result.returncode and complaint in result.stderr, f"{path.name} passed with {wrong}")
            result = kubectl(*APPLY, text=manifest)
            require(result.returncode == 0, f"{path.name}: {result.stderr}")
            kinds = ", ".join(each["kind"] for each in yaml.safe_load_all(manifest))
            click.echo(f"{path.name} is accepted ({kinds}), and refused with either planted fault")


if __name__ == "__main__":
    main()

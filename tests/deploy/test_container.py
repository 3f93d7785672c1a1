"""No container is run here: the daemon gets the image's and the pod's settings, with their paths moved."""

import json
import re
import subprocess
import sys

import yaml

from edge_summarizer.delivery.keys import KeyPair, show_key
from edge_summarizer.delivery.subscriber import Keyframe, Source, Subscriber
from tests.support.daemons import Daemon, fetch
from tests.support.deployment import CHECKOUT, DEPLOY, manifests
from tests.support.rtsp import free_port

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
OBJECTS = {item["kind"]: item for item in manifests("camera")}
POD = OBJECTS["StatefulSet"]["spec"]["template"]["spec"]
(CONTAINER,) = POD["containers"]
MOUNTS = {mount["name"]: mount["mountPath"] for mount in CONTAINER["volumeMounts"]}
CONFIG = OBJECTS["ConfigMap"]["data"]["camera.yaml"]
ENVIRONMENT = dict(re.findall(r"\b([A-Z_]+)=(/\S+)", DOCKERFILE)) | {
    variable["name"]: variable["value"] for variable in CONTAINER["env"]
}


def test_the_image_and_the_pod_agree():
    copied = [path for line in re.findall(r"^COPY (.*) \S+$", DOCKERFILE, re.M) for path in line.split()]
    assert copied and all((CHECKOUT / path).exists() for path in copied)
    assert set(re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M)) == set(copied)
    assert f'CMD ["run", "{MOUNTS["config"]}/camera.yaml"]' in DOCKERFILE
    assert f"USER {POD['securityContext']['runAsUser']}:" in DOCKERFILE
    for written in ("STATE_DIRECTORY", "CACHE_DIRECTORY", "HOME"):
        assert ENVIRONMENT[written].startswith(MOUNTS["data"] + "/")
    assert [port["port"] for port in OBJECTS["Service"]["spec"]["ports"]] == [5555, 5556, 9555]
    assert "0.0.0.0:5555" in CONFIG and "0.0.0.0:9555" in CONFIG


def test_a_daemon_with_the_pods_settings_logs_in_publishes_and_passes_its_probes(
    tmp_path, serve, block_clip, model_config
):
    server = serve(block_clip, logins={"viewer": "pod-password"})
    secret = tmp_path / MOUNTS["secret"].lstrip("/")
    secret.mkdir(parents=True)
    (secret / "password").write_text("pod-password")
    camera_key, our_key = KeyPair.create(secret / "camera.key_secret"), KeyPair.create(tmp_path / "our.key")
    endpoint, metrics_port = f"127.0.0.1:{free_port()}", free_port()
    config = tmp_path / "camera.yaml"
    config.write_text(
        CONFIG.replace("rtsp://192.0.2.10/stream1", server.url())
        .replace("0.0.0.0:5555", endpoint)
        .replace("0.0.0.0:9555", f"127.0.0.1:{metrics_port}")
        .replace(MOUNTS["secret"], str(secret))
        .replace("SUBSCRIBER_PUBLIC_KEY", show_key(our_key.public))
        + yaml.safe_dump({"model": model_config.model_dump(mode="json")})
    )
    check = json.loads(re.search(r"HEALTHCHECK.*\n *CMD (.*)", DOCKERFILE)[1])[-1]
    health_check = [sys.executable, "-c", check.replace("9555", str(metrics_port))]
    source = Source(f"tcp://{endpoint}", server_key=show_key(camera_key.public))
    with (
        Daemon(config, {name: f"{tmp_path}{path}" for name, path in ENVIRONMENT.items()}) as daemon,
        Subscriber([source], secret_key_file=tmp_path / "our.key") as subscriber,
    ):
        daemon.wait_for(lambda: isinstance(subscriber.receive(0.2), Keyframe))
        for probe in ("livenessProbe", "readinessProbe"):
            assert fetch(daemon.listen, CONTAINER[probe]["httpGet"]["path"])[0] == 200
        assert subprocess.run(health_check).returncode == 0
    assert subprocess.run(health_check, capture_output=True).returncode == 1
    assert (tmp_path / "data/state/index.sqlite").exists()

"""The real `edge-summarizer run` in a child process, seen as systemd, Prometheus and a subscriber see it."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from contextlib import suppress

import yaml
import zmq
from prometheus_client.parser import text_string_to_metric_families

from tests.support.keyframes import free_endpoint, wait_for
from tests.support.rtsp import free_port

COMMAND = [sys.executable, "-m", "edge_summarizer"]


def write_config(folder, camera, model, **sections):
    """`camera` is a dict and `model` a ModelConfig. The ports are free ones."""
    settings = {
        "camera": camera,
        "model": model.model_dump(mode="json"),
        "publish": {"endpoint": free_endpoint()},
        "metrics": {"listen": f"127.0.0.1:{free_port()}"},
        "finetune": {"enabled": False},
        "state_dir": "state",
    } | sections
    path = folder / "gate.yaml"
    path.write_text(yaml.safe_dump(settings, allow_unicode=True))
    return path


def run_command(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


def fetch(listen, path):
    """The status and the text. The status is None if nothing listens."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://{listen}{path}", timeout=30) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return None, ""


class Notices:
    """Stands in for systemd's end of sd_notify."""

    def __init__(self):
        self.address = f"@edge-summarizer-test-{uuid.uuid4().hex}"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind("\0" + self.address[1:])
        self._lines = []

    def count(self, start):
        with suppress(BlockingIOError):
            while True:
                self._lines += self._socket.recv(4096, socket.MSG_DONTWAIT).decode().splitlines()
        return sum(line.startswith(start) for line in self._lines)

    def close(self):
        self._socket.close()


class Daemon:
    def __init__(self, config_path, env=None):
        settings = yaml.safe_load(config_path.read_text())
        self.listen = settings["metrics"]["listen"]
        self.notices = Notices()
        self._messages = []
        self._subscriber = zmq.Context.instance().socket(zmq.SUB)
        self._subscriber.reconnect_ivl = 10
        self._subscriber.subscribe(b"")
        self._subscriber.connect(settings["publish"]["endpoint"])
        self._log_path = config_path.with_suffix(".log")
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "run", config_path],
                stdout=log,
                stderr=log,
                env=os.environ | {"NOTIFY_SOCKET": self.notices.address} | (env or {}),
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self._subscriber.close(linger=0)
        self.notices.close()

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_for(self, condition, timeout_s=90):
        def met():
            assert self.process.poll() is None, self.log
            self.notices.count("")
            return condition()

        try:
            return wait_for(met, timeout_s)
        except AssertionError as error:
            error.add_note(self.log)
            raise

    def samples(self):
        families = text_string_to_metric_families(fetch(self.listen, "/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name):
        """Summed over its labels. Zero while the daemon does not answer."""
        time.sleep(0.1)  # callers poll, and a scrape is not free
        return sum(sample.value for sample in self.samples() if sample.name == f"edge_summarizer_{name}")

    def messages(self, kind):
        """Each as its topic, its header and any further frames."""
        while self._subscriber.poll(0):
            topic, header, *rest = self._subscriber.recv_multipart()
            self._messages.append((topic.decode(), json.loads(header), *rest))
        return [message for message in self._messages if message[0].startswith(kind)]

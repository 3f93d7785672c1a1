"""The demo's daemon and subscriber, as the separate processes that they are in a real installation."""

import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import yaml
from prometheus_client.parser import text_string_to_metric_families

from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Header

HOST = "127.0.0.1"
STOP_SECONDS = 10


class Installation:
    def __init__(self, stack: ExitStack, config: dict[str, Any], out: Path) -> None:
        """Starts both. They end when `stack` closes."""
        with socket.create_server((HOST, 0)) as free:
            self._metrics_port = free.getsockname()[1]
        config = config | {"metrics": {"listen": f"{HOST}:{self._metrics_port}"}}
        self._subscriber = stack.enter_context(
            _running("subscribe", config["state_dir"], "--out", str(out), "--json")
        )
        # Through a pipe, a password in the URL reaches neither the disk nor the daemon's command line.
        self._daemon = stack.enter_context(_running("run", "/dev/stdin"))
        assert self._daemon.stdin is not None
        with self._daemon.stdin as pipe:
            pipe.write(yaml.safe_dump(config).encode())
        self._headers: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self._read_headers, daemon=True).start()

    def receive(self, timeout_seconds: float) -> Header | None:
        """The next keyframe that the subscriber has stored."""
        try:
            return Header.model_validate_json(self._headers.get(timeout=timeout_seconds))
        except queue.Empty:
            return None

    def metrics(self) -> dict[str, float]:
        """The daemon's, without prefix or labels. There are none while it starts."""
        for name, process in (("daemon", self._daemon), ("subscriber", self._subscriber)):
            if process.poll() is not None:
                raise UserError(f"The {name} stopped early, with status {process.returncode}; see above")
        try:
            with closing(HTTPConnection(HOST, self._metrics_port, timeout=5)) as connection:
                connection.request("GET", "/metrics")
                families = text_string_to_metric_families(connection.getresponse().read().decode())
        except (OSError, HTTPException):
            return {}
        return {s.name.removeprefix("edge_summarizer_"): s.value for f in families for s in f.samples}

    def stop_daemon(self) -> None:
        """It publishes the picks that it was still weighing."""
        _stop(self._daemon)

    def _read_headers(self) -> None:
        assert self._subscriber.stdout is not None
        for line in self._subscriber.stdout:
            self._headers.put(line)


@contextmanager
def _running(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    # In a group of its own, so that Ctrl-C reaches only us and we can stop the two in order.
    command = [sys.executable, "-P", "-m", "edge_summarizer", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as process:
        try:
            yield process
        finally:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()

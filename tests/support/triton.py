"""A real Triton server on loopback, with the options of the shipped unit. Benchmarks use it too."""

import re
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil

from tests.support.deployment import CHECKOUT
from tests.support.keyframes import wait_for
from tests.support.rtsp import free_port, is_listening

TRITON = shutil.which("tritonserver")
UNIT = (CHECKOUT / "systemd/edge-summarizer-triton.service").read_text()


def unit_options():
    command = re.search(r" tritonserver (.*)", UNIT.replace("\\\n", ""))[1]
    return command.replace("${ADDRESS}", re.search(r"ADDRESS=(.*)", UNIT)[1]).split()


class Triton:
    def __init__(self, repository, log_path):
        self.port, self._log_path, self.process = free_port(), log_path, None
        self.address = f"127.0.0.1:{self.port}"
        self.options = unit_options()
        self._moved = {"=/models": f"={repository}", "=8001": f"={self.port}", "=8002": f"={self.port + 1}"}

    def start(self):
        options = [re.sub("=.*", lambda it: self._moved.get(it[0], it[0]), each) for each in self.options]
        with self._log_path.open("ab") as log:
            self.process = psutil.Popen([TRITON, *options], stdout=log, stderr=subprocess.STDOUT)
        wait_for(lambda: is_listening(self.port + 1) or self.process.poll() is not None, 180)
        assert self.process.poll() is None, self._log_path.read_text()
        return self

    def stop(self):
        """In order, since a killed server leaves its shared memory behind."""
        if self.process and self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                self.process.send_signal(signal.SIGCONT)
                self.process.terminate()
            self.process.wait(60)

    __enter__ = start

    def __exit__(self, *exception):
        self.stop()

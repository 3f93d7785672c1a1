"""Starting and stopping the host's one trainer."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from edge_summarizer.tuning.folder import TuningRun

# An abstract socket needs no folder that all cameras may write to, and vanishes with its holder.
HOST_LOCK = "\0edge-summarizer-trainer"
FAREWELL_SECONDS = 0.5


def start_trainer(state_dir: Path, backbone: str, view: int, lock_name: str) -> "Trainer | None":
    """None while another camera's trainer runs."""
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(lock_name)
        except OSError:
            return None
        return Trainer(
            subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "edge_summarizer.training.trainer",
                    str(state_dir),
                    backbone,
                    str(view),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[lock.fileno()],
                env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "NOTIFY_SOCKET": ""},
                process_group=0,
            )
        )


class Trainer:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self._is_abandoned = False

    def interrupt(self) -> None:
        self.process.terminate()

    def abandon(self) -> None:
        """End it and ignore its result. At its priority even dying can take long, so nobody waits."""
        self._is_abandoned = True
        self.process.kill()

    def stop(self) -> None:
        self.interrupt()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(FAREWELL_SECONDS)
        self.abandon()

    def result(self) -> TuningRun | None:
        """None while it runs."""
        status = self.process.poll()
        if status is None:
            return None
        printed, _ = self.process.communicate()
        if self._is_abandoned or status == -signal.SIGTERM:
            return TuningRun(outcome="interrupted")
        try:
            return TuningRun.model_validate_json(printed.strip().rpartition(b"\n")[2])
        except ValidationError:
            return TuningRun(outcome="failed")

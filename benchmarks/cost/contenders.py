"""The programs that watch a stream, each in a process of its own, and what they cost while they do."""

import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from edge_summarizer.config.schema import ModelConfig
from tests.support.daemons import Daemon, write_config
from tests.support.keyframes import wait_for

MOTION_CONFIG = """netcam_url {url}
netcam_params rtsp_transport=tcp
width 1920
height 1080
framerate 15
despeckle_filter EedDl
event_gap 2
movie_output off
picture_output best
picture_filename %s
target_dir {folder}
webcontrol_port 0
stream_port 0
"""


@dataclass
class Cost:
    cores: float = 0.0
    peak_resident_mb: float = 0.0
    delays_seconds: list[float] = field(default_factory=list)
    dropped: int | None = None


class Ours:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon, self.process = daemon, psutil.Process(daemon.process.pid)
        self.keyframes: list[tuple[float, float]] = []
        """When each keyframe of activity was captured and when it arrived, by the wall clock."""

    def wait_until_watching(self) -> None:
        self.daemon.wait_for(lambda: "Watching" in self.daemon.log)

    def poll(self) -> None:
        headers = [header for _, header, _ in self.daemon.messages("keyframe")]
        for header in [each for each in headers if each["reason"] == "activity"][len(self.keyframes) :]:
            self.keyframes.append((datetime.fromisoformat(header["time"]).timestamp(), time.time()))
        self.daemon.notices.count("")

    def results(self, since: float) -> tuple[list[float], int | None]:
        delays = [arrived - captured for captured, arrived in self.keyframes if captured > since]
        return delays, int(self.daemon.metric("frames_dropped_total"))


class Rival:
    def __init__(self, process: psutil.Process, log: Path) -> None:
        self.process, self._log = process, log
        self._lines_before = 0

    def wait_until_watching(self) -> None:
        wait_for(lambda: self._log.stat().st_size, 90)

    def poll(self) -> None:
        self._lines_before = self._lines_before or len(self._log.read_text().split())

    def results(self, since: float) -> tuple[list[float], int | None]:
        lines = self._log.read_text().split()[self._lines_before :]
        return [float(line) for line in lines if line not in ("0", "dropped")], lines.count("dropped")


class Motion(Rival):
    def wait_until_watching(self) -> None:
        wait_for(lambda: "motion detection Enabled" in self._log.read_text(), 90)

    def results(self, since: float) -> tuple[list[float], int | None]:
        """Each picture is named after the second of its capture. Motion does not count what it drops."""
        pictures = [path for path in self._log.parent.glob("*.jpg") if int(path.stem) > since]
        return [path.stat().st_mtime - int(path.stem) - 0.5 for path in pictures], None


@contextmanager
def ours(url: str, model: ModelConfig):
    with TemporaryDirectory() as folder:
        config = write_config(Path(folder), {"url": url}, model, finetune={})
        with Daemon(config) as daemon:
            yield Ours(daemon)


@contextmanager
def rival(*arguments: object):
    command = [sys.executable, "-m", "benchmarks.cost.rivals", *map(str, arguments)]
    with TemporaryDirectory() as folder, running(command, Path(folder, "log")) as process:
        yield Rival(process, Path(folder, "log"))


@contextmanager
def motion(url: str):
    with TemporaryDirectory() as folder:
        config, log = Path(folder, "motion.conf"), Path(folder, "log")
        config.write_text(MOTION_CONFIG.format(url=url, folder=folder))
        with running(["motion", "-n", "-c", config, "-l", log], Path(folder, "out"), quiet=True) as process:
            wait_for(log.exists)
            yield Motion(process, log)


@contextmanager
def running(command: list, output: Path, quiet: bool = False):
    with (
        output.open("wb") as file,
        subprocess.Popen(command, stdout=file, stderr=file if quiet else None) as process,
    ):
        try:
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def measure(contenders: list[Ours | Rival], seconds: float) -> list[Cost]:
    """Over the same stretch of the stream for all, after the slowest has started."""
    for contender in contenders:
        contender.wait_until_watching()
    time.sleep(2)
    since, started = time.time(), time.monotonic()
    cpu_before = [cpu_seconds(contender.process) for contender in contenders]
    while time.monotonic() < started + seconds:
        for contender in contenders:
            contender.poll()
        time.sleep(0.1)
    costs = [
        Cost((cpu_seconds(each.process) - before) / (time.monotonic() - started), peak_mb(each.process))
        for each, before in zip(contenders, cpu_before, strict=True)
    ]
    for contender, cost in zip(contenders, costs, strict=True):
        if contender.process.status() == psutil.STATUS_ZOMBIE:
            raise RuntimeError(f"{type(contender).__name__} ended while it was being measured")
        cost.delays_seconds, cost.dropped = contender.results(since)
    return costs


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def peak_mb(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

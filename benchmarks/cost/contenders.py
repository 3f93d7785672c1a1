"""The programs that watch a stream, each in a process of its own, and what they cost while they do."""

import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from PIL import Image

from edge_summarizer.config.schema import ModelConfig
from tests.support.daemons import Daemon, write_config
from tests.support.keyframes import wait_for

SETTLING_SECONDS = 10
MOTION_CONFIG = """netcam_url {url}
netcam_params rtsp_transport=tcp
width {width}
height {height}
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
# With passthrough, Motion does not decode the large stream.
MOTION_SECOND_STREAM = """netcam_high_url {url}
netcam_high_params rtsp_transport=tcp
movie_passthrough {passthrough}
"""


@dataclass
class Cost:
    cores: float = 0.0
    peak_resident_mb: float = 0.0
    delays_seconds: list[float] = field(default_factory=list)
    dropped: int | None = None
    sizes: Counter = field(default_factory=Counter)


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

    def sizes(self) -> Counter:
        return Counter(f"{each['width']}x{each['height']}" for _, each, _ in self.daemon.messages("keyframe"))


class Rival:
    def __init__(self, process: psutil.Process, log: Path) -> None:
        self.process, self._log = process, log

    def wait_until_watching(self) -> None:
        wait_for(lambda: self._log.stat().st_size, 90)

    def poll(self) -> None:
        """It reports nothing."""

    def results(self, since: float) -> tuple[list[float], int | None]:
        return [], None

    def sizes(self) -> Counter:
        pictures = self._log.parent.glob("*.jpg")
        return Counter("{}x{}".format(*Image.open(path).size) for path in pictures)


class Motion(Rival):
    def wait_until_watching(self) -> None:
        wait_for(lambda: "motion detection Enabled" in self._log.read_text(), 90)

    def results(self, since: float) -> tuple[list[float], int | None]:
        """Each picture is named after the second of its capture. Motion does not count what it drops."""
        pictures = [path for path in self._log.parent.glob("*.jpg") if int(path.stem) > since]
        return [path.stat().st_mtime - int(path.stem) - 0.5 for path in pictures], None


@contextmanager
def ours(url: str, model: ModelConfig, picture_url: str | None = None):
    with TemporaryDirectory() as folder:
        config = write_config(Path(folder), {"url": url, "picture_url": picture_url}, model, finetune={})
        with Daemon(config) as daemon:
            yield Ours(daemon)


@contextmanager
def baseline(name: str, url: str):
    command = [sys.executable, "-m", f"benchmarks.cost.{name}", url]
    with TemporaryDirectory() as folder, running(command, Path(folder, "log")) as process:
        yield Rival(process, Path(folder, "log"))


@contextmanager
def motion(url: str, large_url: str | None = None, passthrough: str = "off"):
    with TemporaryDirectory() as folder:
        config, log = Path(folder, "motion.conf"), Path(folder, "log")
        width, height = (640, 360) if large_url else (1920, 1080)
        second = MOTION_SECOND_STREAM.format(url=large_url, passthrough=passthrough) if large_url else ""
        config.write_text(MOTION_CONFIG.format(url=url, folder=folder, width=width, height=height) + second)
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
    time.sleep(SETTLING_SECONDS)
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
        cost.sizes = contender.sizes()
    return costs


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def peak_mb(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

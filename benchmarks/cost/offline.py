"""The cases that need no stream: `summarize` and the trainer, each with its start-up."""

import itertools
import shutil
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import numpy as np
import psutil
import yaml

from benchmarks.cost.contenders import peak_mb
from benchmarks.cost.live import Setup
from benchmarks.watched import watch
from edge_summarizer.models.loading import load_models
from edge_summarizer.select.results import Trail
from edge_summarizer.training.variations import varied
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history import POOL_SIZES
from edge_summarizer.tuning.idle import open_history
from edge_summarizer.tuning.process import start_trainer
from edge_summarizer.video.files import read_samples

SPEED_REPEATS = 3
WATCHED_SAMPLES = 300
INTERRUPTED_AFTER = (1, 3, 6, 10, 15)
DECODE = """import av, sys
with av.open(sys.argv[1]) as container:
    container.streams.video[0].thread_type = "FRAME"
    for frame in container.decode(video=0): pass
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_resident_mb: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} | {self.cpu_seconds:.1f} | {self.peak_resident_mb:.0f}"


def run(command: list[object], folder: Path) -> Run:
    """Standard input stays open, since the trainer ends with it."""
    started, before, peak = time.monotonic(), psutil.Process().cpu_times(), 0.0
    with (folder / "output").open("w") as output, (folder / "log").open("w") as log:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": log}
        with psutil.Popen(list(map(str, command)), cwd=folder, **streams) as process:
            while process.poll() is None:
                # The kernel's own figure for a child would count the size of this process at the fork.
                with suppress(IndexError):
                    peak = peak_mb(process)
                time.sleep(0.05)
    if process.returncode:
        raise RuntimeError((folder / "log").read_text())
    after = psutil.Process().cpu_times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Run(time.monotonic() - started, cpu, peak, (folder / "output").read_text())


def summarize(setup: Setup, video: Path) -> Run:
    with TemporaryDirectory() as name:
        Path(name, "cost.yaml").write_text(yaml.safe_dump({"model": setup.model.model_dump(mode="json")}))
        options = ["--out", "out", "--config", "cost.yaml", "--json"]
        return run([sys.executable, "-m", "edge_summarizer", "summarize", video, *options], Path(name))


def speed(setup: Setup) -> None:
    video = setup.streams.file("5% active", repeats=SPEED_REPEATS)
    runs = {"summarize": summarize(setup, video)}
    with TemporaryDirectory() as name:
        runs["PyAV decoding alone, all cores"] = run([sys.executable, "-c", DECODE, video], Path(name))
        if dvr_scan := shutil.which(setup.dvr_scan):
            command = [Path(dvr_scan).absolute(), "--input", video, "--scan-only", "--quiet"]
            runs["DVR-Scan"] = run(command, Path(name))
    print(f"{length_seconds(video):.0f} s of video\n")
    print("| Program | Seconds | CPU seconds | Peak MB | Seconds / ours |\n|---|---|---|---|---|")
    for name, each in runs.items():
        print(f"| {name} | {each} | {each.seconds / runs['summarize'].seconds:.2f} |")


def growth(setup: Setup) -> None:
    print("| Video seconds | Seconds | CPU seconds | Peak MB | Keyframes |\n|---|---|---|---|---|")
    for repeats in (1, 10):
        video = setup.streams.file("5% active", 720, repeats)
        taken = summarize(setup, video)
        print(f"| {length_seconds(video):.0f} | {taken} | {len(taken.output.splitlines())} |")


def trainer(setup: Setup) -> None:
    """The history is filled to its bounds by repeating what the busy stream's start shows."""
    models = load_models(setup.model)
    watched = watch(itertools.islice(read_samples(setup.streams.file("busy")), WATCHED_SAMPLES), models)
    visits = [trail.rows for trail in watched.results.trails if trail.subject]
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as name:
        folder = LearningFolder(Path(name))
        with closing(open_history(folder)) as history:
            history.recognise(watched.view, 0)
            for number in range(1, 3 * sum(POOL_SIZES.values())):
                rows = varied(visits[number % len(visits)], visits, rng)
                history.add(Trail(20.0 * number, rows, number), None)
        store_mb = folder.visits_file.stat().st_size / 1e6
        command = [
            sys.executable,
            "-m",
            "edge_summarizer.training.trainer",
            name,
            models.encoder.identity,
            "1",
        ]
        slowest = max(
            seconds_to_yield(Path(name), models.encoder.identity, after) for after in INTERRUPTED_AFTER
        )
        folder.progress_file.unlink(missing_ok=True)
        taken = run(["env", "OMP_NUM_THREADS=1", "CUDA_VISIBLE_DEVICES=", *command], Path(name))
    print("| Visits | History MB | Seconds | CPU seconds | Peak MB | Yields in s |\n" + "|---" * 6 + "|")
    print(f"| {history.visits} | {store_mb:.0f} | {taken} | {slowest:.2f} |")


def seconds_to_yield(state_dir: Path, backbone: str, after: float) -> float:
    """From the daemon's word that a subject has come, until the trainer has ended."""
    running = start_trainer(state_dir, backbone, 1, f"\0{state_dir}")
    time.sleep(after)
    started = time.monotonic()
    running.interrupt()
    while not (entry := running.result()):
        time.sleep(0.01)
    if entry.outcome != "interrupted":
        raise RuntimeError(f"The run was {entry.outcome} before it could be interrupted")
    return time.monotonic() - started


def length_seconds(video: Path) -> float:
    with av.open(str(video)) as container:
        return container.duration / av.time_base

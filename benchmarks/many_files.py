"""The cores and the memory that `summarize` takes for 10 files and for 100: python -m benchmarks.many_files

Each run includes its start. Memory is the proportional set size of all its processes together.
A run on one core shows what the others gain, since some of their work is done twice.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import click
import psutil

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit, write_video

CLIP_SECONDS = 30
SECONDS_BETWEEN_STARTS = {"follow on": CLIP_SECONDS, "apart": 300}


def export(clip: Path, folder: Path, count: int, seconds_between_starts: int) -> Path:
    folder.mkdir()
    for number in range(count):
        start = datetime(2026, 5, 4, tzinfo=UTC) + timedelta(seconds=number * seconds_between_starts)
        (folder / f"ch01_{start:%Y%m%d%H%M%S}.mp4").hardlink_to(clip)
    return folder


def measure(folder: Path, backbone: str, cores: list[int]) -> str:
    command = ["taskset", "-c", ",".join(map(str, cores)), sys.executable, "-m", "edge_summarizer"]
    command += ["summarize", str(folder), "--out", f"{folder}-out", "--backbone", backbone, "--json"]
    started, cpu_before, peak = time.monotonic(), sum(os.times()[2:4]), 0
    with TemporaryFile() as output, TemporaryFile("w+") as log:
        with psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=log) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    family = [process, *process.children()]
                    peak = max(peak, sum(each.memory_full_info().pss for each in family))
                time.sleep(0.1)
        seconds, cpu = time.monotonic() - started, sum(os.times()[2:4]) - cpu_before
        output.seek(0)
        log.seek(0)
        if process.returncode:
            raise RuntimeError(log.read())
        return (
            f"{seconds:.1f} | {cpu:.1f} | {cpu / seconds:.2f} | {peak / 1e6:.0f} | {len(output.readlines())}"
        )


@click.command()
@click.option("--backbone", default="resnet18")
@click.option("--height", default=180, help="Of the drawn clips, in pixels.")
def main(backbone: str, height: int) -> None:
    # So that no run has to prepare it.
    load_models(ModelConfig(backbone=backbone))
    cores = sorted(os.sched_getaffinity(0))
    print(f"| Files of {CLIP_SECONDS} s | Cores | Seconds | CPU seconds | Cores used | Peak MB | Keyframes |")
    print("|---|---|---|---|---|---|---|")
    with TemporaryDirectory() as name:
        scene = Scene(Script(CLIP_SECONDS, [ScriptedVisit("car", 5, seconds=4)]))
        clip = write_video(scene, Path(name, "clip.mp4"), height * 16 // 9, height)
        for layout, seconds in SECONDS_BETWEEN_STARTS.items():
            for run, (count, allowed) in enumerate([(10, cores), (100, cores), (100, cores[:1])]):
                folder = export(clip, Path(name, f"{layout} {run}"), count, seconds)
                print(
                    f"| {count}, {layout} | {len(allowed)} | {measure(folder, backbone, allowed)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

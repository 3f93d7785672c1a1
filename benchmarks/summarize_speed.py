"""Times `summarize` beside decoding alone and DVR-Scan, start-up included.

python -m benchmarks.summarize_speed VIDEO [--config FILE] [--dvr-scan PROGRAM]
"""

import os
import subprocess
import sys
import tempfile
import time

import av
import click

DECODE = """import av, sys
with av.open(sys.argv[1]) as container:
    container.streams.video[0].thread_count = 1
    for frame in container.decode(video=0): pass
"""


def seconds_taken(command: list[str]) -> tuple[float, float]:
    """By the clock, and in CPU time."""
    started, before = time.monotonic(), os.times()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.monotonic() - started, cpu


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, resolve_path=True))
@click.option("--config", type=click.Path(exists=True, resolve_path=True), help="Passed on to summarize.")
@click.option("--dvr-scan", default="dvr-scan", help="Install it in an environment of its own.")
@click.option("--runs", default=2, help="The best of these counts.")
def main(video: str, config: str | None, dvr_scan: str, runs: int) -> None:
    with av.open(video) as container:
        length = container.duration / av.time_base
    settings = ["--config", config] if config else []
    commands = {
        "PyAV decoding alone": [sys.executable, "-c", DECODE, video],
        "summarize": [sys.executable, "-m", "edge_summarizer", "summarize", video, "--out", "out", *settings],
        "DVR-Scan": [dvr_scan, "--input", video, "--scan-only", "--quiet"],
    }
    print("| Program | Seconds | CPU seconds | Times real time |\n|---|---|---|---|")
    for name, command in commands.items():
        clock, cpu = min(seconds_taken(command) for _ in range(runs))
        print(f"| {name} | {clock:.1f} | {cpu:.1f} | {length / clock:.1f} |", flush=True)


if __name__ == "__main__":
    main()

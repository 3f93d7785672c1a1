"""The time and memory that `forget` takes in a large folder, and how long it holds up the folder's writer.

    python -m benchmarks.forget SCRATCH [--keyframes 1000000]

The rows are those of `benchmarks.review_page`, in one folder, and have no files.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.review_page import add_camera
from edge_summarizer.store.store import Store

CAMERAS = 20


def measure(folder, *options):
    command = [sys.executable, "-m", "edge_summarizer", "forget", folder, "--yes", *options]
    began_seconds, longest_wait_seconds = time.monotonic(), 0.0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    with closing(sqlite3.connect(folder / "index.sqlite", timeout=3600)) as writer:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            asked_seconds = time.monotonic()
            writer.executescript("BEGIN IMMEDIATE; COMMIT")
            longest_wait_seconds = max(longest_wait_seconds, time.monotonic() - asked_seconds)
            time.sleep(0.2)
    process.returncode = ended[1]
    assert process.returncode == 0
    return time.monotonic() - began_seconds, ended[2].ru_maxrss / 1000, longest_wait_seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder to fill, unless it has been")
    parser.add_argument("--keyframes", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if not arguments.scratch.exists():
        with closing(Store(arguments.scratch, "subscribe")) as store:
            for number in range(CAMERAS):
                add_camera(store, f"camera{number}", arguments.keyframes // CAMERAS)
        sys.exit("The folder is filled. Run this again, as a child's peak memory includes its parent's.")
    print("| Options | Seconds | Peak MB | A writer's longest wait, s |\n|---|---|---|---|")
    for options in (["--camera", "camera0", "--subject", "7"], ["--since", "2000-01-01"]):
        print(
            f"| `{' '.join(options)}` |", *(f"{each:.0f} |" for each in measure(arguments.scratch, *options))
        )

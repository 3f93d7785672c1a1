"""How long each command on a folder takes, with its start: python -m benchmarks.commands [VISITS...]

The folders are those of `benchmarks.film`: a visit each 86 s, with a 1080p picture and 20 s of video.
"""

import os
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cost.offline import run
from benchmarks.film import START, build
from edge_summarizer.delivery.outbox import Outbox
from tests.support.daemons import COMMAND
from tests.support.keyframes import make_config, make_keyframe

PICTURE_BYTES = 280_000
DAY = ["--day", f"{START:%Y-%m-%d}"]
INCIDENT = ["--since", START.isoformat(), "--until", (START + timedelta(minutes=10)).isoformat()]
COMMANDS = {
    "`digest`, a day's contact sheet": ["digest", "state", *DAY, "--out", "day.jpg"],
    "`digest`, a day's film": ["digest", "state", *DAY, "--out", "day.mp4"],
    "`similar`": ["similar", "state", "--subject", 5],
    "`clip`": ["clip", "state", "--subject", 5, "--out", "visit.mp4"],
    "`export`, ten minutes": ["export", "state", *INCIDENT, "--out", "incident.zip"],
    "`forget`, one subject": ["forget", "state", "--subject", 5, "--yes"],
    "`forget`, everything": ["forget", "state", "--since", "2000-01-01", "--yes"],
}


def catching_up(scratch, count):
    """The seconds until a new subscriber has stored a picture of each visit."""
    config = make_config(scratch / "camera", retention={"size": "100 GB"})
    with Outbox(config) as outbox:
        for seed in range(count):
            outbox.send(make_keyframe(seed, jpeg=os.urandom(PICTURE_BYTES)))
        command = [*COMMAND, "subscribe", config.publish.endpoint, "--out", scratch / "office", "--json"]
        started, received = time.monotonic(), 0
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            os.set_blocking(process.stdout.fileno(), False)
            while received < count:
                assert process.poll() is None
                outbox.report(camera_up=True, frozen=False, activity=False)
                received += (process.stdout.read() or b"").count(b"\n")
                time.sleep(0.02)
            process.terminate()
            return time.monotonic() - started


def timed(count):
    with TemporaryDirectory() as name:
        build(Path(name, "state"), count)
        seconds = {title: run([*COMMAND, *each], Path(name)).seconds for title, each in COMMANDS.items()}
        return seconds | {"`subscribe`, catching up": catching_up(Path(name), count)}


def main() -> None:
    counts = [int(each) for each in sys.argv[1:]] or [10, 10_000]
    columns = [timed(count) for count in counts]
    print("| Seconds |", *(f"{count} visits |" for count in counts), "\n" + "|---" * (1 + len(counts)) + "|")
    for title in columns[0]:
        print(f"| {title} |", *(f"{each[title]:.1f} |" for each in columns))


if __name__ == "__main__":
    main()

"""How long `digest` takes to film a day of 1,000 visits: python -m benchmarks.film [OUT.mp4]

Each visit has a picture and 20 s of noisy 1080p H.264 at 15 fps and 4 Mbit/s. All link to the same file.
"""

import io
import random
import resource
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from edge_summarizer.clips.segments import new_segment
from edge_summarizer.messages.message import Visit
from edge_summarizer.store.store import Store
from edge_summarizer.store.visits import add_visits
from tests.support.clips import sliding_block, write_clip
from tests.support.daemons import run_command
from tests.support.keyframes import fill_folder, make_keyframe

VISITS, FPS, SIZE = 1000, 15, (1920, 1080)
START = datetime(2026, 5, 4).astimezone(UTC)


def build(folder: Path, count: int = VISITS) -> None:
    rate = ":bitrate=4000:vbv-maxrate=4000:vbv-bufsize=8000"
    pictures = sliding_block(10, FPS, SIZE, noise=12)
    video = write_clip(folder.with_name("a.mp4"), pictures, fps=FPS, gop=2 * FPS, params=rate)
    Image.fromarray(next(sliding_block(1, FPS, SIZE))).save(jpeg := io.BytesIO(), "JPEG")
    times, rng = [START + timedelta(seconds=20 + 86 * n) for n in range(count)], random.Random(0)
    picture = {"jpeg": jpeg.getvalue(), "width": SIZE[0], "height": SIZE[1], "kinds": ["person"]}
    keyframes = (
        make_keyframe(n, first_id=n, time=each, score=rng.random(), feature_kind="any", **picture)
        for n, each in enumerate(times)
    )
    series, stay = fill_folder(folder, keyframes), timedelta(seconds=5)
    visits = [Visit(id=n, kind="person", arrived=at - stay, left=at + stay) for n, at in enumerate(times)]
    with closing(Store(folder, "subscribe")) as store, store.transaction() as index:
        add_visits(index, series, 0, visits)
    for start in (each.timestamp() - before for each in times for before in (10, 0)):
        path = new_segment(folder, series, start, start + 10, 0).path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(video)


def main() -> None:
    with TemporaryDirectory() as scratch:
        build(folder := Path(scratch, "state"))
        started = time.monotonic()
        result = run_command("digest", folder, "--out", (sys.argv[1:] or [f"{scratch}/day.mp4"])[0])
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(result.stderr.strip())
        print(f"{time.monotonic() - started:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU")


if __name__ == "__main__":
    main()

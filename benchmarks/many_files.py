"""Peak memory of `summarize` over 10 files and over 100: python -m benchmarks.many_files"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.cost.offline import run
from edge_summarizer.scene import Scene, Script, Visit, write_video

CLIP_SECONDS = 4
# Every second file follows on, and the others come after a break.
PAIR_EVERY = timedelta(minutes=5)


@click.command()
@click.option("--backbone", default="resnet18")
@click.option("--height", default=180, help="Of the drawn clips, in pixels.")
def main(backbone: str, height: int) -> None:
    print("| Files | Seconds | CPU seconds | Peak resident MB | Keyframes |\n|---|---|---|---|---|")
    with TemporaryDirectory() as name:
        scene = Scene(Script(CLIP_SECONDS, [Visit("car", 1, seconds=2.5)]))
        clip = write_video(scene, Path(name, "clip.mp4"), height * 16 // 9, height)
        for count in (10, 100):
            folder = Path(name, str(count))
            folder.mkdir()
            for number in range(count):
                start = datetime(2026, 5, 4, tzinfo=UTC) + number // 2 * PAIR_EVERY
                start += timedelta(seconds=number % 2 * CLIP_SECONDS)
                (folder / f"ch01_{start:%Y%m%d%H%M%S}.mp4").hardlink_to(clip)
            options = ["--out", f"out{count}", "--backbone", backbone, "--json"]
            taken = run([sys.executable, "-m", "edge_summarizer", "summarize", folder, *options], Path(name))
            print(f"| {count} | {taken} | {len(taken.output.splitlines())} |")


if __name__ == "__main__":
    main()

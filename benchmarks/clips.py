"""The CPU that clips take while a subject is always in view: python -m benchmarks.clips

It plays a noisy stream at 15 fps in real time, and sets the CPU time of clips beside that of decoding.
"""

import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from edge_summarizer.clips.recorder import ClipRecorder
from edge_summarizer.clips.segments import list_segments
from edge_summarizer.config.schema import Config
from edge_summarizer.daemon.streams import clip_feed, new_readers
from edge_summarizer.store.state import StateRecorder
from tests.clips.rig import passage
from tests.support.clips import sliding_block, write_clip

SECONDS, FPS = 32, 15
STREAMS = {(640, 360): 500, (1920, 1080): 4000}
CORNER = [(0, 0), (0.3, 0), (0.3, 0.3), (0, 0.3)]


def measure(video: Path, folder: Path, hide: list[list[tuple[float, float]]]) -> str:
    settings = {"camera": {"url": str(video)}, "state_dir": folder, "clips": {}, "picture": {"hide": hide}}
    config = Config.model_validate(settings)
    reader, _ = new_readers(config)
    with StateRecorder(config) as store:
        clips = ClipRecorder(config, store, lambda: clip_feed(config, reader, None))
        reader.start()
        clips.note(passage("arrived", 1, datetime.now(UTC)))
        started = time.thread_time()
        for second in range(SECONDS):
            time.sleep(1)
            clips.turn(is_last=second == SECONDS - 1)
        used = time.thread_time() - started
        reader.stop()
    kept = sum(each.end - each.start for each in list_segments(folder))
    return f"{reader.counts.decode_seconds / kept:.4f} | {used / kept:.4f} | {kept:.0f} s"


def main() -> None:
    print("| Stream | `picture.hide` | Cores for decoding | Cores for clips | Kept |\n|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        for (width, height), kilobits in STREAMS.items():
            pictures = sliding_block(SECONDS, FPS, (width, height), noise=12)
            rate = f":bitrate={kilobits}:vbv-maxrate={kilobits}:vbv-bufsize={2 * kilobits}"
            video = write_clip(Path(scratch, f"{width}.ts"), pictures, fps=FPS, gop=2 * FPS, params=rate)
            for hide in ([], [CORNER]):
                result = measure(video, Path(scratch, f"{width}-{len(hide)}", "state"), hide)
                print(
                    f"| {width}x{height}, {kilobits / 1000:g} Mbit/s | {'yes' if hide else 'no'} | {result} |"
                )


if __name__ == "__main__":
    main()

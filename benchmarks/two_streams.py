"""Whether two streams pick as well as one, and whether the full-size picture shows the chosen moment.

It takes the labelled scenes of 720p and more, encodes each as a camera's two streams with ffmpeg, and plays
them through the pipeline on a simulated clock.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import av

from benchmarks.cost.streams import ffmpeg
from benchmarks.footage import Footage
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.samples import SAMPLES_PER_SECOND
from tests.support.two_streams import Link, Playback

H264 = ["-c:v", "libx264", "-preset", "veryfast", "-bf", 0, "-sc_threshold", 0, "-threads", 1]
H265 = ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=none:scenecut=0:pools=none"]
# Filter, codec and frame rate
STREAMS = {
    "main": ("null", [*H264, "-crf", 21], 15),
    "main H.265": ("null", [*H265, "-crf", 23], 25),
    "640x360": ("scale=640:360", [*H264, "-b:v", "500k"], 15),
    "640x480, stretched": ("scale=640:480", [*H264, "-b:v", "500k"], 10),
    "640x480, cut": ("crop=iw*3/4:ih,scale=640:480", [*H264, "-b:v", "500k"], 10),
}
# Each samples other frames, or cuts other windows. With so few events, that alone moves F.
PHASES = (0, 0.26, 0.33, 0.6, 0.66, 0.73)
CASES = [
    *(("main", None, Link(skipped=skipped)) for skipped in PHASES),
    *(
        ("640x360", "main", Link(late, skipped=skipped))
        for late, skipped in zip((0.3, 2, -2, -0.3, 1, -1), PHASES, strict=True)
    ),
    ("640x480, stretched", "main H.265", Link(-1, drift=0.005)),
    ("640x480, cut", "main", Link(1.5, drift=-0.01)),
]


def encoded(footage: Footage, scene: str, stream: str, scratch: Path) -> Path:
    path = scratch / f"{scene} {stream}.mp4"
    if not path.exists():
        shape, codec, fps = STREAMS[stream]
        filters = f"setpts=PTS-STARTPTS,fps={fps},{shape},setsar=1,format=yuv420p"
        ffmpeg(["-i", footage.video(scene), "-an", "-vf", filters, *codec, "-g", 2 * fps], path)
    return path


def is_large(video: Path) -> bool:
    with av.open(str(video)) as container:
        return container.streams.video[0].height >= 720


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("scratch", type=Path, help="keeps the streams, and gets the last case's pictures")
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="by number, from 0")
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    footage, models = Footage(arguments.footage), load_models(ModelConfig(backbone="resnet50"))
    scenes = [scene for scene in footage.labels if is_large(footage.video(scene))]
    print(", ".join(scenes))
    print("| Watched | Pictures | Offset | Pooled F | Caught | Of subjects | Full size | In step | Small |")
    print("|---" * 9 + "|")
    for watched, large, link in (CASES[number] for number in arguments.cases):
        sent, misses = {}, Counter()
        for scene in scenes:
            files = [each and encoded(footage, scene, each, arguments.scratch) for each in (watched, large)]
            played = Playback(*files, models, link)
            sent[scene] = played.sent
            misses += played.pictures.fallbacks if played.pictures else Counter()
            for keyframe, *_ in played.sent:
                (arguments.scratch / f"{scene} {keyframe.header.media_time}.jpg").write_bytes(keyframe.jpeg)
        score = footage.pooled(
            {
                scene: [json.loads(each.keyframe.header.model_dump_json()) for each in its]
                for scene, its in sent.items()
            }
        )
        # A still view looks the same at any moment.
        errors = [each.error for its in sent.values() for each in its if each.keyframe.header.subjects]
        full = [error for error in errors if error is not None]
        in_step = sum(abs(error) <= 1 / SAMPLES_PER_SECOND + 1e-3 for error in full)
        why = ", ".join(f"{count} {miss.name.lower()}" for miss, count in misses.items())
        print(
            f"| {watched} | {large or ''} | {link.offset:+g} s | {score.f:.3f} | "
            f"{score.caught} of {score.events} | {len(errors)} | {len(full)} | {in_step} | {why} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

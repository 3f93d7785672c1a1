"""Why every frame is decoded: what looking only at I-frames would save, and what it would miss."""

import json
import time
from pathlib import Path

import av
import numpy as np

from benchmarks.cost.live import Setup
from benchmarks.cost.streams import CYCLE_SECONDS, VISIT_SECONDS
from edge_summarizer.tools.scene import Scene
from edge_summarizer.tools.scene.scripts import random_mix

INTERVALS_SECONDS = (1, 2, 4)
DRAWN_SCENES, DRAWN_SECONDS = 10, 300


def only_i_frames(setup: Setup) -> None:
    video = setup.streams.file("5% active")
    print(f"Cores for all frames: {decoding_cores(video, skip=False):.3f}")
    print(f"Cores for I-frames: {decoding_cores(video, skip=True):.3f}")
    quiet, active = sizes_between_i_frames(video)
    print(f"kB between two I-frames: {min(quiet):.0f} to {max(quiet):.0f} when empty, ", end="")
    print(f"{min(active):.0f} to {max(active):.0f} with the walker\n")
    # The share that no I-frame shows, over all phases. No detector could do better.
    print(
        "| Events | Count | " + " | ".join(f"Between I-frames {s} s apart" for s in INTERVALS_SECONDS) + " |"
    )
    print("|---" * (2 + len(INTERVALS_SECONDS)) + "|")
    for name, lengths in {"labelled footage": labelled(setup.streams.footage), "drawn": drawn()}.items():
        missed = [np.maximum(0, 1 - np.array(lengths) / seconds).mean() for seconds in INTERVALS_SECONDS]
        print(f"| {name} | {len(lengths)} | " + " | ".join(f"{share:.1%}" for share in missed) + " |")


def decoding_cores(video: Path, skip: bool) -> float:
    started = time.process_time()
    with av.open(str(video)) as container:
        container.streams.video[0].thread_count = 1
        for packet in container.demux(video=0):
            if packet.is_keyframe or not skip:
                packet.decode()
    return (time.process_time() - started) / CYCLE_SECONDS


def sizes_between_i_frames(video: Path) -> tuple[list[float], list[float]]:
    """In kB, without the walker and with."""
    sizes = {}
    with av.open(str(video)) as container:
        for packet in container.demux(video=0):
            if packet.is_keyframe:
                start = float(packet.pts * packet.time_base)
            else:
                sizes[start] = sizes.get(start, 0) + packet.size / 1000
    active = {start for start in sizes if VISIT_SECONDS[0] - 2 < start < VISIT_SECONDS[1]}
    return [sizes[start] for start in sizes.keys() - active], [sizes[start] for start in active]


def labelled(footage: Path) -> list[float]:
    scenes = [json.loads(path.read_text()) for path in footage.glob("*/events.json")]
    return [event["end"] - event["start"] for scene in scenes for event in scene["events"]]


def drawn() -> list[float]:
    scenes = [Scene(random_mix(DRAWN_SECONDS, seed), seed) for seed in range(DRAWN_SCENES)]
    return [event.visible_end - event.visible_start for scene in scenes for event in scene.events]

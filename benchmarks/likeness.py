"""How often `similar` puts the same subject first, and how long it takes on a large folder.

    python -m benchmarks.likeness FOOTAGE SCRATCH [--keyframes 100000]

Each labelled subject gives one view from the first third of its visit, and one from the last. The first is
ranked against the last views of all subjects of that kind on that camera.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.footage import HELD_OUT, Footage
from benchmarks.watched import kept, watch
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.messages.embedding import compact, expand
from edge_summarizer.models.loading import load_models
from edge_summarizer.review.similarity import look_alikes, own_pictures
from edge_summarizer.samples import Box
from edge_summarizer.store.index import INDEX_NAME, connect_to_write
from edge_summarizer.video.files import read_samples
from tests.support.keyframes import fill_folder, make_keyframe

LEAST_IOU, DISTINCT = 0.5, 200


def looks_by_subject(watched, tracks):
    """The different embeddings of each labelled subject, in the order of time."""
    looks = defaultdict(dict)
    for seen in watched.seen:
        for sighting in getattr(seen, "sightings", ()):
            for at, track in enumerate(tracks):
                gaps = np.abs(track.times - seen.sample.media_time)
                if (
                    gaps.min() < 0.25
                    and Box(*track.boxes[gaps.argmin()]).iou(sighting.subject.box) >= LEAST_IOU
                ):
                    looks[at, track.kind][compact(sighting.embedding)] = None
    return {key: expand([*its]) for key, its in looks.items() if len(its) > 1 and key[1] != "ignore"}


def first_ranks(footage, scratch):
    counts, models = defaultdict(Counter), cache(partial(load_models, ModelConfig(backbone="resnet50")))
    for scene in sorted(footage.tracks.keys() & HELD_OUT):
        watched = kept(
            scratch / scene, lambda scene=scene: watch(read_samples(footage.video(scene)), models())
        )
        looks = looks_by_subject(watched, footage.tracks[scene])
        for key, its in looks.items():
            rivals = {
                other: views[-1 - len(views) // 6] for other, views in looks.items() if other[1] == key[1]
            }
            if len(rivals) > 1:
                first = max(rivals, key=lambda other: rivals[other] @ its[len(its) // 6])
                counts[key[1]].update(asked=1, right=int(first == key), chance=1 / len(rivals))
    for kind, its in counts.items():
        print(f"{kind}: first in {its['right']} of {its['asked']}, where chance gives {its['chance']:.0f}")


def fill(folder, count):
    """The copies lack pictures of their own, but their rows are read and ranked like any others."""
    keyframes = [
        make_keyframe(seed, kinds=["person"], first_id=seed, feature_kind="any") for seed in range(DISTINCT)
    ]
    fill_folder(folder, keyframes)
    with closing(connect_to_write(folder / INDEX_NAME)) as index, index:
        names = [
            each[1]
            for each in index.execute("PRAGMA table_info(keyframes)")
            if each[1] not in ("id", "sequence")
        ]
        rows = f"SELECT {', '.join(names)} FROM keyframes WHERE id BETWEEN 2 AND {DISTINCT}"
        for _ in range(count // (DISTINCT - 1)):
            index.execute(f"INSERT INTO keyframes ({', '.join(names)}) {rows}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--keyframes", type=int, default=100_000)
    arguments = parser.parse_args()
    first_ranks(Footage(arguments.footage), arguments.scratch)
    if not (folder := arguments.scratch / f"keyframes-{arguments.keyframes}").exists():
        fill(folder, arguments.keyframes)
    started = time.monotonic()
    found = look_alikes([folder], own_pictures([folder], 0, None, None), 10)
    print(f"{len(found)} visits found in {time.monotonic() - started:.2f} s")
    started = time.monotonic()
    command = [sys.executable, "-m", "edge_summarizer", "similar", folder, "--subject", "0"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    print(f"The whole command took {time.monotonic() - started:.2f} s")


if __name__ == "__main__":
    main()

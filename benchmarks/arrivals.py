"""How long after a subject comes clearly into view its `arrived` is due, in stream time, with ResNet-50.

python -m benchmarks.arrivals FOOTAGE
"""

import math
import sys
from pathlib import Path

import numpy as np

from benchmarks.drawn import touches
from benchmarks.footage import Footage
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.scene import Scene
from edge_summarizer.scene.scripts import random_mix
from edge_summarizer.shipped.checkpoints import factory_head
from edge_summarizer.summary.steps import Step
from edge_summarizer.summary.watcher import Watcher
from edge_summarizer.video.files import read_samples

# A subject shows in part before it shows clearly.
EARLY_SECONDS = 3
TARGET_SECONDS = 2


def arrivals(samples, encode):
    """The time of the sample that brought each, and its box."""
    watcher, found = Watcher(encode, factory_head()), []
    for sample in samples:
        watcher.push(sample, step := Step())
        time = getattr(sample, "media_time", sample.time)
        found += [(time, each.subject.box) for each in step.passages if each.event == "arrived"]
    return found


def delays(events, found):
    """An event is (start, end, a test of an arrival). Each takes the first arrival that fits and is free."""
    for start, end, fits in sorted(events, key=lambda event: event[0]):
        match = next(
            (each for each in found if start - EARLY_SECONDS <= each[0] <= end + 1 and fits(*each)), None
        )
        found = [each for each in found if each is not match]
        yield max(0, match[0] - start) if match else math.inf


def drawn(encode):
    for seed in range(4):
        scene = Scene(random_mix(150, seed), seed=seed)
        events = [
            (event.start, event.end, lambda time, box, event=event: touches(event.box(time), box))
            for event in scene.events
        ]
        yield from delays(events, arrivals(scene.samples(640, 360, 5), encode))


def real(footage, encode):
    """The labels have no boxes, so only the time tells whose arrival it is."""
    for scene, labels in footage.labels.items():
        if events := [(each["start"], each["end"], lambda *_: True) for each in labels["events"]]:
            yield from delays(events, arrivals(read_samples(footage.video(scene)), encode))


def main(folder):
    encode = load_encoder(ModelConfig(backbone="resnet50"))
    print("| Scenes | Events | With an arrival of their own | Median | Within 2 s |\n|---|---|---|---|---|")
    for name, found in (("Drawn", drawn(encode)), ("Real", real(Footage(folder), encode))):
        seconds = np.array(list(found))
        counts = f"{len(seconds)} | {np.isfinite(seconds).sum()}"
        print(
            f"| {name} | {counts} | {np.median(seconds):.1f} s | {np.mean(seconds <= TARGET_SECONDS):.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

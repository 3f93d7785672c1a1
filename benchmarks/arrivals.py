"""How long after a subject comes clearly into view its `arrived` is due, in stream time, with ResNet-50.

python -m benchmarks.arrivals FOOTAGE
"""

import math
import sys
from pathlib import Path

import numpy as np

from benchmarks.drawn import touches
from benchmarks.footage import Footage
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.scene import Scene
from edge_summarizer.scene.scripts import random_mix
from edge_summarizer.select.steps import Step
from edge_summarizer.video.files import read_samples
from edge_summarizer.watcher import Watcher

# A subject shows in part before it shows clearly.
EARLY_SECONDS = 3
TARGET_SECONDS = 2


def arrivals(samples, models):
    """The time of the sample that brought each, and its box."""
    watcher, found = Watcher(*models), []
    for sample in samples:
        watcher.push(sample, step := Step())
        time = getattr(sample, "media_time", sample.time)
        found += [(time, each.subject.box) for each in step.passages if each.event == "arrived"]
    return found


def delays(events, found):
    """An event is (start, end, a test of an arrival). Each takes the first free arrival that fits."""
    for start, end, fits in sorted(events, key=lambda event: event[0]):
        match = next(
            (each for each in found if start - EARLY_SECONDS <= each[0] <= end + 1 and fits(*each)), None
        )
        found = [each for each in found if each is not match]
        yield match[0] - start if match else math.inf


def drawn(models):
    for seed in range(4):
        scene = Scene(random_mix(150, seed), seed=seed)
        events = [
            (event.start, event.end, lambda time, box, event=event: touches(event.box(time), box))
            for event in scene.events
        ]
        yield from delays(events, arrivals(scene.samples(640, 360, 5), models))


def real(footage, models):
    """The labels have no boxes, so only the time tells whose arrival it is. It also says who is alone."""
    for scene, labels in footage.labels.items():
        if events := sorted((each["start"], each["end"]) for each in labels["events"]):
            found = arrivals(read_samples(footage.video(scene)), models)
            seconds = delays([(*each, lambda *_: True) for each in events], found)
            for (start, _), delay in zip(events, seconds, strict=True):
                near = sum(first - EARLY_SECONDS <= start <= last + EARLY_SECONDS for first, last in events)
                yield delay, near == 1


def show(name, found):
    seconds = np.array(list(found))
    low, median, high = np.quantile(seconds, [0.25, 0.5, 0.75], method="nearest")
    counts = f"{len(seconds)} | {np.isfinite(seconds).sum()}"
    within = np.mean(seconds <= TARGET_SECONDS)
    print(f"| {name} | {counts} | {median:.1f} s | {low:.1f} to {high:.1f} s | {within:.0%} |", flush=True)


def main(folder):
    models = load_models(ModelConfig(backbone="resnet50"))
    print("| Scenes | Events | With an arrival of their own | Median | Middle half | Within 2 s |")
    show("Drawn", drawn(models))
    found = list(real(Footage(folder), models))
    show("Real", (delay for delay, _ in found))
    show("Real, with no other event within 3 s", (delay for delay, is_alone in found if is_alone))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Whether the GRU picks better views than a peak rule that sees as far ahead, by the ground truth's boxes.

    python -m benchmarks.best_view FOOTAGE SCRATCH [--seeds 3]

It judges the shipped weights, and for each seed a GRU trained like them, on cameras that none has seen.
SCRATCH keeps what was watched and trained, so empty it after a change.
It may be that of benchmarks.selection.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.footage import HELD_OUT, Footage
from benchmarks.rules import PeakRule
from benchmarks.watched import Watched, headers, kept, watch
from edge_summarizer.arrays import unit_length
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.samples import Box, Pick
from edge_summarizer.select.sightings import AGE, LOOK, LOOK_WIDTH, QUALITY, Moment
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.training.factory import train
from edge_summarizer.video.files import read_samples

# What the shipped weights were trained on, in this order. docs/learning.md credits each.
TRAINED_ON = (
    "atrium",
    "dvrscan_traffic",
    "office_fisheye",
    "cdnet_highway",
    "cdnet_pedestrians",
    "nest_walkers",
    "intel_one_by_one",
)
STEPS = 4000
# Above 1, the rule prefers a later picture, and so waits longer.
PATIENCES = (0.996, 1.0, 1.01, 1.02)
LEAST_IOU, MOST_HIDDEN, EDGE = 0.3, 0.1, 0.005


def scrambled(watched, rng):
    """Each subject has one random look in place of its own, so that none seems to change."""
    look_of = cache(lambda _: unit_length(rng.standard_normal(LOOK_WIDTH)))

    def changed(sighting):
        row = sighting.row.copy()
        row[LOOK] = look_of(sighting.subject.id)
        return replace(sighting, row=row)

    moments = [each for each in watched.seen if isinstance(each, Moment)]
    return Watched([replace(each, sightings=tuple(map(changed, each.sightings))) for each in moments])


def clear_views(picks, tracks):
    """How many labelled subjects were shown, and how many of them whole and unhidden."""
    is_clear = {}
    for pick in picks:
        gaps = [np.abs(each.times - pick.sample.media_time) for each in tracks]
        boxes = {at: Box(*tracks[at].boxes[gap.argmin()]) for at, gap in enumerate(gaps) if gap.min() < 0.25}
        for subject in pick.subjects if boxes else ():
            at = max(boxes, key=lambda at: boxes[at].iou(subject.box))
            if (box := boxes[at]).iou(subject.box) >= LEAST_IOU and tracks[at].is_required:
                hidden = sum(box.share_in(each) for each in boxes.values() if each.bottom > box.bottom)
                is_whole = min(box.left, box.top, 1 - box.right, 1 - box.bottom) > EDGE
                is_clear[at] = is_clear.get(at) or (is_whole and hidden < MOST_HIDDEN)
    return Counter(clear=sum(is_clear.values()), shown=len(is_clear))


def first_ages(watched, picks):
    """For each subject, the seconds from its arrival to its first picture."""
    ages = {
        (seen.time, each.subject.id): each.row[AGE]
        for seen in watched.seen
        for each in getattr(seen, "sightings", ())
    }
    shown = [
        (pick.sample.time, each.id) for pick in picks if pick.reason == "activity" for each in pick.subjects
    ]
    return list({subject: ages[time, subject] for time, subject in reversed(shown)}.values())


def in_hindsight(watched):
    """Each episode's best view, chosen after the visit has ended. No policy can know as much."""
    episodes = defaultdict(list)
    for seen in watched.seen:
        for each in getattr(seen, "sightings", ()):
            episodes[each.subject.id, each.episode].append((seen.sample, each))
    best = (max(its, key=lambda pair: pair[1].row[QUALITY]) for its in episodes.values())
    return [
        Pick(sample, 0, "activity", each.subject.box, each.embedding, 0, (each.subject,))
        for sample, each in best
    ]


def report(name, policy, scenes, footage):
    picks = {scene: each.picks(policy) if policy else in_hindsight(each) for scene, each in scenes.items()}
    counts = footage.subjects({scene: headers(its) for scene, its in picks.items()})
    views = sum((clear_views(its, footage.tracks[scene]) for scene, its in picks.items()), Counter())
    pictures = sum(each.reason == "activity" for its in picks.values() for each in its)
    age = np.mean([age for scene, its in picks.items() for age in first_ages(scenes[scene], its)])
    print(
        f"| {name} | {pictures} | {footage.subject_f(counts):.3f} | {counts['size'] / counts['found']:.3f} "
        f"| {views['clear']} of {views['shown']} | {age:.1f} s |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    footage, models = (
        Footage(arguments.footage),
        cache(partial(load_models, ModelConfig(backbone="resnet50"))),
    )

    def watched(scene):
        return kept(
            arguments.scratch / "ours" / scene, lambda: watch(read_samples(footage.video(scene)), models())
        )

    def trained(seed):
        visits = [trail.rows for scene in TRAINED_ON for trail in watched(scene).results.trails]
        return kept(arguments.scratch / f"gru-{seed}", partial(train, visits, STEPS, seed))

    scenes = {scene: watched(scene) for scene in HELD_OUT if scene in footage.tracks}
    print(
        "| Picks | Pictures | Subject F | Size | Whole and unhidden | Mean time from arrival |\n"
        + "|---" * 6
        + "|"
    )
    report("The best view of the whole visit, in hindsight", None, scenes, footage)
    for patience in PATIENCES:
        report(f"Peak rule, patience {patience}", PeakRule(patience), scenes, footage)
    report("The shipped GRU", factory_policy(), scenes, footage)
    rng = np.random.default_rng(0)
    blind = {scene: scrambled(its, rng) for scene, its in scenes.items()}
    report("The same, given random embeddings", factory_policy(), blind, footage)
    for seed in range(arguments.seeds):
        report(f"GRU, seed {seed}", trained(seed), scenes, footage)


if __name__ == "__main__":
    main()

"""Whether a lower precision keeps what the daemon uses: a subject's embedding less that of the empty spot."""

from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats, Pixels, unit_length
from edge_summarizer.backbone.build.trial import square_of
from edge_summarizer.samples import CROP_SIDE
from edge_summarizer.scene import Scene, SceneSample, Script
from edge_summarizer.scene.scripts import random_mix
from edge_summarizer.summary.head import embedding_of

PICTURE_SIZE = (320, 180)
SCENE_SECONDS = 240
PAIRS_PER_SCENE = 8
CALIBRATION_SEEDS = range(4)
JUDGING_SEEDS = range(4, 7)


class Fidelity(NamedTuple):
    direction: float
    """Mean cosine between a difference and its reference."""
    length_error: float
    """Mean relative error of a difference's length."""
    cosine_error: float
    """Mean absolute error of the cosine between two differences."""

    @property
    def is_faithful(self) -> bool:
        return self.direction >= 0.98 and self.length_error <= 0.03 and self.cosine_error <= 0.02

    def __str__(self) -> str:
        return (
            f"direction {self.direction:.4f}, length error {self.length_error:.1%}, "
            f"cosine error {self.cosine_error:.4f}"
        )


def compare(features: Floats, reference: Floats) -> Fidelity:
    """Rows alternate between a subject and its empty spot."""
    ours, theirs = (embedding_of(rows[::2]) - embedding_of(rows[1::2]) for rows in (features, reference))
    our_lengths, their_lengths = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
    ours, theirs = unit_length(ours), unit_length(theirs)
    return Fidelity(
        direction=float((ours * theirs).sum(1).mean()),
        length_error=float((np.abs(our_lengths - their_lengths) / np.maximum(their_lengths, 1e-6)).mean()),
        cosine_error=float(np.abs(ours @ ours.T - theirs @ theirs.T)[np.triu_indices(len(ours), 1)].mean()),
    )


def drawn_crops(seeds: range) -> Pixels:
    """Subjects of generated scenes, one scene per seed, each followed by its empty spot."""
    crops = []
    for seed in seeds:
        script = random_mix(SCENE_SECONDS, seed)
        scene, empty = Scene(script, seed), Scene(Script(SCENE_SECONDS, [], script.nuisances), seed)
        for event in scene.events[:PAIRS_PER_SCENE]:
            time = (event.start + event.end) / 2
            if box := event.box(time):
                crops += [
                    SceneSample(view, time, *PICTURE_SIZE).crop(square_of(box), CROP_SIDE)
                    for view in (scene, empty)
                ]
    return np.stack(crops)


def harshened(crops: Pixels) -> Pixels:
    """Other colours, more contrast and turns. Real footage drives a network harder than drawings do."""
    rng = np.random.default_rng(0)
    results = []
    for crop in crops:
        contrasted = (crop[..., rng.permutation(3)] - crop.mean()) * rng.uniform(1, 3) + rng.uniform(70, 190)
        results.append(np.rot90(contrasted.clip(0, 255).astype(np.uint8), int(rng.integers(4))))
    return np.stack(results)

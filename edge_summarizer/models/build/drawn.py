"""Pictures of generated scenes, on which a lower precision is calibrated and judged."""

from collections.abc import Iterator

import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import CROP_SIDE, Box
from edge_summarizer.tools.scene import Scene, SceneSample, Script
from edge_summarizer.tools.scene.scripts import random_mix

SCENE_SECONDS = 240
CALIBRATION_SEEDS = range(4)
JUDGING_SEEDS = range(4, 7)


def drawn_crops(seeds: range) -> Pixels:
    """Subjects of one scene per seed, each followed by its empty spot."""
    crops = []
    for scene, seed, time, box in _moments(seeds, 8):
        empty = Scene(Script(SCENE_SECONDS, [], scene.script.nuisances), seed)
        crops += [SceneSample(view, time, 320, 180).crop(box, CROP_SIDE) for view in (scene, empty)]
    return np.stack(crops)


def drawn_pictures(seeds: range) -> Pixels:
    """Whole pictures, each with a subject in it."""
    return np.stack([scene.render(time, 640, 352) for scene, _, time, _ in _moments(seeds, 4)])


def half_harshened(pictures: Pixels) -> Pixels:
    """Every other pair gets other colours and more contrast, as real footage drives a network harder."""
    rng, pictures = np.random.default_rng(0), pictures.copy()
    for index in np.flatnonzero(np.arange(len(pictures)) % 4 >= 2):
        recoloured = pictures[index][..., rng.permutation(3)] - pictures[index].mean()
        pictures[index] = (recoloured * rng.uniform(1, 3) + rng.uniform(70, 190)).clip(0, 255)
    return pictures


def _moments(seeds: range, per_scene: int) -> Iterator[tuple[Scene, int, float, Box]]:
    for seed in seeds:
        scene = Scene(random_mix(SCENE_SECONDS, seed), seed)
        for event in scene.events[:per_scene]:
            time = (event.start + event.end) / 2
            if box := event.box(time):
                yield scene, seed, time, box

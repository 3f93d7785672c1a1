"""Whether the shipped head can read a backbone's logits."""

from itertools import product

import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.backbone.cache import Facts
from edge_summarizer.gate.rect import Rect
from edge_summarizer.samples import CROP_SIDE, Box, Encode
from edge_summarizer.scene import Scene, SceneSample, Script, Visit
from edge_summarizer.scene.script import Kind
from edge_summarizer.shipped.checkpoints import factory_head
from edge_summarizer.summary.cues import square_around
from edge_summarizer.summary.head import CLASSES, embedding_of

SIZE = (640, 360)
SEEDS = range(3)
KINDS: tuple[Kind, ...] = ("person", "car", "person", "van")
# Guessing gets a third of them right.
LEAST_NAMED_SHARE = 0.7


def try_head(encode: Encode) -> Facts:
    """It must name drawn people, vehicles, and the spots where they stood, from the crop alone."""
    crops: list[Pixels] = []
    names: list[str] = []
    for seed, kind in product(SEEDS, KINDS):
        visit = Visit(kind, 0, look=len(crops))
        scene, empty = (Scene(Script(20, visits), seed) for visits in ([visit], []))
        time = visit.crossing_seconds / 2
        square = square_of(scene.events[0].box(time) or Box(0, 0, 1, 1))
        crops += [SceneSample(each, time, *SIZE).crop(square, CROP_SIDE) for each in (scene, empty)]
        names += [visit.product_kind, "nuisance"]
    classes = factory_head().classify(embedding_of(encode(np.stack(crops))), np.zeros(2, np.float32))
    is_right = np.array([CLASSES[index] for index in classes.argmax(axis=1)]) == names
    share = float(np.mean([is_right[np.equal(names, name)].mean() for name in set(names)]))
    return {"named": share, "suits_head": share >= LEAST_NAMED_SHARE}


def square_of(box: Box) -> Box:
    """The crop that the judge would take of a subject with this box."""
    rect = Rect(*np.rint(np.multiply(box, SIZE * 2)).astype(int))
    return Box(*np.divide(square_around(rect, SIZE), SIZE * 2))

"""Small grey copies of the watched samples, which tell what moment a full-size picture shows."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.picture_stream.fit import SIZE
from edge_summarizer.video.scaling import slices

LONGEST_OFFSET_SECONDS = 3.0
# A pick is some 5 s old, the streams may be 3 s apart, and a slow host adds more.
KEPT_SECONDS = 14.0
CODEC_NOISE_LEVELS = 5
# Mismatches are grey levels, summed over the pixels. A few faint pixels add up to this much.
SLIGHT_MISMATCH = 80.0
# An I-frame changes a still view by the first amount, and a small subject's step by the second.
WHOLE_VIEW_NOISE, CLEAR_MISMATCH = 2000.0, 600.0
# A picture may differ from its sample by this share of what the next sample does, or of what any does.
OF_NEIGHBOUR, OF_FARTHEST = 0.6, 0.2
# A match gives the offset only if all samples that are farther from it than this fit far worse.
NEAR_SECONDS = 0.5
FAR_WORSE = 2.0
# In grey levels: how little a still pixel changes, and how far from that a foreign one lies.
STILL_LEVELS, FOREIGN_LEVELS = 24, 14


class Thumbnail(NamedTuple):
    moment: float
    grey: Pixels

    @classmethod
    def of(cls, frame: Frame) -> "Thumbnail":
        blurred = cv2.GaussianBlur(frame.grey(*SIZE), (3, 3), 0)
        return cls(frame.captured_monotonic, np.asarray(blurred, np.uint8))


class Thumbnails:
    """Small copies of the watched stream's recent samples. One thread adds them, and another reads."""

    def __init__(self) -> None:
        self._thumbnails: deque[Thumbnail] = deque(maxlen=round(KEPT_SECONDS * SAMPLES_PER_SECOND))
        self.aspect, self.pixels = 1.0, 0

    def add(self, frame: Frame) -> None:
        self.aspect, self.pixels = frame.width / frame.height, frame.width * frame.height
        self._thumbnails.append(Thumbnail.of(frame))

    def around(self, moment: float) -> list[Thumbnail]:
        return [
            each for each in self._thumbnails.copy() if abs(each.moment - moment) <= LONGEST_OFFSET_SECONDS
        ]


def mismatches(grey: Pixels, thumbnails: Sequence[Thumbnail], within: Box) -> Floats:
    """How much worse each fits than the best does at each pixel.

    What no sample explains counts against none: a caption of one stream, or the sharper edges.
    """
    part = slices(within, *SIZE)
    differences = np.stack([cv2.absdiff(grey[part], each.grey[part]) for each in thumbnails])
    allowed = cv2.add(differences.min(axis=0), np.full_like(differences[0], CODEC_NOISE_LEVELS))
    return np.array([cv2.sumElems(cv2.subtract(each, allowed))[0] for each in differences], np.float32)


def is_same(costs: Floats, thumbnails: Sequence[Thumbnail], index: int, within: Box) -> bool:
    """Whether a picture with these mismatches shows what that sample does."""
    others = mismatches(thumbnails[index].grey, thumbnails, within)
    neighbour = others[max(index - 1, 0) : index + 2].max()
    noise = SLIGHT_MISMATCH + WHOLE_VIEW_NOISE * within.area
    # Someone else at the same spot comes near enough, but then a distant sample fits better still.
    if costs[index] > least_far_cost(costs, thumbnails, index) + CLEAR_MISMATCH + noise:
        return False
    return bool(costs[index] <= max(OF_NEIGHBOUR * neighbour, OF_FARTHEST * others.max(), noise))


def least_far_cost(costs: Floats, thumbnails: Sequence[Thumbnail], index: int) -> float:
    """Among the samples that are not near that one. It is infinite if there is none."""
    is_far = [abs(each.moment - thumbnails[index].moment) > NEAR_SECONDS for each in thumbnails]
    return float(costs[is_far].min(initial=np.inf))


def foreign_share(grey: Pixels, thumbnails: Sequence[Thumbnail], within: Box) -> float:
    """How much of it differs from what stood still there in all samples, which `mismatches` cannot see."""
    part = slices(within, *SIZE)
    stack = np.stack([each.grey[part] for each in thumbnails])
    least, most = stack.min(axis=0), stack.max(axis=0)
    # An edge may lie a pixel aside.
    near = np.ones((3, 3), np.uint8)
    own = grey[part].astype(np.int16)
    is_foreign = np.maximum(cv2.erode(least, near) - own, own - cv2.dilate(most, near)) > FOREIGN_LEVELS
    return float((is_foreign & (most - least <= STILL_LEVELS)).mean())


def moment_shown(grey: Pixels, thumbnails: Sequence[Thumbnail], within: Box) -> float | None:
    """None unless something moves that tells it from all other moments."""
    if len(thumbnails) < 3:
        return None
    costs, moments = mismatches(grey, thumbnails, within), np.array([each.moment for each in thumbnails])
    best = int(costs.argmin())
    is_distinct = FAR_WORSE * costs[best] + CLEAR_MISMATCH < least_far_cost(costs, thumbnails, best) < np.inf
    # At either end, the true moment may lie beyond.
    if not (is_distinct and 0 < best < len(costs) - 1 and is_same(costs, thumbnails, best, within)):
        return None
    # Between two samples, the mismatch falls and rises in a V.
    before, after = costs[best - 1] - costs[best], costs[best + 1] - costs[best]
    steps = (before - after) / (2 * max(before, after, 1))
    # A subject that enters or leaves makes the V lopsided, but a close match is close all the same.
    most_steps = costs[best] / (costs[best] + min(costs[best - 1], costs[best + 1]) + 1)
    return float(np.interp(best + np.clip(steps, -most_steps, most_steps), range(len(moments)), moments))

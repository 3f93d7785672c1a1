"""Finds what has changed for good: something that was put down and stays, or that was there and is gone."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.motion.background import Background
from edge_summarizer.motion.blobs import MARGIN_PIXELS, Blob, Comparison, describe, patches, with_margin
from edge_summarizer.motion.images import NEIGHBOURS, edges
from edge_summarizer.motion.motion import Motion
from edge_summarizer.motion.subtractor import MARGIN, smoothed
from edge_summarizer.samples import Box

EVERY_SECONDS = 1.9
LASTING_SECONDS = 20.0
# A thing is this large in pixels, and at most this share of the picture.
LEAST_PIXELS, LARGEST_SHARE = 40, 0.15
# It must be bolder than anything that only passes, since light has all the time to change a spot.
LEAST_STRENGTH, LARGEST_LIKENESS, LEAST_FOREIGN_SHARE = 2.5, 0.35, 0.35
# When this many spots change at once, it is the light or the camera.
MOST_AT_ONCE = 2


class LastingChange(NamedTuple):
    what: Literal["left", "taken"]
    box: Box
    before: Pixels
    """The whole view as it was."""


def left_or_taken(blob: Blob, now: Comparison) -> Literal["left", "taken"]:
    """By whether its outline stands out more in the picture or in the background, in any colour."""
    rect, inside = with_margin(blob.rect, blob.mask, MARGIN_PIXELS, now.changed.shape)
    border = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, NEIGHBOURS)
    after, before = (sum(cv2.mean(edges(each[rect.slices]), border)) for each in (now.frame, now.expected))
    return "left" if after > before else "taken"


class LastingChanges:
    """Keeps a second background, which takes in no change until that has lasted and been judged."""

    def __init__(self, motion: Motion, tolerance: Floats) -> None:
        self._background = Background(smoothed(motion.picture).astype(np.float32), tolerance)
        self._still_seconds = np.zeros(motion.picture.shape[:2], np.float32)
        self._held = np.zeros(motion.picture.shape[:2], np.uint8)
        self._time = motion.time

    def push(self, motion: Motion, subjects: Sequence[Box]) -> list[LastingChange]:
        """What lies under `subjects` cannot be seen, so its clock stands still."""
        seconds = motion.time - self._time
        if seconds < EVERY_SECONDS or motion.comparison is None:
            return []
        self._time, seconds = motion.time, min(seconds, 2 * EVERY_SECONDS)
        covered = np.zeros_like(self._held)
        for box in subjects:
            covered[motion.rect(box.grown(0.1)).slices] = 255
        now = self._background.compare(smoothed(motion.picture).astype(np.float32), self._held | covered)
        is_still = (now.changed > 0) & (now.flicker < now.threshold)
        counted = np.where(is_still, self._still_seconds + seconds, 0)
        self._still_seconds = np.where(covered, self._still_seconds, counted).astype(np.float32)
        lasting = [
            describe(rect, mask, now)
            for rect, mask in patches(now.changed & ~covered, largest_first=True)
            if np.median(self._still_seconds[rect.slices][mask]) >= LASTING_SECONDS
        ]
        things = [each for each in lasting if is_thing(each, self._held.size)]
        before = np.asarray(cv2.convertScaleAbs(now.expected), np.uint8)
        self._held = np.asarray(cv2.dilate(now.changed, MARGIN), np.uint8)
        for blob in lasting:
            judged = np.zeros_like(self._held)
            judged[blob.rect.grown(2, judged.shape).slices] = 255
            self._background.absorb(now.frame, judged & self._held & ~covered)
        self._background.learn(now, covered | self._held, min(seconds, 1.0))
        if len(things) > MOST_AT_ONCE:
            return []
        return [LastingChange(left_or_taken(each, now), motion.box(each.rect), before) for each in things]


def is_thing(blob: Blob, picture_pixels: int) -> bool:
    is_bold = blob.strength > LEAST_STRENGTH and blob.foreign > LEAST_FOREIGN_SHARE
    return (
        is_bold
        and blob.likeness < LARGEST_LIKENESS
        and LEAST_PIXELS <= blob.area <= LARGEST_SHARE * picture_pixels
    )

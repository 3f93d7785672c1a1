"""Coloured blocks on a speckled ground, and a detector that knows them by colour.

They test the rules around the networks. tests/test_scenes.py has the real networks.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_summarizer.select.results import Results
from edge_summarizer.watcher import Watcher

WIDTH, HEIGHT = 320, 176
GROUND = np.kron(
    np.random.default_rng(0).integers(90, 130, (44, 80, 1), np.uint8), np.ones((4, 4, 3), np.uint8)
)
# Each with its column in the detector's scores. It has no name for green.
YELLOW, RED, BLUE, GREEN = (250, 220, 30), (240, 20, 30), (20, 40, 240), (20, 230, 40)
NAMES = {YELLOW: 0, RED: 0, BLUE: 1}


@dataclass
class Block:
    left: float
    colour: tuple = YELLOW
    top: int = 70
    width: int = 14
    height: int = 36


def car(left, colour=BLUE, top=70):
    return Block(left, colour, top, 50, 26)


def picture_of(*blocks):
    picture = GROUND.copy()
    for block in blocks:
        left = round(block.left)
        rows, columns = (
            slice(block.top, block.top + block.height),
            slice(max(left, 0), max(left + block.width, 0)),
        )
        # Stripes that move with it give optical flow something to hold.
        stripes = np.add.outer(np.arange(block.height), np.arange(WIDTH) - left) // 3 % 2
        picture[rows, columns] = (np.multiply.outer(1 - 0.15 * stripes, block.colour))[:, columns]
    return picture


@dataclass
class Still:
    """A `Sample`."""

    picture: np.ndarray
    time: float
    width: int = WIDTH
    height: int = HEIGHT

    def rgb(self, width, height):
        return cv2.resize(self.picture, (width, height), interpolation=cv2.INTER_NEAREST)

    def region(self, box, width, height):
        left, top, right, bottom = np.rint(np.multiply(box, (WIDTH, HEIGHT) * 2)).astype(int)
        part = self.picture[top : max(bottom, top + 1), left : max(right, left + 1)]
        return cv2.resize(part, (width, height), interpolation=cv2.INTER_NEAREST)

    def crop(self, box, side):
        return self.region(box, side, side)


class ColourDetector:
    def __init__(self):
        self.is_working = True

    def input_size(self, width, height):
        return round(width), round(height)

    def __call__(self, picture):
        boxes, scores = [], []
        for colour, kind in NAMES.items() if self.is_working else ():
            mask = cv2.inRange(picture, np.multiply(colour, 0.8).astype(int), np.add(colour, 1))
            for left, top, width, height, _ in cv2.connectedComponentsWithStats(mask)[2][1:]:
                boxes.append(np.divide((left, top, left + width, top + height), picture.shape[1::-1] * 2))
                scores.append(0.99 * np.eye(3)[kind])
        return np.reshape(boxes, (-1, 4)), np.reshape(scores, (-1, 3))


def encode(crops):
    return np.stack([cv2.resize(crop, (4, 4)).ravel() - 128.0 for crop in crops]).astype(np.float32)


class Watched:
    """Shows a watcher what `blocks(time)` gives, or the picture that it returns, and keeps all results."""

    def __init__(self, blocks, seconds, per_second=5, detector=None, lag=lambda time: 0, **settings):
        watcher = Watcher(encode, ColourDetector() if detector is None else detector or None, **settings)
        self.by_time = {}
        for time in np.arange(0, seconds, 1 / per_second).round(3):
            shown = blocks(time)
            picture = shown if isinstance(shown, np.ndarray) else picture_of(*shown)
            watcher.push(Still(picture, time), self.by_time.setdefault(time, Results()), lag(time))
        watcher.flush(self.by_time.setdefault(seconds, Results()), keep_resting=False)
        self.passages = [each for results in self.by_time.values() for each in results.passages]
        self.left = [each for each in self.passages if each.event == "left"]
        self.kinds = [each.subject.kind for each in sorted(self.left, key=lambda each: each.subject.id)]

    def count(self, what, start=0, end=np.inf):
        return sum(getattr(results, what) for time, results in self.by_time.items() if start <= time < end)

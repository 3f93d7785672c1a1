"""Patches of changed pixels, and what each looks like."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.gate.images import NEIGHBOURS, brightest_channel, edges, grey
from edge_summarizer.gate.lighting import logarithm, unexplained
from edge_summarizer.gate.rect import Rect

LEAST_AREA_PIXELS = 10
MARGIN_PIXELS = 4
MOST_BLOBS = 24
JOIN = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 7))
SWAY = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Comparison:
    """A frame beside the empty scene."""

    frame: Floats
    expected: Floats
    change: Floats
    allowance: Floats
    """The change that each pixel may show without a subject."""
    flicker: Floats
    """The change since the previous sample."""
    changed: Pixels


@dataclass(frozen=True)
class Blob:
    rect: Rect
    area: int
    colour: tuple[float, ...]
    allowance: float
    strength: float
    """Mean change, in multiples of the allowance."""
    motion: float
    """The share of it that changed since the previous sample."""
    outline: float
    """Its outline's contrast now, over that in the background. Well below 1, something has left."""
    likeness: float
    """How well its detail matches the background's. Near 1, only the light has changed."""
    foreign: float
    """The share of the change that no small shift of the background explains. Low for leaves and water."""
    crispness: float
    """How abruptly the change varies. High for glitter."""
    detail: float
    """Pixels that no smooth light or shadow explains, per pixel of its width."""
    sharpness: float

    @property
    def is_stirring(self) -> bool:
        return self.motion > 0.05

    def joined(self, other: "Blob") -> "Blob":
        larger = max(self, other, key=lambda blob: blob.area)
        area = self.area + other.area
        motion = (self.motion * self.area + other.motion * other.area) / area
        return replace(larger, rect=self.rect.union(other.rect), area=area, motion=motion)


def changed_pixels(over: Pixels) -> Pixels:
    """Without specks, and with the parts of one body joined."""
    return np.asarray(cv2.morphologyEx(cv2.medianBlur(over, 3), cv2.MORPH_CLOSE, JOIN), np.uint8)


def find_blobs(now: Comparison) -> list[Blob]:
    """The largest patches of change, largest first."""
    if cv2.countNonZero(now.changed) < LEAST_AREA_PIXELS:
        return []
    _, labels, stats, _ = cv2.connectedComponentsWithStats(now.changed, ltype=cv2.CV_16U)
    blobs = []
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:MOST_BLOBS]:
        left, top, width, height, area = stats[label].tolist()
        if area >= LEAST_AREA_PIXELS:
            rect = Rect(left, top, left + width, top + height)
            around = rect.grown(MARGIN_PIXELS, labels.shape).slices
            inside = (labels[around] == label).astype(np.uint8)
            blobs.append(describe(rect, area, inside, now))
    return blobs


def describe(rect: Rect, area: int, inside: Pixels, now: Comparison) -> Blob:
    def mean(image: np.ndarray, where: np.ndarray = inside) -> float:
        return cv2.mean(image, where)[0]

    around = rect.grown(MARGIN_PIXELS, now.changed.shape).slices
    frame, expected = now.frame[around], now.expected[around]
    change, allowance = now.change[around], now.allowance[around]
    grey_now, grey_before = grey(frame), grey(expected)
    edges_now = edges(grey_now)
    border = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, NEIGHBOURS)
    beyond_sway = cv2.max(frame - cv2.dilate(expected, SWAY), cv2.erode(expected, SWAY) - frame)
    moved = now.flicker[around] > allowance
    return Blob(
        rect,
        area,
        colour=tuple(cv2.mean(frame, inside)[:3]),
        allowance=mean(allowance),
        strength=mean(change / allowance),
        motion=mean(moved.view(np.uint8)),
        outline=(mean(edges_now, border) + 1) / (mean(edges(grey_before), border) + 1),
        likeness=detail_correlation(grey_now, grey_before, inside),
        detail=np.count_nonzero(
            unexplained(grey_now, grey_before, allowance) & (cv2.bitwise_or(inside, border) > 0)
        )
        / area**0.5,
        foreign=mean(np.maximum(brightest_channel(beyond_sway), 0)) / mean(change),
        crispness=mean(edges(change), border) / mean(change),
        sharpness=mean(edges_now),
    )


def detail_correlation(first: Floats, second: Floats, inside: Pixels) -> float:
    a, b = (cv2.Laplacian(logarithm(image), cv2.CV_32F, ksize=3)[inside > 0] for image in (first, second))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-6))

"""Patches of changed pixels, and what each looks like."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_summarizer.arrays import Flags, Floats, Pixels
from edge_summarizer.gate.images import NEIGHBOURS, brightest_channel, edges, grey
from edge_summarizer.gate.lighting import logarithm, unexplained
from edge_summarizer.gate.rect import Rect

LEAST_AREA_PIXELS = 10
MARGIN_PIXELS = 4
MOST_BLOBS = 24
VACATED_OUTLINE = 0.7
GHOST_RIM_SHARE = 0.4
JOIN = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 7))
SWAY = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Comparison:
    """A frame beside the empty scene."""

    frame: Floats
    expected: Floats
    change: Floats
    threshold: Floats
    """The change that each pixel may show by itself."""
    flicker: Floats
    """The change since the previous sample."""
    changed: Pixels


@dataclass(frozen=True, eq=False)
class Blob:
    """A patch of changed pixels in one sample."""

    rect: Rect
    core: Rect
    """That of its largest piece, if it was joined from several."""
    mask: Flags
    """Which pixels of `rect` are its own."""
    area: int
    colour: tuple[float, ...]
    threshold: float
    strength: float
    """Mean change, in multiples of the threshold."""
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
    brightening: float
    """From -1 if all of it became darker to 1 if all became brighter, as under a beam."""

    @property
    def aspect(self) -> float:
        return self.rect.height / self.rect.width

    @property
    def is_stirring(self) -> bool:
        return self.motion > 0.05

    def joined(self, other: "Blob") -> "Blob":
        larger = max(self, other, key=lambda blob: blob.area)
        area = self.area + other.area
        motion = (self.motion * self.area + other.motion * other.area) / area
        rect = self.rect.union(other.rect)
        mask = np.zeros((rect.height, rect.width), bool)
        for part in (self, other):
            mask[part.rect.within(rect)] |= part.mask
        return replace(larger, rect=rect, mask=mask, area=area, motion=motion)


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
            blobs.append(describe(rect, labels[rect.slices] == label, now))
    return blobs


def ghosts(still: Flags, now: Comparison) -> Iterator[tuple[Rect, Flags]]:
    """The patches of still change whose outline is in the background, and not in the picture."""
    if np.count_nonzero(still) < LEAST_AREA_PIXELS:
        return
    _, labels, stats, _ = cv2.connectedComponentsWithStats(still.view(np.uint8), ltype=cv2.CV_16U)
    for label in 1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= LEAST_AREA_PIXELS)[:MOST_BLOBS]:
        left, top, width, height, _ = stats[label].tolist()
        rect = Rect(left, top, left + width, top + height).grown(2, labels.shape)
        inside = (labels[rect.slices] == label).view(np.uint8)
        grown = cv2.dilate(inside, NEIGHBOURS) > 0
        rim = grown & (inside == 0)
        # The plain inside of something that moves is still too, but it borders on change alone.
        free_rim = rim & (now.change[rect.slices] <= now.threshold[rect.slices])
        if free_rim.sum() > GHOST_RIM_SHARE * rim.sum():
            border = cv2.dilate(free_rim.view(np.uint8), NEIGHBOURS)
            outline, before = (
                cv2.mean(edges(grey(each[rect.slices])), border)[0] + 1 for each in (now.frame, now.expected)
            )
            if outline < VACATED_OUTLINE * before:
                yield rect, (inside > 0) | free_rim


def describe(outer: Rect, mask: Flags, now: Comparison) -> Blob:
    """The blob of the pixels that `mask` marks in `outer`."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    rect = Rect(left, top, left + width, top + height).moved(complex(outer.left, outer.top))
    mask = mask[rect.within(outer)]
    area = int(np.count_nonzero(mask))
    margin = rect.grown(MARGIN_PIXELS, now.changed.shape)
    inside = np.zeros((margin.height, margin.width), np.uint8)
    inside[rect.within(margin)] = mask

    def mean(image: np.ndarray, where: np.ndarray = inside) -> float:
        return cv2.mean(image, where)[0]

    around = margin.slices
    frame, expected = now.frame[around], now.expected[around]
    change, threshold = now.change[around], now.threshold[around]
    grey_now, grey_before = grey(frame), grey(expected)
    edges_now = edges(grey_now)
    border = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, NEIGHBOURS)
    beyond_sway = cv2.max(frame - cv2.dilate(expected, SWAY), cv2.erode(expected, SWAY) - frame)
    moved = now.flicker[around] > threshold
    return Blob(
        rect,
        rect,
        mask,
        area,
        colour=tuple(cv2.mean(frame, inside)[:3]),
        threshold=mean(threshold),
        strength=mean(change / threshold),
        motion=mean(moved.view(np.uint8)),
        outline=(mean(edges_now, border) + 1) / (mean(edges(grey_before), border) + 1),
        likeness=detail_correlation(grey_now, grey_before, inside),
        detail=np.count_nonzero(
            unexplained(grey_now, grey_before, threshold) & (cv2.bitwise_or(inside, border) > 0)
        )
        / area**0.5,
        foreign=mean(np.maximum(brightest_channel(beyond_sway), 0)) / mean(change),
        crispness=mean(edges(change), border) / mean(change),
        sharpness=mean(edges_now),
        brightening=mean(grey_now - grey_before) / (mean(np.abs(grey_now - grey_before)) + 1),
    )


def detail_correlation(first: Floats, second: Floats, inside: Pixels) -> float:
    a, b = (cv2.Laplacian(logarithm(image), cv2.CV_32F, ksize=3)[inside > 0] for image in (first, second))
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-6))

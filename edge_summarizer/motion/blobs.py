"""Patches of changed pixels, and what each looks like."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import sqrt

import cv2
import numpy as np

from edge_summarizer.arrays import Flags, Floats, Pixels
from edge_summarizer.motion.images import NEIGHBOURS, brightest_channel, edges, grey
from edge_summarizer.motion.lighting import Greys
from edge_summarizer.motion.rect import Rect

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
    greys: Greys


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
    detail: float
    """Pixels that no smooth light or shadow explains, per pixel of its width."""

    @property
    def aspect(self) -> float:
        return self.rect.height / self.rect.width

    @property
    def is_stirring(self) -> bool:
        return self.motion > 0.05

    def levels_from(self, other: "Blob") -> float:
        """The largest difference between their colours in any channel."""
        return max([abs(own - its) for own, its in zip(self.colour, other.colour, strict=True)])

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
    return [describe(rect, mask, now) for rect, mask in patches(now.changed, largest_first=True)]


def patches(marked: Pixels, largest_first: bool = False) -> Iterator[tuple[Rect, Flags]]:
    """Up to MOST_BLOBS groups of touching pixels that are large enough for a blob."""
    left, top, width, height = cv2.boundingRect(marked)
    if width * height < LEAST_AREA_PIXELS:
        return
    # From an even row, OpenCV numbers them as it would in the whole picture.
    part = Rect(left, top - top % 2, left + width, top + height)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(marked[part.slices], ltype=cv2.CV_16U)
    areas = stats[1:, cv2.CC_STAT_AREA]
    order = np.argsort(-areas) if largest_first else np.arange(len(areas))
    for index in order[areas[order] >= LEAST_AREA_PIXELS][:MOST_BLOBS].tolist():
        left, top, width, height, _ = stats[index + 1].tolist()
        rect = Rect(left, top, left + width, top + height)
        yield rect.moved(complex(part.left, part.top)), labels[rect.slices] == index + 1


def ghosts(still: Flags, now: Comparison) -> Iterator[tuple[Rect, Flags]]:
    """The patches of still change whose outline is in the background, and not in the picture."""
    for patch in patches(still.view(np.uint8)):
        rect, inside = with_margin(*patch, 2, still.shape)
        grown = cv2.dilate(inside, NEIGHBOURS) > 0
        rim = grown & (inside == 0)
        # The plain inside of something that moves is still too, but it borders on change alone.
        free_rim = rim & (now.change[rect.slices] <= now.threshold[rect.slices])
        if np.count_nonzero(free_rim) > GHOST_RIM_SHARE * np.count_nonzero(rim):
            border = cv2.dilate(free_rim.view(np.uint8), NEIGHBOURS)
            outline, before = (
                cv2.mean(edges(grey(each[rect.slices])), border)[0] + 1 for each in (now.frame, now.expected)
            )
            if outline < VACATED_OUTLINE * before:
                yield rect, (inside > 0) | free_rim


def with_margin(rect: Rect, mask: Flags, pixels: int, shape: tuple[int, ...]) -> tuple[Rect, Pixels]:
    grown = rect.grown(pixels, shape)
    inside = np.zeros((grown.height, grown.width), np.uint8)
    inside[rect.within(grown)] = mask
    return grown, inside


def describe(outer: Rect, mask: Flags, now: Comparison) -> Blob:
    """The blob of the pixels that `mask` marks in `outer`."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    mask = mask[top : top + height, left : left + width]
    left, top = outer.left + left, outer.top + top
    rect = Rect(left, top, left + width, top + height)
    area = int(np.count_nonzero(mask))
    margin, inside = with_margin(rect, mask, MARGIN_PIXELS, now.changed.shape)

    def mean(image: np.ndarray, where: np.ndarray = inside) -> float:
        return cv2.mean(image, where)[0]

    around, greys = margin.slices, now.greys
    frame, expected = now.frame[around], now.expected[around]
    change, threshold = now.change[around], now.threshold[around]
    edges_now = edges(greys.now[around])
    grown = cv2.dilate(inside, NEIGHBOURS)
    border = grown - cv2.erode(inside, NEIGHBOURS)
    beyond_sway = cv2.max(
        cv2.subtract(frame, cv2.dilate(expected, SWAY)), cv2.subtract(cv2.erode(expected, SWAY), frame)
    )
    moved, mean_change = now.flicker[around] > threshold, mean(change)
    return Blob(
        rect,
        rect,
        mask,
        area,
        colour=tuple(cv2.mean(frame, inside)[:3]),
        strength=mean(cv2.divide(change, threshold)),
        motion=mean(moved.view(np.uint8)),
        outline=(mean(edges_now, border) + 1) / (mean(greys.edges_before[around], border) + 1),
        likeness=detail_correlation([each[around] for each in greys.logarithms], inside),
        detail=cv2.countNonZero(cv2.bitwise_and(greys.unexplained(threshold, around), grown)) / area**0.5,
        foreign=mean(np.maximum(brightest_channel(beyond_sway), 0)) / mean_change,
    )


def detail_correlation(pair: list[Floats], inside: Pixels) -> float:
    a, b = (cv2.Laplacian(image, cv2.CV_32F, ksize=3)[inside.view(bool)] for image in pair)
    return float(a.dot(b)) / (sqrt(float(a.dot(a)) * float(b.dot(b))) + 1e-6)

"""Cutting one blob into the subjects that make it up."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_summarizer.arrays import quantile
from edge_summarizer.gate.blobs import LEAST_AREA_PIXELS, Blob, Comparison, describe
from edge_summarizer.gate.images import NEIGHBOURS
from edge_summarizer.gate.rect import Rect

# Of the box in which a subject was expected. With less, it is hidden behind another.
LEAST_FILLED_SHARE = 0.25
UPRIGHT_ASPECT = 1.6
SMALL_FIGURE_PIXELS = 40
LEAST_HEIGHT_PIXELS = 12
LEAST_HEIGHT_RATIO = 0.7
# Between two people, a column holds at most this share of the pixels in the slighter one's fullest.
VALLEY_SHARE = 0.6
# Halo and shadow join people who do not touch. Their bodies differ from the ground by this share of the most.
BODY_SHARE = 0.35
BODY_JOIN = np.ones((5, 1), np.uint8)
LEAST_BODIES_SHARE = 0.75


def share_out(blob: Blob, expected: Sequence[Rect], now: Comparison) -> list[Blob] | None:
    """Each pixel goes to the box that it is most central in. None if some subject gets too little."""
    rows, columns = (np.arange(part.start, part.stop) + 0.5 for part in blob.rect.slices)
    distances = [
        ((rows[:, None] - rect.centre.imag) / rect.height) ** 2
        + ((columns - rect.centre.real) / rect.width) ** 2
        for rect in expected
    ]
    owners = np.argmin(distances, axis=0)
    masks = [blob.mask & (owners == index) for index in range(len(expected))]
    for mask, rect in zip(masks, expected, strict=True):
        if np.count_nonzero(mask) < max(LEAST_AREA_PIXELS, LEAST_FILLED_SHARE * rect.width * rect.height):
            return None
    return [describe(blob.rect, mask, now) for mask in masks]


def people_in(blob: Blob, now: Comparison) -> list[Blob]:
    """The blob itself, or the people and groups that it holds."""
    return [each for part in bodies(blob, now) or [blob] for each in side_by_side(part, now) or [part]]


def bodies(blob: Blob, now: Comparison) -> list[Blob] | None:
    """Its bold parts, if small figures are among them."""
    is_near = blob.rect.height > 1.5 * SMALL_FIGURE_PIXELS
    if blob.rect.height < LEAST_HEIGHT_PIXELS or (is_near and is_figure(blob.rect)):
        return None
    change = now.change[blob.rect.slices]
    bold = ((change > BODY_SHARE * quantile(change[blob.mask], 0.9)) & blob.mask).view(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(bold, cv2.MORPH_CLOSE, BODY_JOIN), connectivity=4
    )
    found = {
        at: Rect(left, top, left + width, top + height)
        for at, (left, top, width, height, _) in enumerate(stats.tolist())
        if at and height >= LEAST_HEIGHT_PIXELS and width > 2
    }
    # The halo is a few pixels wide, so it joins only small figures. A large one falls into shirt and limbs.
    figures = sum(is_figure(rect) and rect.height <= SMALL_FIGURE_PIXELS for rect in found.values())
    if len(found) < 2 or figures < 1 + is_near or (is_figure(blob.rect) and figures < len(found)):
        return None
    if stats[list(found), cv2.CC_STAT_AREA].sum() < LEAST_BODIES_SHARE * np.count_nonzero(bold):
        return None
    return [
        describe(blob.rect, (cv2.dilate((labels == at).view(np.uint8), NEIGHBOURS) > 0) & blob.mask, now)
        for at in found
    ]


def side_by_side(blob: Blob, now: Comparison) -> list[Blob] | None:
    """Two upright figures with a valley between them, if that is what the blob's outline shows."""
    rect = blob.rect
    if rect.height < LEAST_HEIGHT_PIXELS or rect.width < rect.height / 2:
        return None
    profile = blob.mask.sum(axis=0)
    lower_peak = np.minimum(np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1])
    cut = int(np.argmax(lower_peak - profile))
    if profile[cut] > VALLEY_SHARE * lower_peak[cut] or lower_peak[cut] < rect.height / 2:
        return None
    is_left = np.arange(rect.width) < cut
    pair = [describe(rect, blob.mask & side, now) for side in (is_left, ~is_left)]
    # The spot that someone has just left is upright too.
    are_there = all(part.is_stirring and part.outline > 1 for part in pair)
    return pair if are_there and is_beside(pair[0].rect, pair[1].rect) else None


def is_figure(rect: Rect) -> bool:
    """It has the shape of someone standing."""
    return rect.height >= max(LEAST_HEIGHT_PIXELS, UPRIGHT_ASPECT * rect.width)


def is_beside(first: Rect, second: Rect) -> bool:
    """Both stand upright, about as tall as each other, and neither above the other."""
    shorter, taller = sorted((first.height, second.height))
    return (
        is_figure(first)
        and is_figure(second)
        and shorter >= LEAST_HEIGHT_RATIO * taller
        and abs(first.centre.real - second.centre.real) > (first.width + second.width) / 3
    )

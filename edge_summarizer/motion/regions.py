"""Follows blobs from sample to sample, to tell what travels from what sways, flickers or glitters."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log, pi, sqrt
from statistics import median
from typing import NamedTuple

from edge_summarizer.motion.blobs import VACATED_OUTLINE, Blob
from edge_summarizer.motion.rect import Rect

PATH_SAMPLES = 40
# Matching
LARGEST_COST = 1.2
SLACK_PIXELS = 4.0
UNKNOWN_LENGTHS_PER_SECOND = 2.5
PATIENCE_SECONDS = 0.5
PART_GAP_SHARE = 0.15
JOINED_GROWTH = 1.25
# Travel
CLUTTER_SAMPLES = 5
CLUTTER_RADIUS_PIXELS = 30
# The evidence that a match earns by chance alone, since the best of many is taken.
CHANCE_EVIDENCE = 2.5
LEAST_EVIDENCE = 10.0
LEAST_TRAVEL_PIXELS = 14.0
LEAST_STRAIGHTNESS = 0.8
# Light and stillness
RECENT_SAMPLES = 8
LIGHT_LIKENESS = 0.5
STILL_SECONDS = 0.3
PATCH_PIXELS = 400


class PathPoint(NamedTuple):
    time: float
    blob: Blob
    move: complex = 0j
    """Since the previous point."""
    evidence: float = 0.0
    """Minus the log of the chance that clutter fits the path as well."""


@dataclass(frozen=True, eq=False)
class Region:
    """A blob, with the blobs that it was in earlier samples."""

    path: tuple[PathPoint, ...]
    start_time: float
    stirred_time: float
    velocity: complex = 0j
    """In pixels a second."""

    @property
    def blob(self) -> Blob:
        return self.path[-1].blob

    @property
    def time(self) -> float:
        return self.path[-1].time

    @cached_property
    def travels(self) -> bool:
        """Some recent stretch of its path is straight, no accident, and as long as the thing is across."""
        if not self.blob.is_stirring:
            return False
        net, length, evidence, across = 0j, 0.0, 0.0, 0
        for samples, point in enumerate(reversed(self.path), 1):
            net, length, evidence = net + point.move, length + abs(point.move), evidence + point.evidence
            rect = point.blob.rect
            across = max(across, rect.width if abs(net.real) > abs(net.imag) else rect.height)
            is_far = abs(net) >= max(LEAST_TRAVEL_PIXELS, min(across, 3 * LEAST_TRAVEL_PIXELS))
            is_straight = abs(net) >= LEAST_STRAIGHTNESS * length
            if samples > 1 and is_far and is_straight and evidence >= LEAST_EVIDENCE:
                return True
        return False

    @property
    def is_still(self) -> bool:
        return self.time - self.stirred_time > STILL_SECONDS

    @property
    def is_vacated(self) -> bool:
        """It is the spot that something left: the outline is in the background, not in the picture."""
        return self.is_still and self.blob.outline < VACATED_OUTLINE

    @property
    def is_new_light(self) -> bool:
        """A large patch that stays, and still shows the background's detail."""
        return self.is_still and self.blob.area > PATCH_PIXELS and self.blob.likeness > LIGHT_LIKENESS

    def typical(self, measure: str) -> float:
        """The median of one of its blobs' measures, over the last samples."""
        return float(median(getattr(point.blob, measure) for point in self.path[-RECENT_SAMPLES:]))

    def continued(self, blob: Blob, time: float, clutter_per_pixel: float) -> "Region":
        last, seconds = self.blob.rect, time - self.time
        move = last.move_to(blob.rect)
        reshaping = (abs(blob.rect.width - last.width) + abs(blob.rect.height - last.height)) / 2
        surprise = abs(move - self.velocity * seconds) + reshaping + 1.5
        evidence = -log(min(1, clutter_per_pixel * pi * surprise**2)) - CHANCE_EVIDENCE
        return Region(
            (*self.path[1 - PATH_SAMPLES :], PathPoint(time, blob, move, evidence)),
            self.start_time,
            time if blob.is_stirring else self.stirred_time,
            (self.velocity + move / seconds) / 2 if len(self.path) > 1 else move / seconds,
        )

    def costs(self, blobs: list[Blob], time: float) -> Iterator[tuple[int, float]]:
        """Which of `blobs` could be its next one, and how unlike it each is."""
        last, seconds = self.blob, time - self.time
        expected = last.rect.centre + self.velocity * seconds
        lengths = UNKNOWN_LENGTHS_PER_SECOND * min(seconds, 1.0) if len(self.path) == 1 else 0.0
        if seconds > PATIENCE_SECONDS:
            lengths = max(lengths, 0.35 * seconds**2)
        # Across a long gap, place says little and size has to say more.
        size_weight = 0.1 + 0.1 * min(seconds, 2)
        for index, blob in enumerate(blobs):
            miss = blob.rect.centre - expected
            slack = SLACK_PIXELS + lengths * min(last.rect.length, blob.rect.length)
            cost = max(
                abs(miss.real) / ((last.rect.width + blob.rect.width) / 2 + slack),
                abs(miss.imag) / ((last.rect.height + blob.rect.height) / 2 + slack),
            )
            if cost < LARGEST_COST:
                cost += size_weight * abs(log(blob.area / last.area)) + 0.5 * blob.levels_from(last) / 255
            if cost < LARGEST_COST:
                yield index, cost

    def has_part(self, body: Blob, blob: Blob) -> bool:
        """A body often falls into pieces where its colour matches the background's.

        Together they may be no larger than it was in one piece, or a crowd would snowball into one box.
        """
        if blob.rect.gap(body.core) >= PART_GAP_SHARE * sqrt(max(body.area, blob.area)):
            return False
        cores = [body.core, *(point.blob.core for point in self.path[-RECENT_SAMPLES:])]
        width, height = max(core.width for core in cores), max(core.height for core in cores)
        union = body.rect.union(blob.rect)
        return union.width <= JOINED_GROWTH * width and union.height <= JOINED_GROWTH * height


class RegionTracker:
    """Greedy nearest-neighbour matching of each sample's blobs."""

    def __init__(self, picture_pixels: int) -> None:
        self.regions: list[Region] = []
        """Also those that were missing from the last sample."""
        self._picture_pixels = picture_pixels
        self._births: deque[list[Blob]] = deque(maxlen=CLUTTER_SAMPLES)

    def update(self, blobs: list[Blob], time: float, sample_seconds: float) -> list[Region]:
        """The regions that are seen now."""
        patience = max(1.4 * sample_seconds, PATIENCE_SECONDS)
        known = [region for region in self.regions if time - region.time <= patience]
        pairs = [
            (cost, at, index) for at, each in enumerate(known) for index, cost in each.costs(blobs, time)
        ]
        matches: dict[Region, Blob] = {}
        for _, at, index in sorted(pairs):
            if known[at] not in matches and blobs[index] not in matches.values():
                matches[known[at]] = blobs[index]
        born = []
        for blob in [blob for blob in blobs if blob not in matches.values()]:
            if owner := next((each for each, body in matches.items() if each.has_part(body, blob)), None):
                matches[owner] = matches[owner].joined(blob)
            else:
                born.append(blob)
        self._births.append(born)
        seen = [each.continued(blob, time, self._clutter(each, blob)) for each, blob in matches.items()]
        seen += [Region((PathPoint(time, blob),), time, time) for blob in born]
        self.regions = seen + [region for region in known if region not in matches]
        return seen

    def _clutter(self, region: Region, blob: Blob) -> float:
        """Blobs of about this size that turn up from nowhere, per pixel: all over in rain, near on water."""
        alike: list[Rect] = [
            other.rect
            for born in self._births
            for other in born
            if other is not region.path[0].blob and other.area > blob.area / 3
        ]
        near = sum(abs(rect.centre - blob.rect.centre) < CLUTTER_RADIUS_PIXELS for rect in alike)
        density = max(2 * len(alike) / self._picture_pixels, near / (pi * CLUTTER_RADIUS_PIXELS**2))
        return density / CLUTTER_SAMPLES + 0.3 * min(1, 40 / blob.area) / self._picture_pixels

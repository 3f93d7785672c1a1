"""Associating each sample's blobs with tracks. What a track is, the judge decides."""

from collections import deque
from collections.abc import Iterator
from itertools import count
from math import log, pi, sqrt
from typing import NamedTuple

from edge_summarizer.gate.blobs import Blob, Comparison
from edge_summarizer.gate.parting import is_beside, is_figure, people_in, share_out
from edge_summarizer.gate.rect import Rect
from edge_summarizer.samples import Kind

PATH_SAMPLES = 40
LARGEST_COST = 1.2
SLACK_PIXELS = 4.0
# In body lengths: a second for a track of unknown speed, and a second squared for a change of speed.
UNKNOWN_SPEED = 2.5
ACCELERATION = 0.35
LONGEST_COAST_SECONDS = 2.5
PATIENCE_SECONDS = 0.5
OCCLUDED_PATIENCE_SECONDS = 2.0
CLUTTER_SAMPLES = 5
CLUTTER_RADIUS_PIXELS = 30
# The evidence that a match earns by chance alone, since the best of many is taken.
CHANCE_EVIDENCE = 2.5
# Tracks that were this long apart are not pieces of one body.
APART_SAMPLES = 3
PART_GAP_SHARE = 0.15
WHOLE_SAMPLES = 8
JOINED_GROWTH = 1.25
BEAM_GROWTH, BEAM_BRIGHTENING = 3.0, 0.6


class PathPoint(NamedTuple):
    time: float
    blob: Blob
    move: complex
    """Since the previous point."""
    evidence: float
    """Minus the log of the chance that clutter fits the path as well."""


class Track:
    """One thing, followed from sample to sample. The judge sets `is_subject` and `kind`."""

    def __init__(self, number: int, blob: Blob, time: float, is_companion: bool = False) -> None:
        self.number = number
        self.path = deque([PathPoint(time, blob, 0j, 0.0)], maxlen=PATH_SAMPLES)
        self.is_subject = False
        self.kind: Kind | None = None
        self.start_time = self.stirred_time = self.arrived_time = time
        self.apart_samples = 0
        self.is_companion = is_companion
        """It was parted from a person beside it."""
        self.velocity = 0j
        self._spot = blob.rect

    @property
    def blob(self) -> Blob:
        return self.path[-1].blob

    @property
    def seen_time(self) -> float:
        return self.path[-1].time

    def follow(self, blob: Blob, time: float, clutter_per_pixel: float) -> None:
        last, seconds = self.blob.rect, time - self.seen_time
        move = last.move_to(blob.rect)
        reshaping = (abs(blob.rect.width - last.width) + abs(blob.rect.height - last.height)) / 2
        surprise = abs(move - self.velocity * seconds) + reshaping + 1.5
        self.velocity = (self.velocity + move / seconds) / 2 if len(self.path) > 1 else move / seconds
        evidence = -log(min(1, clutter_per_pixel * pi * surprise**2)) - CHANCE_EVIDENCE
        self.path.append(PathPoint(time, blob, move, evidence))
        if blob.is_stirring:
            self.stirred_time = time
        if not self._spot.holds(blob.rect.centre):
            self._spot, self.arrived_time = blob.rect, time

    def predicted(self, time: float) -> Rect:
        return self.blob.rect.moved(self.velocity * min(time - self.seen_time, LONGEST_COAST_SECONDS))

    def costs(self, blobs: list[Blob], time: float) -> Iterator[tuple[int, float]]:
        """Which of `blobs` could be this track's next sighting, and how unlike it each is."""
        last, seconds, expected = self.blob, time - self.seen_time, self.predicted(time).centre
        width, height = last.rect.width, last.rect.height
        lengths = UNKNOWN_SPEED * min(seconds, 1.0) if len(self.path) == 1 else 0.0
        if self.is_subject or seconds > PATIENCE_SECONDS:
            lengths = max(lengths, ACCELERATION * seconds**2)
        # Across a long gap, place says little and size has to say more.
        size_weight = 0.1 + 0.1 * min(seconds, 2)
        for index, blob in enumerate(blobs):
            rect = blob.rect
            miss, slack = (
                rect.centre - expected,
                SLACK_PIXELS + lengths * min(max(width, height), rect.length),
            )
            cost = max(
                abs(miss.real) / ((width + rect.width) / 2 + slack),
                abs(miss.imag) / ((height + rect.height) / 2 + slack),
            )
            if cost < LARGEST_COST:
                cost += size_weight * abs(log(blob.area / last.area)) + 0.5 * blob.levels_from(last) / 255
            if cost < LARGEST_COST:
                yield index, cost


class Tracker:
    """Greedy nearest-neighbour association, which also parts a blob that several subjects share."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.tracks: list[Track] = []
        self._shape = shape
        self._numbers = count(1)
        self._births: deque[list[Track]] = deque(maxlen=CLUTTER_SAMPLES)

    def expire(self, time: float, sample_seconds: float) -> list[Track]:
        """Ends the tracks that were not seen for too long, and returns them."""
        ended = [each for each in self.tracks if time - each.seen_time > self._patience(each, sample_seconds)]
        self.tracks = [track for track in self.tracks if track not in ended]
        return ended

    def update(self, blobs: list[Blob], now: Comparison, time: float) -> list[Track]:
        """The tracks that are seen now."""
        blobs, parted = self._part_groups(blobs, now, time)
        matches, unmatched = self._match(blobs, time)
        self._share_merged(matches, now, time)
        born = []
        for blob in unmatched:
            owners = (
                track for track, body in matches.items() if blob not in parted and is_part(blob, body, track)
            )
            if owner := next(owners, None):
                matches[owner] = matches[owner].joined(blob)
            else:
                born.append(Track(next(self._numbers), blob, time, blob in parted and is_figure(blob.rect)))
        self._births.append([track for track in born if not track.is_companion])
        for track, blob in matches.items():
            track.follow(blob, time, self._clutter_per_pixel(track, blob))
            track.apart_samples += blob in parted or all(
                blob.rect.gap(other.rect) > 0 for other in matches.values() if other is not blob
            )
        self.tracks += born
        return [*matches, *born]

    def is_at_border(self, track: Track) -> bool:
        return track.blob.rect.borders_touched(self._shape, margin=2) > 0

    def _match(self, blobs: list[Blob], time: float) -> tuple[dict[Track, Blob], list[Blob]]:
        pairs = [
            (not track.is_subject, cost, order, index)
            for order, track in enumerate(self.tracks)
            for index, cost in track.costs(blobs, time)
            if not self._is_newcomer(blobs[index], track) and not is_beam(blobs[index], track)
        ]
        matches: dict[Track, Blob] = {}
        taken = set()
        for _, _, order, index in sorted(pairs):
            if self.tracks[order] not in matches and index not in taken:
                matches[self.tracks[order]] = blobs[index]
                taken.add(index)
        return matches, [blob for index, blob in enumerate(blobs) if index not in taken]

    def _share_merged(self, matches: dict[Track, Blob], now: Comparison, time: float) -> None:
        """Subjects that have walked into one blob each keep their part of it."""
        distinct = [each for each in self.tracks if each.is_subject and each.apart_samples >= APART_SAMPLES]
        for owner in [track for track in distinct if track in matches]:
            blob = matches[owner]
            sharers = [owner] + [
                track
                for track in distinct
                if track not in matches and track.predicted(time).share_in(blob.rect) > 0.6
            ]
            if len(sharers) > 1 and (
                parts := share_out(blob, [each.predicted(time) for each in sharers], now)
            ):
                matches.update(zip(sharers, parts, strict=True))

    def _part_groups(self, blobs: list[Blob], now: Comparison, time: float) -> tuple[list[Blob], set[Blob]]:
        """The blobs, with those in which a person is expected cut into people. Also the parts alone."""
        people = [track.predicted(time) for track in self.tracks if track.kind == "person"]
        groups = [
            people_in(blob, now) if any(rect.gap(blob.rect) < 0 for rect in people) else [blob]
            for blob in blobs
        ]
        return [blob for group in groups for blob in group], {
            blob for group in groups if len(group) > 1 for blob in group
        }

    def _is_newcomer(self, blob: Blob, track: Track) -> bool:
        """What grows at the border where a subject was just slipping out is someone else coming in."""
        if not track.is_subject or blob.area < 2 * track.blob.area or not self.is_at_border(track):
            return False
        return 3 * track.blob.area < max(point.blob.area for point in list(track.path)[-10:])

    def _patience(self, track: Track, sample_seconds: float) -> float:
        """One that vanished at the border has left, and the next to come in there is another."""
        is_inside = Rect(0, 0, *self._shape[1::-1]).holds(
            track.blob.rect.centre + track.velocity * sample_seconds
        )
        if track.is_subject and is_inside and not self.is_at_border(track):
            return max(2.4 * sample_seconds, OCCLUDED_PATIENCE_SECONDS)
        return max(1.4 * sample_seconds, PATIENCE_SECONDS)

    def _clutter_per_pixel(self, track: Track, blob: Blob) -> float:
        """How thickly blobs of about this size turn up from nowhere: all over in rain, close by on water."""
        picture_area = self._shape[0] * self._shape[1]
        alike = [
            other.blob.rect.centre
            for born in self._births
            for other in born
            if other is not track and other.blob.area > blob.area / 3
        ]
        near = sum(abs(centre - blob.rect.centre) < CLUTTER_RADIUS_PIXELS for centre in alike)
        density = max(2 * len(alike) / picture_area, near / (pi * CLUTTER_RADIUS_PIXELS**2))
        return density / CLUTTER_SAMPLES + 0.3 * min(1, 40 / blob.area) / picture_area


def is_beam(blob: Blob, track: Track) -> bool:
    """Light that sweeps over a subject must not carry its track away."""
    return (
        track.is_subject
        and blob.area > BEAM_GROWTH * track.blob.area
        and blob.brightening > BEAM_BRIGHTENING > track.blob.brightening
    )


def is_part(blob: Blob, body: Blob, owner: Track) -> bool:
    """A body often falls into pieces where its colour matches the background's.

    Together they may be no larger than it was in one piece, or a crowd would snowball into one box.
    """
    if blob.rect.gap(body.core) >= PART_GAP_SHARE * sqrt(max(body.area, blob.area)):
        return False
    if owner.kind == "person" and is_beside(blob.rect, body.core):
        return False
    cores = [body.core, *(point.blob.core for point in list(owner.path)[-WHOLE_SAMPLES:])]
    union = body.rect.union(blob.rect)
    return union.width <= JOINED_GROWTH * max(
        core.width for core in cores
    ) and union.height <= JOINED_GROWTH * max(core.height for core in cores)

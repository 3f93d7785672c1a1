"""One subject from arrival to leaving: what it is, where it has been, and what it looks like."""

from collections import deque
from collections.abc import Mapping, Sequence
from math import inf
from typing import get_args

import cv2
import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.gate import Observation
from edge_summarizer.gate.rect import Rect
from edge_summarizer.gate.rules import has_travelled
from edge_summarizer.samples import Box, Kind, Polygon, Subject
from edge_summarizer.summary.head import NUISANCE, PERSON, VEHICLE, Glance
from edge_summarizer.summary.judge import Case, is_upright
from edge_summarizer.summary.motion import median_move

KIND_NAMES: tuple[Kind, ...] = get_args(Kind)
# To have a name, a kind needs this share of the probability that is not a nuisance's, and this much of all.
# What stays in one place needs more, since most junk does, and junk is most often taken for a person.
LEAST_KIND_SHARE = 0.5
LEAST_KIND_PROBABILITY = 0.15
LEAST_IN_PLACE = (0.5, 0.3, 0.25, 0.25)
# In its own lengths, and in the gate's pixels.
CROSSED_LENGTHS, CROSSED_PIXELS = 1.5, 48
# A walker's id may stay behind on a flag. So older glances fade, and a crossing counts only for a while.
FADING, SETTLED_SECONDS = 0.2, 20.0
INSIDE, WALKING_MOTION = 0.8, 0.4
REMEMBERED_LOOKS = 8
# Looks: a difference in colour of this many levels counts as much as unrelated embeddings.
COLOUR_LEVELS = 150
ANOTHER_SUBJECT = 0.85
COMPARABLE_AREAS = 2.5
SURE_OF_KIND, DOUBTFUL_OF_KIND = 0.7, 0.15


class Visit:
    """A subject's stay. It outlives its tracks, which end at every rest and occlusion."""

    def __init__(self, number: int, case: Case) -> None:
        first = case.track.path[0]
        self.id = number
        self.arrived_time = self.seen_time = max(case.track.start_time, first.time)
        self.case, self.blob, self.box = case, case.track.blob, case.box
        self.zones: tuple[str, ...] = ()
        self.episode = 0
        self.facing = 0.0
        self.largest_area = 0
        self.extent = self.blob.rect
        """Its box, which does not shrink while only parts of a subject that stands still can be seen."""
        self.gone_time = inf
        """When it counts as having left, unless it is seen again."""
        self.rest: Rect | None = None
        self.glances: deque[tuple[Glance, Blob]] = deque(maxlen=REMEMBERED_LOOKS)
        self._velocities: deque[complex] = deque(maxlen=3)
        self._classes = np.zeros(NUISANCE + 1, np.float32)
        self._origin, self._longest = first.blob.rect, 0
        self._farthest = 0.0
        self._spot, self._spot_time = self._origin, first.time
        self.kinds, self.kind = named(self._classes, has_crossed=False)
        """The probabilities of the kinds, given that it is a subject, and its name."""

    @property
    def has_crossed(self) -> bool:
        """A flag's tip travels too, but no farther than the flag is long."""
        return self._farthest > max(CROSSED_LENGTHS * self._longest, CROSSED_PIXELS)

    @property
    def is_protected(self) -> bool:
        return self.has_crossed or self.kind != "other"

    def subject(self, box: Box) -> Subject:
        confidence = float(self.kinds[KIND_NAMES.index(self.kind)])
        return Subject(self.id, self.kind, confidence, box, self.zones)

    def follow(self, case: Case, body: Blob, seen: Observation, zones: Mapping[str, Polygon]) -> None:
        """`case` is its leading track, and `body` that track's blob with any pieces beside it."""
        self.case, self.blob, self.box = case, body, seen.box(body.rect)
        self.seen_time, self.gone_time = seen.time, inf
        for glance in case.glances:
            if not any(glance is known for known, _ in self.glances):
                self.glances.append((glance, case.glanced_blob))
                weight = min(1.0, COMPARABLE_AREAS * case.glanced_blob.area / max(self.largest_area, 1))
                self._classes = self._classes * np.float32(1 - FADING * weight) + votes_of(
                    glance, case.glanced_blob
                )
        if body.rect.share_in(self.extent) < INSIDE or (
            body.motion > WALKING_MOTION and has_travelled(case.track)
        ):
            self.extent = body.rect
        self.largest_area = max(self.largest_area, body.area)
        self._measure_way(body.rect, seen.time)
        self.kinds, self.kind = named(self._classes, self.has_crossed)
        feet = (self.box.left + self.box.right) / 2, self.box.bottom
        entered = tuple(name for name, zone in zones.items() if name not in self.zones and holds(zone, feet))
        self.zones += entered
        has_set_off = self.rest is not None and (
            has_travelled(case.track) or not self.rest.holds(body.rect.centre)
        )
        if has_set_off:
            self.rest = None
        self.episode += bool(entered) or has_set_off

    def _measure_way(self, rect: Rect, time: float) -> None:
        if abs(self._spot.move_to(rect)) > CROSSED_PIXELS:
            self._spot, self._spot_time = rect, time
        elif self.has_crossed and time - self._spot_time > SETTLED_SECONDS:
            self._origin, self._farthest = rect, 0.0
        self._longest = max(self._longest, rect.length)
        self._farthest = max(self._farthest, abs(self._origin.move_to(rect)))

    def steadied(self, velocity: complex) -> complex:
        """The median of this measurement and the ones just before."""
        self._velocities.append(velocity)
        return median_move(self._velocities)

    def unlikeness(self, case: Case) -> float:
        """0 for the same look, and ANOTHER_SUBJECT or more for what cannot be this subject."""
        blob, glance = case.track.blob, case.glances[-1] if case.glances else None
        if glance and self.glances:
            kind = int(glance.classes[:NUISANCE].argmax())
            is_driver = (
                kind == PERSON and self.kind != "person" and self.largest_area > COMPARABLE_AREAS * blob.area
            )
            if np.exp(glance.classes[kind]) > SURE_OF_KIND and (
                is_driver or self.kinds[kind] < DOUBTFUL_OF_KIND
            ):
                return inf
        known: Sequence[tuple[Glance | None, Blob]] = [*self.glances] or [(None, self.blob)]
        return min(unlikeness(*each, glance, blob) for each in known)


def named(votes: Floats, has_crossed: bool) -> tuple[Floats, Kind]:
    """From the votes for the head's classes. What cannot be named is `other`."""
    kinds = votes[:NUISANCE] / max(votes.sum(), 1e-9)
    least = LEAST_KIND_PROBABILITY if has_crossed else LEAST_IN_PLACE[kinds.argmax()]
    kinds[-1] += max(0.0, least / LEAST_KIND_SHARE - kinds.sum())
    kinds /= kinds.sum()
    likeliest = kinds.argmax()
    return kinds, KIND_NAMES[likeliest] if kinds[likeliest] >= LEAST_KIND_SHARE else "other"


def votes_of(glance: Glance, blob: Blob) -> Floats:
    """The larger the subject was, the more a glance counts. A car that stands behind a walker has no vote."""
    votes = np.exp(glance.classes) * blob.area
    if glance.empty_classes is not None and is_upright(blob):
        votes[VEHICLE] *= 1 - np.exp(glance.empty_classes[VEHICLE])
    return np.asarray(votes, np.float32)


def unlikeness(first: Glance | None, first_blob: Blob, second: Glance | None, second_blob: Blob) -> float:
    colour = first_blob.levels_from(second_blob) / COLOUR_LEVELS
    smaller, larger = sorted((first_blob.area, second_blob.area))
    # To the network, a head is nothing like the whole person.
    if first is None or second is None or larger > COMPARABLE_AREAS * smaller:
        return ANOTHER_SUBJECT / 2 + colour
    return 1 - float(first.embedding @ second.embedding) + colour


def holds(zone: Polygon, point: tuple[float, float]) -> bool:
    return cv2.pointPolygonTest(np.array(zone, np.float32), point, measureDist=False) >= 0

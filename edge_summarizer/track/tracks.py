"""One thing that is followed from sample to sample. Each change gives a new value."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median_low
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Flags, Floats, unit_length
from edge_summarizer.motion.motion import Motion
from edge_summarizer.samples import NAMED_KINDS, WHOLE, Box, Detection
from edge_summarizer.track.appearance import colours_in, template_of

ENOUGH_EVIDENCE = 1.3
# One sure detection names a thing, and so do two doubtful ones.
NAMING_VOTES = 0.7
# In its own sizes: how far it must get from its spot to have moved.
MOVED_SIZES = 0.25
MOVING_SECONDS = 3.0
# How much of the way its speed and colours go towards those of a new match.
LEARNING_RATE, CROWDED_RATE = 0.3, 0.12
BORDER, LEAVING_SECONDS = 0.02, 0.6
UNCHANGED_CORRELATION = 0.8
STRETCHED = 1.3
# A box shows too little of its own subject if another covers this share of it, or it has shrunk to this.
CROWDED_SHARE, SHRUNK = 0.25, 0.8


class Match(NamedTuple):
    """A track at the last time that a detection was matched to it."""

    time: float
    edges: np.ndarray
    velocity: complex
    score: float
    template: Floats


class Votes(NamedTuple):
    """What the detections have called a thing."""

    scores: np.ndarray = np.zeros(len(NAMED_KINDS))
    """Summed for each of NAMED_KINDS."""
    detections: int = 0

    def plus(self, other: "Votes") -> "Votes":
        return Votes(self.scores + other.scores, self.detections + other.detections)

    @property
    def has_name(self) -> bool:
        return bool(self.scores.max() >= NAMING_VOTES)

    @property
    def is_vehicle(self) -> bool:
        return self.has_name and NAMED_KINDS[self.scores.argmax()] == "vehicle"


@dataclass(frozen=True, eq=False)
class Track:
    """Places and speeds are in the pixels of the motion stage, with x as the real part."""

    number: int
    time: float
    edges: np.ndarray
    box: Box
    """`edges` in the sample as it was taken, and cut off at its border."""
    picture_size: tuple[int, int]
    match: Match
    colours: Floats
    start_time: float
    origin: np.ndarray
    """Its first edges."""
    spot: np.ndarray
    """Where it was at `moved_time`."""
    moved_time: float
    stirred_time: float
    velocity: complex = 0j
    heights: tuple[float, ...] = ()
    """Those of its last three matches."""
    votes: Votes = field(default_factory=Votes)
    figure_share: float = 0.0
    """How much of late it had a person's shape and pace, without the detector naming it."""
    evidence: float = 0.0
    """For being something new, and not part of the scene."""
    misses: int = 0
    """Calls of the detector since it was last matched."""

    @classmethod
    def start(cls, number: int, box: Box, velocity: complex, motion: Motion) -> "Track":
        edges, time = motion.edges(box), motion.time
        match = Match(time, edges, velocity, 0.0, template_of(motion, box))
        return cls(
            number,
            time,
            edges,
            box,
            motion.size,
            match,
            colours_in(motion, box),
            time,
            edges,
            edges,
            time,
            time,
            velocity,
        )

    @cached_property
    def size(self) -> float:
        return size_of(self.edges)

    @property
    def is_subject(self) -> bool:
        return self.evidence >= ENOUGH_EVIDENCE

    @property
    def is_matched(self) -> bool:
        """In this very sample."""
        return self.match.time == self.time

    @property
    def is_seen(self) -> bool:
        """Between the detector's calls, optical flow can be trusted with a box that the detector gave."""
        return self.is_matched or (not self.misses and self.votes.detections > 0)

    @property
    def is_moving(self) -> bool:
        return self.time - self.moved_time < MOVING_SECONDS

    @property
    def footing(self) -> Box:
        """Its box for zones and lines. One that is suddenly much taller has taken in a shadow."""
        box, usual = self.box, median_low(self.heights or [1.0])
        is_stretched = box.height > STRETCHED * usual and box.top > BORDER and not self.votes.is_vehicle
        return box._replace(bottom=box.top + usual) if is_stretched else box

    @property
    def has_travelled(self) -> bool:
        return self.is_far_from(self.origin)

    @cached_property
    def cuts(self) -> Flags:
        """Which of its edges are at the picture's border."""
        return np.abs(np.subtract(self.box, WHOLE)) < BORDER

    @property
    def is_cut_figure(self) -> bool:
        """A person or an animal at the border, where a blob may hold more of their shadow than of them."""
        return self.votes.has_name and not self.votes.is_vehicle and bool(self.cuts.any())

    @cached_property
    def is_leaving(self) -> bool:
        """At its present speed, an edge is about to be at the border."""
        moves = shifted(np.zeros(4), self.match.velocity * LEAVING_SECONDS) / (self.picture_size * 2)
        outward = moves * (-1, -1, 1, 1)
        return bool(
            ((outward >= outward.max() / 2) & (np.abs(np.subtract(self.box, WHOLE)) - outward < BORDER)).any()
        )

    def is_far_from(self, edges: np.ndarray) -> bool:
        """Both edges must have moved, or it is only getting hidden. An edge at the border is excused."""
        moves = (self.edges - edges).tolist()
        left, top, right, bottom = (moves[at - 2 * is_cut] for at, is_cut in enumerate(self.cuts.tolist()))
        shared = complex(sorted((left, right, 0))[1], sorted((top, bottom, 0))[1])
        return abs(shared) > MOVED_SIZES * self.size

    def is_unchanged(self, motion: Motion) -> bool:
        """Whether its box looks as it did at its last match."""
        return bool(template_of(motion, self.box) @ self.match.template > UNCHANGED_CORRELATION)

    def moved(self, move: complex, motion: Motion) -> "Track":
        edges = shifted(self.edges, move)
        # Until its second match it has no speed worth remembering.
        rate = LEARNING_RATE if self.match.time > self.start_time else 1
        velocity = self.velocity + rate * (move / (motion.time - self.time) - self.velocity)
        return replace(self, time=motion.time, edges=edges, box=motion.box(edges), velocity=velocity)

    def missed(self, motion: Motion) -> "Track":
        """The flow has followed whatever hides it, so it goes on as it did at its last match."""
        velocity = self.match.velocity * self.is_moving
        edges = shifted(self.match.edges, velocity * (self.time - self.match.time))
        return replace(self, edges=edges, box=motion.box(edges), velocity=velocity, misses=self.misses + 1)

    def matched(self, detection: Detection, motion: Motion, is_crowded: bool = False) -> "Track":
        """A box that shows someone else too says little of this one's colours and speed."""
        edges, velocity, time = motion.edges(detection.box), self.velocity, motion.time
        rate = (
            CROWDED_RATE
            if is_crowded or size_of(edges) < SHRUNK * size_of(self.match.edges)
            else LEARNING_RATE
        )
        if seconds := time - self.match.time:
            measured = (centre_of(edges) - centre_of(self.match.edges)) / seconds
            velocity += (measured - velocity) * (rate if self.match.time > self.start_time else 1)
        colours = self.colours + (colours_in(motion, detection.box) - self.colours) * rate
        track = replace(
            self,
            edges=edges,
            box=detection.box,
            match=Match(time, edges, velocity, detection.score, template_of(motion, detection.box)),
            colours=unit_length(colours),
            velocity=velocity,
            heights=(*self.heights[-2:], detection.box.height),
            misses=0,
        )
        has_moved = track.is_far_from(self.spot)
        return replace(track, spot=edges, moved_time=time, stirred_time=time) if has_moved else track


def is_crowded(box: Box, others: Sequence[Box]) -> bool:
    return any(box.share_in(other) > CROWDED_SHARE for other in others)


def size_of(edges: np.ndarray) -> float:
    left, top, right, bottom = edges.tolist()
    return float(((right - left) * (bottom - top)) ** 0.5)


def centre_of(edges: np.ndarray) -> complex:
    left, top, right, bottom = edges.tolist()
    return complex(left + right, top + bottom) / 2


def shifted(edges: np.ndarray, move: complex) -> np.ndarray:
    return np.asarray(np.add(edges, (move.real, move.imag) * 2))

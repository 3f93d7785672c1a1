"""One thing followed from sample to sample."""

from collections import deque
from math import log, pi
from typing import NamedTuple

from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.rect import Rect

PATH_SAMPLES = 40
# What a leg earns by luck alone, since the best of many matches is taken.
LUCK = 2.5


class Leg(NamedTuple):
    blob: Blob
    move: complex
    evidence: float
    """Minus the log of the chance that clutter fits the path as well."""


class Place(NamedTuple):
    """Where a subject came to rest."""

    rect: Rect
    subject: int
    until: float


class Track:
    def __init__(self, number: int, blob: Blob, time: float) -> None:
        self.number = number
        self.blob = blob
        self.place: Place | None = None
        self.path: deque[Leg] = deque(maxlen=PATH_SAMPLES)
        self.is_subject = False
        self.seen_time = self.stirred_time = self.arrived_time = time
        self._spot = blob.rect
        self._velocity = 0j

    def subject_in(self, blob: Blob) -> int:
        """What stirs where a subject rests is that subject. Leaving is news: a car drives off, or unloads."""
        return self.place.subject if self.place and self.place.rect.holds(blob.rect.centre) else self.number

    def follow(self, blob: Blob, time: float, clutter_per_pixel: float) -> None:
        last, seconds = self.blob.rect, time - self.seen_time
        move = last.move_to(blob.rect)
        reshaping = (abs(blob.rect.width - last.width) + abs(blob.rect.height - last.height)) / 2
        surprise = abs(move - self._velocity * seconds) + reshaping + 1.5
        self._velocity = (self._velocity + move / seconds) / 2 if self.path else move / seconds
        self.path.append(Leg(blob, move, -log(min(1, clutter_per_pixel * pi * surprise**2)) - LUCK))
        self.blob, self.seen_time = blob, time
        if blob.is_stirring:
            self.stirred_time = time
        if not self._spot.holds(blob.rect.centre):
            self._spot, self.arrived_time = blob.rect, time

    def cost(self, blob: Blob, time: float) -> float:
        """How unlike this track's next sighting `blob` is. Much above 1, it cannot be."""
        last, seconds = self.blob, time - self.seen_time
        miss = blob.rect.centre - last.rect.centre - self._velocity * min(seconds, 1.0)
        slack = 4.0
        if not self.path:
            # With no speed known yet, allow for a few body lengths a second.
            slack += 2.5 * seconds * min(max(each.rect.width, each.rect.height) for each in (last, blob))
        distance = max(
            abs(miss.real) / ((last.rect.width + blob.rect.width) / 2 + slack),
            abs(miss.imag) / ((last.rect.height + blob.rect.height) / 2 + slack),
        )
        colour = max(abs(now - before) for now, before in zip(blob.colour, last.colour, strict=True)) / 255
        return distance + 0.1 * abs(log(blob.area / last.area)) + 0.5 * colour

"""Telling which subject a track shows, so that one who lingers is not news each time they stir."""

from collections import deque
from typing import NamedTuple

from edge_summarizer.summary.rect import Rect

REMEMBERED_PLACES = 32
PLACE_MEMORY_SECONDS = 600.0


class Place(NamedTuple):
    rect: Rect
    subject: int
    time: float


class RestingPlaces:
    """What stirs where a subject came to rest is that subject, until it leaves the spot.

    Leaving is news: a car drives off, or someone steps out of it.
    """

    def __init__(self) -> None:
        self._places: deque[Place] = deque(maxlen=REMEMBERED_PLACES)

    def add(self, rect: Rect, subject: int, time: float) -> None:
        self._places.appendleft(Place(rect, subject, time))

    def subject_at(self, origin: Rect, rect: Rect, time: float) -> int | None:
        """The subject that rests where a track began and still is."""
        for place in self._places:
            is_there = place.rect.holds(origin.centre) and place.rect.holds(rect.centre)
            if is_there and time - place.time < PLACE_MEMORY_SECONDS:
                return place.subject
        return None

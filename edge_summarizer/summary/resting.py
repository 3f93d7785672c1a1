"""Where subjects were last seen, so that one who lingers is not news each time they stir."""

from collections import deque
from typing import NamedTuple

from edge_summarizer.summary.blobs import Blob
from edge_summarizer.summary.rect import Rect
from edge_summarizer.summary.track import Track
from edge_summarizer.summary.verdicts import PATCH_PIXELS, is_at_rest

REMEMBERED_PLACES = 64
RESTING_MEMORY_SECONDS = 600.0
FADED_MEMORY_SECONDS = 30.0


class Place(NamedTuple):
    rect: Rect
    subject: int
    until: float


class RestingPlaces:
    """What stirs where a subject came to rest is that subject, until it leaves the spot.

    Leaving is news: a car drives off, or someone steps out of it.
    """

    def __init__(self) -> None:
        self._places: deque[Place] = deque(maxlen=REMEMBERED_PLACES)

    def note_end(self, track: Track) -> None:
        # A small thing may fade into the background. A large one that vanished is really gone.
        if track.is_subject and (is_at_rest(track) or track.blob.area < PATCH_PIXELS):
            memory = RESTING_MEMORY_SECONDS if is_at_rest(track) else FADED_MEMORY_SECONDS
            subject = self.subject_of(track, track.blob, track.seen_time)
            self._places.appendleft(Place(track.blob.rect, subject, track.seen_time + memory))

    def subject_of(self, track: Track, blob: Blob, time: float) -> int:
        for place in self._places:
            if time < place.until and place.rect.gap(track.origin) < 0 and place.rect.holds(blob.rect.centre):
                return place.subject
        return track.number

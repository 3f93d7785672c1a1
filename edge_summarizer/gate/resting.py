"""Where subjects came to rest, so that one who lingers is not news each time they stir."""

from collections import deque

from edge_summarizer.gate.cues import PATCH_PIXELS
from edge_summarizer.gate.track import Place, Track
from edge_summarizer.gate.verdicts import is_at_rest, is_vacated

REMEMBERED_PLACES = 64
RESTING_MEMORY_SECONDS = 600.0
FADED_MEMORY_SECONDS = 30.0


class RestingPlaces:
    def __init__(self) -> None:
        self._places: deque[Place] = deque(maxlen=REMEMBERED_PLACES)

    def place_of(self, track: Track) -> Place | None:
        """The one that a new track begins in."""
        lasting = (place for place in self._places if track.seen_time < place.until)
        return next((place for place in lasting if place.rect.gap(track.blob.rect) < 0), None)

    def note_end(self, track: Track, is_at_border: bool) -> None:
        # Whoever rested there has moved on, and the next one to stand there is another.
        if track.place and track.place in self._places and (track.is_subject or is_vacated(track)):
            self._places.remove(track.place)
        # A small thing may fade into the background. A large one that vanished is really gone.
        has_faded = track.blob.area < PATCH_PIXELS and not is_at_border
        if track.is_subject and (is_at_rest(track) or has_faded):
            memory = RESTING_MEMORY_SECONDS if is_at_rest(track) else FADED_MEMORY_SECONDS
            self._places.appendleft(
                Place(track.blob.rect, track.subject_in(track.blob), track.seen_time + memory)
            )

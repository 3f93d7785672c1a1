"""Matching each sample's blobs to tracks. What travels is a subject; what flickers in place is not."""

from collections import deque
from collections.abc import Iterator
from math import pi, sqrt

from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.resting import RestingPlaces
from edge_summarizer.gate.track import Track
from edge_summarizer.gate.verdicts import is_subject

LARGEST_COST = 1.2
PATIENCE_SECONDS = 0.5
HIDDEN_SUBJECT_PATIENCE_SECONDS = 2.0
CLUTTER_SAMPLES = 5
CLUTTER_RADIUS_PIXELS = 30


class Tracker:
    def __init__(self, shape: tuple[int, ...], numbers: Iterator[int]) -> None:
        self.tracks: list[Track] = []
        self._places = RestingPlaces()
        self._shape, self._picture_area = shape, shape[0] * shape[1]
        self._numbers = numbers
        self._births: deque[list[Track]] = deque(maxlen=CLUTTER_SAMPLES)

    def update(self, blobs: list[Blob], time: float, sample_seconds: float) -> list[Track]:
        """The tracks that are seen now."""
        for track in list(self.tracks):
            if time - track.seen_time > self._patience(track, sample_seconds):
                self.end(track)
        matches, unmatched = self._match(blobs, time)
        born = []
        for blob in unmatched:
            if owner := next((track for track, body in matches.items() if is_part(blob, body)), None):
                matches[owner] = matches[owner].joined(blob)
            else:
                born.append(Track(next(self._numbers), blob, time))
                born[-1].place = self._places.place_of(born[-1])
        self._births.append(born)
        for track, blob in matches.items():
            track.follow(blob, time, self._clutter_per_pixel(track, blob))
        seen = [*matches, *born]
        for track in seen:
            track.is_subject = track.is_subject or is_subject(track, self._picture_area, sample_seconds)
        self.tracks += born
        return seen

    def end(self, track: Track) -> None:
        self.tracks.remove(track)
        self._places.note_end(track, self._is_at_border(track))

    def _is_at_border(self, track: Track) -> bool:
        return track.blob.rect.borders_touched(self._shape, margin=2) > 0

    def _is_newcomer(self, blob: Blob, track: Track) -> bool:
        """What grows at the border where a subject was just slipping out is someone else coming in."""
        if not track.is_subject or blob.area < 2 * track.blob.area or not self._is_at_border(track):
            return False
        return 3 * track.blob.area < max((leg.blob.area for leg in list(track.path)[-10:]), default=0)

    def _patience(self, track: Track, sample_seconds: float) -> float:
        """One that vanished at the border has left, and the next to come in there is another."""
        is_hidden = track.is_subject and not self._is_at_border(track)
        return max(
            1.2 * min(sample_seconds, 2), HIDDEN_SUBJECT_PATIENCE_SECONDS if is_hidden else PATIENCE_SECONDS
        )

    def _clutter_per_pixel(self, track: Track, blob: Blob) -> float:
        """How thickly blobs of about this size turn up from nowhere: all over in rain, close by on water."""
        alike = [
            other.blob.rect.centre
            for born in self._births
            for other in born
            if other is not track and other.blob.area > blob.area / 3
        ]
        near = sum(abs(centre - blob.rect.centre) < CLUTTER_RADIUS_PIXELS for centre in alike)
        density = max(2 * len(alike) / self._picture_area, near / (pi * CLUTTER_RADIUS_PIXELS**2))
        return density / CLUTTER_SAMPLES + 0.3 * min(1, 40 / blob.area) / self._picture_area

    def _match(self, blobs: list[Blob], time: float) -> tuple[dict[Track, Blob], list[Blob]]:
        pairs = [
            (not track.is_subject, cost, order, index)
            for order, track in enumerate(self.tracks)
            for index, blob in enumerate(blobs)
            if (cost := track.cost(blob, time)) < LARGEST_COST and not self._is_newcomer(blob, track)
        ]
        matches: dict[Track, Blob] = {}
        taken = set()
        for _, _, order, index in sorted(pairs):
            if self.tracks[order] not in matches and index not in taken:
                matches[self.tracks[order]] = blobs[index]
                taken.add(index)
        return matches, [blob for index, blob in enumerate(blobs) if index not in taken]


def is_part(blob: Blob, body: Blob) -> bool:
    """A body often falls into pieces where its colour matches the background's."""
    return blob.rect.gap(body.rect) < 0.15 * sqrt(max(body.area, blob.area))

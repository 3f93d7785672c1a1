"""Asking the network what a subject looks like, as seldom as will do."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels, unit_length
from edge_summarizer.gate.gate import Observation
from edge_summarizer.gate.rect import Rect
from edge_summarizer.gate.track import Track
from edge_summarizer.samples import CROP_SIDE, CROPS_PER_CALL, Encode

CALLS_PER_SECOND = 1.5
MOST_SAVED_CALLS = 8.0
# Second looks leave this many calls for new subjects.
RESERVED_CALLS = 3.0
REFRESH_SECONDS = 3.0
REFRESH_GROWTH = 1.7
LEAST_CROP_PIXELS = 20
# Between unit features, so the same for every backbone. Real subjects lie between 0.35 and 1.3.
NO_CONTRAST, FULL_CONTRAST = 0.15, 0.4


@dataclass(frozen=True)
class Look:
    feature: Floats
    """The unit direction from the empty spot's feature to the subject's."""
    contrast: float
    """The distance between those two features."""
    time: float
    area: int

    @property
    def credibility(self) -> float:
        return float(np.interp(self.contrast, (NO_CONTRAST, FULL_CONTRAST), (0, 1)))


class Appearances:
    def __init__(self, encode: Encode) -> None:
        self._encode = encode
        self._saved_calls = MOST_SAVED_CALLS
        self._time = -float("inf")
        self._blank = np.zeros(0, np.float32)
        self.looks: WeakKeyDictionary[Track, Look] = WeakKeyDictionary()

    def update(self, seen: Observation) -> bool:
        """Look at the subjects that are new or have changed. Returns whether the network ran."""
        self._saved_calls = min(
            MOST_SAVED_CALLS, self._saved_calls + CALLS_PER_SECOND * (seen.time - self._time)
        )
        self._time = seen.time
        before = self._saved_calls
        subjects = [track for track in seen.blobs if track.is_subject]
        for track in sorted(subjects, key=lambda track: (track in self.looks, -track.blob.area)):
            if self._is_due(track, seen.time):
                self._saved_calls -= 1
                subject, empty = self._embed(seen.picture, seen.empty, track.blob.rect)
                contrast = float(np.linalg.norm(subject - empty))
                self.looks[track] = Look(unit_length(subject - empty), contrast, seen.time, track.blob.area)
        return self._saved_calls < before

    def look_of(self, track: Track) -> Look:
        """In a crowd there may have been no time for this one. It is then believed unseen."""
        return self.looks.get(track) or Look(self._blank, 1.0, track.seen_time, track.blob.area)

    def whole_view(self, picture: Pixels) -> Floats:
        crop = cv2.resize(picture, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_AREA)
        feature = self._encode(np.stack([crop] * CROPS_PER_CALL))[0]
        self._blank = np.zeros_like(feature)
        return unit_length(feature)

    def _is_due(self, track: Track, time: float) -> bool:
        look = self.looks.get(track)
        if look is None:
            return self._saved_calls >= 1
        has_grown = track.blob.area > REFRESH_GROWTH * look.area
        has_aged = track.stirred_time - look.time >= REFRESH_SECONDS
        return self._saved_calls >= 1 + RESERVED_CALLS and (has_grown or has_aged)

    def _embed(self, picture: Pixels, empty: Pixels, rect: Rect) -> Floats:
        return unit_length(self._encode(np.stack([crop_around(picture, rect), crop_around(empty, rect)])))


def crop_around(picture: Pixels, rect: Rect) -> Pixels:
    """A square with some margin, as far as the picture allows."""
    limit = np.array(picture.shape[1::-1])
    size = np.minimum(max(LEAST_CROP_PIXELS, round(1.25 * max(rect.width, rect.height))), limit)
    left, top = np.clip(np.rint([rect.centre.real, rect.centre.imag] - size / 2), 0, limit - size).astype(int)
    crop = picture[top : top + size[1], left : left + size[0]]
    return np.asarray(cv2.resize(crop, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_CUBIC), np.uint8)

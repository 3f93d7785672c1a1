"""ResNet's embedding of each subject's own box, made again only when the view of it has changed."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

from edge_summarizer.arrays import Floats, unit_length
from edge_summarizer.samples import CROP_SIDE, Box, Encode, Sample
from edge_summarizer.track.tracks import Track

# A subject is embedded again when the log of its box's width or height has changed by more than RESHAPED,
# or when the cosine between its old and new colours is below RECOLOURED.
RESHAPED, RECOLOURED = 0.35, 0.85
SHORTEST_PAUSE_SECONDS = 1.0


class Embedded(NamedTuple):
    track: Track
    """As it was at the time."""
    embedding: Floats


class Embedder:
    def __init__(self, encode: Encode) -> None:
        self._encode = encode
        self._known: dict[int, Embedded] = {}
        self.calls = 0

    def update(self, sample: Sample, tracks: Sequence[Track]) -> dict[int, Floats]:
        """The embedding of each subject among the tracks, by the track's number."""
        known, self._known = self._known, {}
        for track in tracks:
            if track.is_subject:
                last = known.get(track.number)
                if last is None or has_changed(last.track, track):
                    last = Embedded(track, self.embed(sample, track.box))
                self._known[track.number] = last
        return {number: each.embedding for number, each in self._known.items()}

    def embed(self, sample: Sample, box: Box) -> Floats:
        self.calls += 1
        return unit_length(self._encode(sample.crop(box, CROP_SIDE)[None])[0])


def has_changed(then: Track, now: Track) -> bool:
    if not now.is_matched or now.time - then.time < SHORTEST_PAUSE_SECONDS:
        return False
    reshaping = max(abs(log(now.box.width / then.box.width)), abs(log(now.box.height / then.box.height)))
    return reshaping > RESHAPED or float(now.colours @ then.colours) < RECOLOURED

"""From samples to sightings of subjects: the gate, then the network where the gate found something."""

from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import Generic

import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.gate import Gate, Observation, Polygon, gate_size
from edge_summarizer.gate.track import Track
from edge_summarizer.gate.view import View
from edge_summarizer.samples import Box, Encode, S
from edge_summarizer.summary.appearance import Appearances
from edge_summarizer.summary.moments import Moment, NewView, Sighting

# A track needs a few samples to prove itself, and its first ones may be its best.
HINDSIGHT_SECONDS = 0.7
CUT_OFF_MERIT = 0.6
RECOGNISABLE_PIXELS = 50


class Watcher(Generic[S]):
    def __init__(self, encode: Encode, sensitivity: float = 0.5, ignore: Sequence[Polygon] = ()) -> None:
        self._sensitivity, self._ignore = sensitivity, ignore
        self._appearances = Appearances(encode)
        self._subject_numbers = count(1)
        self._pending: deque[tuple[S | None, Observation]] = deque()
        self._watching: tuple[Gate, View] | None = None
        self._hidden_view: View | None = None
        self.embedded = 0
        self.activity = 0.0

    def push(self, sample: S) -> Sequence[Moment[S] | NewView[S]]:
        if self._watching is None:
            return [self._open(sample, since=sample.time)]
        gate, view = self._watching
        picture = sample.rgb(*gate.size)
        if self._hidden_view and self._hidden_view.is_shown_in(picture):
            # The light is back on, or the lens is clear again. That is no news, but who comes next is.
            self._watch(picture, sample.time)
            self._hidden_view = None
            return self.flush()
        seen = gate.observe(picture, sample.time)
        if (since := view.changed_since(picture, seen)) is not None:
            opening = self._open(sample, since)
            self._hidden_view = view if self._watching[1].is_blank and not view.is_blank else None
            return [*self.flush(), opening]
        self.embedded += self._appearances.update(seen)
        area = sum(blob.area for track, blob in seen.blobs.items() if track.is_subject)
        self.activity = min(1.0, area / (gate.size[0] * gate.size[1]))
        self._pending.append((sample if seen.blobs else None, seen))
        return self._release(until=sample.time - HINDSIGHT_SECONDS)

    def flush(self) -> Sequence[Moment[S]]:
        self.activity = 0.0
        return self._release(until=float("inf"))

    def _open(self, sample: S, since: float) -> NewView[S]:
        picture = sample.rgb(*gate_size(sample.width, sample.height))
        self._watch(picture, sample.time)
        self.embedded += 1
        return NewView(sample, self._appearances.whole_view(picture), since)

    def _watch(self, picture: Pixels, time: float) -> None:
        self._watching = (
            Gate(picture, time, self._sensitivity, self._ignore, self._subject_numbers),
            View(picture),
        )

    def _release(self, until: float) -> list[Moment[S]]:
        moments = []
        while self._pending and self._pending[0][1].time <= until:
            sample, seen = self._pending.popleft()
            sightings = tuple(
                self._sighting(track, blob, seen) for track, blob in seen.blobs.items() if track.is_subject
            )
            moments.append(Moment(seen.time, sample if sightings else None, sightings))
        return moments

    def _sighting(self, track: Track, blob: Blob, seen: Observation) -> Sighting:
        height, width = seen.picture.shape[:2]
        edges = np.clip(np.add(blob.rect, seen.shift * 2) / (width, height, width, height), 0, 1)
        look = self._appearances.look_of(track)
        return Sighting(
            subject=track.subject_in(blob),
            box=Box(*edges.tolist()),
            share=blob.area / (width * height),
            motion=blob.motion,
            merit=merit(blob, seen),
            credibility=look.credibility * min(1.0, blob.area / RECOGNISABLE_PIXELS),
            feature=look.feature,
        )


def merit(blob: Blob, seen: Observation) -> float:
    """Large, sharp, whole, and not squeezed against the border."""
    height, width = seen.picture.shape[:2]
    cuts = blob.rect.borders_touched(seen.picture.shape, margin=1 + round(max(map(abs, seen.shift))))
    x, y = blob.rect.centre.real / width, blob.rect.centre.imag / height
    framing = np.interp(min(x, 1 - x, y, 1 - y), (0, 0.3), (0.75, 1))
    return float(blob.area**0.5 * (1 + blob.sharpness) ** 0.25 * CUT_OFF_MERIT ** min(cuts, 2) * framing)

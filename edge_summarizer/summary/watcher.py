"""From samples to sightings of subjects: the gate, then the network where the gate found something."""

from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import Generic

import numpy as np

from edge_summarizer.summary.appearance import Appearances
from edge_summarizer.summary.blobs import Blob
from edge_summarizer.summary.gate import Gate, Observation, Polygon, gate_size
from edge_summarizer.summary.moments import Moment, NewView, Sighting
from edge_summarizer.summary.samples import Box, Encode, S
from edge_summarizer.summary.track import Track
from edge_summarizer.summary.view import View

# A track needs a few samples to prove itself, and its first ones may be its best.
HINDSIGHT_SECONDS = 0.7
CUT_OFF_MERIT = 0.6
RECOGNISABLE_PIXELS = 50


class Watcher(Generic[S]):
    def __init__(self, encode: Encode, sensitivity: float = 0.5, ignore: Sequence[Polygon] = ()) -> None:
        self._sensitivity, self._ignore = sensitivity, ignore
        self._appearances = Appearances(encode)
        self._subject_numbers = count(1)
        self._pending: deque[tuple[S | None, Observation, Gate]] = deque()
        self._watching: tuple[Gate, View] | None = None
        self.embedded = 0
        self.activity = 0.0

    def push(self, sample: S) -> Sequence[Moment[S] | NewView[S]]:
        if self._watching is None:
            return [self._open(sample, since=sample.time)]
        gate, view = self._watching
        seen = gate.observe(sample.rgb(*gate.size), sample.time)
        if (since := view.changed_since(seen.picture, seen.shift, seen.time)) is not None:
            return [*self.flush(), self._open(sample, since)]
        self.embedded += self._appearances.update(seen)
        area = sum(blob.area for track, blob in seen.blobs.items() if track.is_subject)
        self.activity = min(1.0, area / (gate.size[0] * gate.size[1]))
        self._pending.append((sample if seen.blobs else None, seen, gate))
        return self._release(until=sample.time - HINDSIGHT_SECONDS)

    def flush(self) -> Sequence[Moment[S]]:
        self.activity = 0.0
        return self._release(until=float("inf"))

    def _open(self, sample: S, since: float) -> NewView[S]:
        picture = sample.rgb(*gate_size(sample.width, sample.height))
        gate = Gate(picture, sample.time, self._sensitivity, self._ignore, self._subject_numbers)
        self._watching = gate, View(picture)
        self.embedded += 1
        return NewView(sample, self._appearances.whole_view(picture), since)

    def _release(self, until: float) -> list[Moment[S]]:
        moments = []
        while self._pending and self._pending[0][1].time <= until:
            sample, seen, gate = self._pending.popleft()
            sightings = tuple(
                self._sighting(gate.subject_of(track, blob, seen.time), track, blob, seen)
                for track, blob in seen.blobs.items()
                if track.is_subject
            )
            moments.append(Moment(seen.time, sample if sightings else None, sightings))
        return moments

    def _sighting(self, subject: int, track: Track, blob: Blob, seen: Observation) -> Sighting:
        height, width = seen.picture.shape[:2]
        edges = np.clip(np.add(blob.rect, seen.shift * 2) / (width, height, width, height), 0, 1)
        look = self._appearances.look_of(track)
        return Sighting(
            subject=subject,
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

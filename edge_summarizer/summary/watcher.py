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


class Watcher(Generic[S]):
    def __init__(self, encode: Encode, sensitivity: float = 0.5, ignore: Sequence[Polygon] = ()) -> None:
        self._sensitivity, self._ignore = sensitivity, ignore
        self._appearances = Appearances(encode)
        self._subject_numbers = count(1)
        self._pending: deque[tuple[S | None, Observation]] = deque()
        self._watching: tuple[Gate, View] | None = None
        self.embedded = 0
        self.activity = 0.0

    def push(self, sample: S) -> Sequence[Moment[S] | NewView[S]]:
        if self._watching is None:
            return [self._open(sample, sample.time)]
        gate, view = self._watching
        seen = gate.observe(sample.rgb(*gate.size), sample.time)
        if view.has_changed(seen.picture, seen.shift, seen.time):
            since = view.doubted_since or sample.time
            return [*self.flush(), self._open(sample, since)]
        self.embedded += self._appearances.update(seen)
        area = sum(blob.area for track, blob in seen.blobs.items() if track.is_subject)
        self.activity = min(1.0, area / (gate.size[0] * gate.size[1]))
        self._pending.append((sample if seen.blobs else None, seen))
        return self._release(sample.time - HINDSIGHT_SECONDS)

    def flush(self) -> Sequence[Moment[S]]:
        self.activity = 0.0
        return self._release(float("inf"))

    def _open(self, sample: S, since: float) -> NewView[S]:
        picture = sample.rgb(*gate_size(sample.width, sample.height))
        self._watching = (
            Gate(picture, sample.time, self._sensitivity, self._ignore, self._subject_numbers),
            View(picture),
        )
        self.embedded += 1
        return NewView(sample, self._appearances.whole_view(picture), since)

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
        cuts = blob.rect.borders_touched(seen.picture.shape, 1 + round(np.abs(seen.shift).max()))
        return Sighting(
            subject=self._watching[0].subject_of(track, blob, seen.time),
            box=Box(*edges.tolist()),
            share=blob.area / (width * height),
            motion=blob.motion,
            merit=blob.area**0.5 * blob.sharpness**0.25 * CUT_OFF_MERIT ** min(cuts, 2),
            credibility=float(np.clip((look.contrast - 0.15) / 0.25, 0, 1)),
            feature=look.feature,
        )

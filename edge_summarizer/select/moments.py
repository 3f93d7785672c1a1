"""From visits to the moments that the chooser reads, and to the trails that a camera's history keeps."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple

from edge_summarizer.arrays import Floats
from edge_summarizer.samples import SAMPLES_PER_SECOND, S
from edge_summarizer.select import sightings as column
from edge_summarizer.select.results import Trail
from edge_summarizer.select.rows import row_of, trail_of
from edge_summarizer.select.sightings import Moment, Sighting
from edge_summarizer.track.tracks import Track
from edge_summarizer.track.visits import TrackedVisit

# A track needs a few samples to prove itself, and its first ones may be its best.
HINDSIGHT_SECONDS = 0.9
TRAIL_STEPS = 150
REMEMBERED_STAY_SECONDS = 90
# One who rests for longer than this is not offered for a picture until they move again.
RESTING_SECONDS = 4.0


class Pending(NamedTuple, Generic[S]):
    """One sample, kept until it is known which of its tracks are subjects."""

    sample: S
    tracks: Sequence[Track]
    visits: Sequence[TrackedVisit]


@dataclass
class OpenVisit:
    """What is kept of one visit until it has left."""

    visit: TrackedVisit
    last_row: Floats | None = None
    trail: list[tuple[float, Floats]] = field(default_factory=list)


class Moments(Generic[S]):
    def __init__(self) -> None:
        self._pending: deque[Pending[S]] = deque()
        self._open: dict[int, OpenVisit] = {}
        self._trails: list[Trail] = []

    @property
    def waiting(self) -> list[S]:
        return [each.sample for each in self._pending]

    def add(self, sample: S, tracks: Sequence[Track], visits: Sequence[TrackedVisit]) -> None:
        for visit in visits:
            self._open.setdefault(visit.id, OpenVisit(visit)).visit = visit
        shown = [each for each in tracks if each.is_seen and is_active(each)]
        if shown:
            self._pending.append(Pending(sample, shown, visits))

    def release(self, until: float) -> list[Moment[S]]:
        """The moments up to that time that show a subject."""
        moments = []
        while self._pending and self._pending[0].sample.time <= until:
            sample, tracks, visits = self._pending.popleft()
            # Use each visit as it was in that sample, if it existed then. It may have entered a zone since.
            owners = {
                each.track.number: each for each in (*(each.visit for each in self._open.values()), *visits)
            }
            shown = {owners[each.number].id: each for each in tracks if each.number in owners}
            sightings = tuple(
                self._sighting(owners[track.number], track, [*shown.values()]) for track in shown.values()
            )
            if sightings:
                moments.append(Moment(sample.time, sample, sightings))
        return moments

    def take_trails(self, left: Sequence[TrackedVisit]) -> list[Trail]:
        """Ends these visits, and returns all the trails that are now complete."""
        for visit in left:
            if trail := self._open.pop(visit.id).trail:
                self._trails.append(trail_of(visit, trail))
        trails, self._trails = self._trails, []
        return trails

    def _sighting(self, then: TrackedVisit, track: Track, tracks: Sequence[Track]) -> Sighting:
        kept = self._open[then.id]
        visit, trail = kept.visit, kept.trail
        row = row_of(visit, track, [each.box for each in tracks if each is not track], kept.last_row)
        kept.last_row = row
        # A long stay goes into the history in pieces. A nuisance may never leave.
        if trail and (track.time - trail[0][0]) * SAMPLES_PER_SECOND >= TRAIL_STEPS:
            self._trails.append(trail_of(visit, trail))
            trail.clear()
        if not visit.is_protected or row[column.AGE] < REMEMBERED_STAY_SECONDS:
            trail.append((track.time, row))
        subject = replace(replace(visit, route=then.route).subject, box=track.box)
        return Sighting(subject, then.episode, row, visit.embedding)


def is_active(track: Track) -> bool:
    return track.evidence > 0 and track.time - track.stirred_time < RESTING_SECONDS and track.box.area > 0

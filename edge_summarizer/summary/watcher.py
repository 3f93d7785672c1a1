"""From samples to sightings of subjects: the gate proposes, the judge decides, and visits give identity."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Generic, Literal, NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.gate import Observation, gate_size
from edge_summarizer.gate.lookout import Lookout, ViewChange
from edge_summarizer.gate.tracking import Track
from edge_summarizer.samples import CROP_SIDE, SAMPLES_PER_SECOND, WHOLE, Encode, Kind, Polygon, S
from edge_summarizer.summary import sightings as column
from edge_summarizer.summary.head import CLASSES, Head
from edge_summarizer.summary.identity import Identities
from edge_summarizer.summary.judge import Case, Judge
from edge_summarizer.summary.motion import velocity
from edge_summarizer.summary.rows import merit, row_of, trail_of
from edge_summarizer.summary.sightings import Moment, Sighting
from edge_summarizer.summary.steps import Note, Passage, Step, Trail
from edge_summarizer.summary.visit import Visit

# A track needs a few samples to prove itself, and its first ones may be its best.
HINDSIGHT_SECONDS = 0.9
TRAIL_STEPS = 150
REMEMBERED_STAY_SECONDS = 90
# In body heights a second.
WALKING = 0.12


@dataclass(frozen=True)
class NewView(Generic[S]):
    """A picture of the whole view, for news about the view itself."""

    sample: S
    embedding: Floats
    change: ViewChange
    is_dark: bool


class Spotted(NamedTuple):
    """A track in one sample, kept until it is known whether it is a subject."""

    track: Track
    blob: Blob
    visit: Visit | None = None
    episode: int | None = None
    zones: tuple[str, ...] = ()


class Watcher(Generic[S]):
    """The slow half of summarizing, which no policy affects."""

    def __init__(
        self,
        encode: Encode,
        head: Head,
        sensitivity: float = 0.5,
        ignore: Sequence[Polygon] = (),
        zones: Mapping[str, Polygon] = {},
    ) -> None:
        self.lookout = Lookout(sensitivity, ignore)
        self._head = head
        self._judge = Judge(encode, head)
        self._identities = Identities(zones)
        self._pending: deque[tuple[S | None, Observation, list[Spotted]]] = deque()
        self._released: Observation | None = None
        self._visit_of: dict[Track, Visit] = {}
        self._announced: dict[Visit, tuple[Kind, tuple[str, ...]]] = {}
        self._trails: dict[Visit, list[tuple[float, Floats]]] = {}
        self._looks: dict[Visit, tuple[Floats, Floats]] = {}
        self._no_embedding = np.zeros(0, np.float32)

    @property
    def waiting(self) -> list[S]:
        return [sample for sample, _, _ in self._pending if sample]

    def push(self, sample: S, step: Step[S]) -> list[Moment[S] | NewView[S]]:
        crops_before = self._judge.crops
        size = self.lookout.size or gate_size(sample.width, sample.height)
        seen, change = self.lookout.push(sample.rgb(*size), sample.time)
        for track in seen.ended:
            self._close(track, seen, step)
        self._judge.update(seen, sample)
        self._spot(sample, seen, step)
        self.lookout.learn()
        found: list[Moment[S] | NewView[S]] = [*self._release(sample.time - HINDSIGHT_SECONDS, step)]
        if change and change.what in ("moved", "blinded"):
            found += self.flush(step, keep_resting=change.what == "blinded")
        if change:
            embedding = self._judge.embed(sample.crop(WHOLE, CROP_SIDE))
            self._no_embedding = np.zeros_like(embedding)
            found.append(NewView(sample, embedding, change, self.lookout.is_blind))
        # Their last sightings must have been released first.
        self._depart(self._identities.take_departed(sample.time - HINDSIGHT_SECONDS), step)
        step.is_blind, step.embedded = self.lookout.is_blind, self._judge.crops - crops_before
        return found

    def flush(self, step: Step[S], keep_resting: bool = True) -> list[Moment[S]]:
        """No more samples are coming for now, so everyone in view has left."""
        moments = self._release(inf, step)
        for case in self._judge.cases.values():
            if not case.track.is_subject:
                self._refuse(case, step)
        self._judge.cases.clear()
        self._visit_of.clear()
        self._depart(self._identities.take_all(keep_resting), step)
        step.is_blind = self.lookout.is_blind
        return moments

    def _spot(self, sample: S, seen: Observation, step: Step[S]) -> None:
        cases = [
            self._judge.cases[each] for each in seen.tracks if each.is_subject and each in self._judge.cases
        ]
        visits = self._identities.update(cases, seen)
        for case in cases:
            self._explain(case, step)
        for visit in visits:
            self._announce(visit, step)
            step.activity += visit.blob.area / (seen.size[0] * seen.size[1])
            step.is_busy |= visit.is_protected
        spotted = [Spotted(each, each.blob) for each in seen.tracks if not each.is_subject]
        spotted += [
            Spotted(visit.case.track, visit.blob, visit, visit.episode, visit.zones) for visit in visits
        ]
        self._pending.append((sample if spotted else None, seen, spotted))

    def _explain(self, case: Case, step: Step[S]) -> None:
        visit = self._identities.owners.get(case.track)
        if visit and self._visit_of.get(case.track) is not visit:
            self._visit_of[case.track] = visit
            who = f"subject {visit.id} again" if visit in self._announced else f"subject {visit.id}"
            what = f"{visit.kind} {visit.subject(visit.box).confidence:.2f}"
            step.notes.append(Note(visit.seen_time, f"{named(case)} is {who} ({what}): {case.reason}"))

    def _announce(self, visit: Visit, step: Step[S]) -> None:
        time, subject = visit.seen_time, visit.subject(visit.box)
        before, self._announced[visit] = self._announced.get(visit), (subject.kind, subject.zones)
        if before != self._announced[visit]:
            event: Literal["arrived", "changed"] = "changed" if before else "arrived"
            step.passages.append(Passage(event, time, subject, time - visit.arrived_time))

    def _close(self, track: Track, seen: Observation, step: Step[S]) -> None:
        case = self._judge.cases.pop(track, None)
        if case and not track.is_subject:
            self._refuse(case, step)
        self._identities.lose(track, seen)

    def _refuse(self, case: Case, step: Step[S]) -> None:
        track, box = case.track, case.box
        guess = f", looks like {CLASSES[case.glances[-1].classes.argmax()]}" if case.glances else ""
        step.notes.append(Note(track.seen_time, f"{named(case)} is refused{guess}: {case.reason}"))
        if case.glances:
            row = row_of(box, track.blob.area**0.5, 0j, track.seen_time - track.start_time)
            row[column.KINDS][-1] = 1
            row[column.LOOK] = self._head.look(case.glances[-1].embedding)
            step.trails.append(Trail(track.start_time, row[None], None))

    def _depart(self, visits: Sequence[Visit], step: Step[S]) -> None:
        for visit in visits:
            del self._announced[visit]
            self._looks.pop(visit, None)
            stayed = visit.seen_time - visit.arrived_time
            step.passages.append(Passage("left", visit.seen_time, visit.subject(visit.box), stayed))
            if rows := self._trails.pop(visit, None):
                step.trails.append(trail_of(visit, rows))

    def _release(self, until: float, step: Step[S]) -> list[Moment[S]]:
        moments = []
        while self._pending and self._pending[0][1].time <= until:
            sample, seen, spotted = self._pending.popleft()
            visits = {
                visit: each
                for each in spotted
                if (visit := each.visit or self._visit_of.get(each.track)) in self._announced
            }
            sightings = tuple(self._sighting(visit, each, seen, step) for visit, each in visits.items())
            moments.append(Moment(seen.time, sample if sightings else None, sightings))
            self._released = seen
            for track in seen.ended:
                self._visit_of.pop(track, None)
        return moments

    def _sighting(self, visit: Visit, spotted: Spotted, seen: Observation, step: Step[S]) -> Sighting:
        speed = visit.steadied(velocity(spotted.track, spotted.blob, seen, self._released))
        box = seen.box(spotted.blob.rect)
        row = row_of(
            box, merit(spotted.blob, seen, visit.kind), speed, max(seen.time - visit.arrived_time, 0)
        )
        # People face the way they walk, and on the ground, down the picture is towards the camera.
        if abs(speed) > WALKING * box.height:
            visit.facing = speed.imag / abs(speed)
        row[column.FACING] = visit.facing
        row[column.PROTECTED], row[column.KINDS] = visit.is_protected, visit.kinds
        embedding = visit.glances[-1][0].embedding if visit.glances else self._no_embedding
        if visit.glances:
            row[column.LOOK] = self._look(visit, embedding)
        trail = self._trails.setdefault(visit, [])
        # A long stay goes into the history in pieces. Junk may never leave.
        if trail and (seen.time - trail[0][0]) * SAMPLES_PER_SECOND >= TRAIL_STEPS:
            step.trails.append(trail_of(visit, trail))
            trail.clear()
        if not visit.is_protected or row[column.AGE] < REMEMBERED_STAY_SECONDS:
            trail.append((seen.time, row))
        if spotted.episode is None:
            return Sighting(visit.subject(box), visit.episode, row, embedding)
        # It may have entered a zone since.
        return Sighting(replace(visit.subject(box), zones=spotted.zones), spotted.episode, row, embedding)

    def _look(self, visit: Visit, embedding: Floats) -> Floats:
        """Worked out once for each glance, which serves many sightings."""
        if visit not in self._looks or self._looks[visit][0] is not embedding:
            self._looks[visit] = embedding, self._head.look(embedding)
        return self._looks[visit][1]


def named(case: Case) -> str:
    box = case.box
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    return f"Track {case.track.number} at ({x:.2f}, {y:.2f}), belief {case.belief:.2f},"

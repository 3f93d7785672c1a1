"""Applies what a camera knows to its visits, before any of them gives a message, an alert or a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from edge_summarizer.arrays import Floats, projected
from edge_summarizer.messages.embedding import COMPACT_WIDTH
from edge_summarizer.samples import KINDS, Kind
from edge_summarizer.select.owner_marks import SURE_PERSON
from edge_summarizer.select.routine import Routine
from edge_summarizer.select.rows import place_and_size, row_of
from edge_summarizer.select.sightings import QUALITY
from edge_summarizer.track.visits import TrackedVisit

MARKED_CONFIDENCE = 0.5


@dataclass(frozen=True, eq=False)
class RenamedVisit(TrackedVisit):
    marked_kind: Kind = "other"

    @property
    def kinds(self) -> Floats:
        shares = np.array([MARKED_CONFIDENCE * (each == self.marked_kind) for each in KINDS], np.float32)
        shares[-1] += 1 - MARKED_CONFIDENCE
        return shares

    @property
    def is_named(self) -> bool:
        return self.marked_kind != "other"


class VisitFilter:
    """Leaves out the like of a recurring or marked nuisance, and renames the like of what was renamed."""

    def __init__(self) -> None:
        self.routine = Routine([])
        self._shown: dict[int, tuple[Kind, Kind] | None] = {}
        """Each visit that was let through, with its renaming from one kind to another, if any."""

    def apply(self, visits: Sequence[TrackedVisit]) -> list[TrackedVisit]:
        """Whoever was let through once is not silenced later."""
        return [self._show(each) for each in visits if each.id in self._shown or not self._is_silenced(each)]

    def take_shown(self, departed: Sequence[TrackedVisit]) -> list[TrackedVisit]:
        """Of visits that have ended, those that were let through, as they were last shown."""
        shown = self.apply([each for each in departed if each.id in self._shown])
        for visit in shown:
            del self._shown[visit.id]
        return shown

    def _is_silenced(self, visit: TrackedVisit) -> bool:
        if visit.has_gone_far or is_sure_person(visit):
            return False
        look = projected(visit.embedding, COMPACT_WIDTH)
        if self.routine.marks.is_wrong(visit.kind, *place_and_size(visit.track.box), look):
            return True
        if visit.is_named or self.routine.marks.kind_of(visit.kind, look) not in (visit.kind, "other"):
            return False
        row = row_of(visit, visit.track, [], None)
        # After a long rest its quality is 0, which would say that it was not seen.
        row[QUALITY] = 1
        return self.routine.is_nuisance(row[None])

    def _show(self, visit: TrackedVisit) -> TrackedVisit:
        """A visit keeps its new kind as it turns and moves."""
        marks, renaming = self.routine.marks, self._shown.get(visit.id)
        if not marks or is_sure_person(visit):
            renaming = None
        elif not renaming or renaming[0] != visit.kind:
            marked = marks.kind_of(visit.kind, projected(visit.embedding, COMPACT_WIDTH))
            renaming = None if marked == visit.kind else (visit.kind, marked)
        self._shown[visit.id] = renaming
        if not renaming:
            return visit
        return RenamedVisit(
            **{each.name: getattr(visit, each.name) for each in fields(visit)}, marked_kind=renaming[1]
        )


def is_sure_person(visit: TrackedVisit) -> bool:
    """By all its detections, or by the latest, since a person may have taken over a nuisance's track."""
    return visit.kind == "person" and max(float(visit.kinds[0]), visit.track.match.score) >= SURE_PERSON

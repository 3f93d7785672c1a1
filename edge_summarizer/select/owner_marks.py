"""What the owner has said of some subjects, and what follows for their like."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats, unit_length
from edge_summarizer.samples import KINDS, Box, Kind, Verdict
from edge_summarizer.select import sightings as column
from edge_summarizer.select.rows import place_and_size

# The cosine between two embeddings from which they look alike. Less will do for a thing in the same spot.
ALIKE, ALIKE_IN_ITS_SPOT = 0.6, 0.35
# The same spot and its surroundings, in lengths of the larger box. A flag's box is now this part, now that.
SPOT_LENGTHS, SURROUNDING_LENGTHS = 1.0, 2.0
SURE_PERSON = 0.8


class OwnerMark(NamedTuple):
    verdict: Verdict
    kind: Kind
    """The one that the subject had when it was marked."""
    box: Box
    embedding: Floats
    """In its compact form."""

    def looks_like(self, look: Floats, least: float = ALIKE) -> bool:
        """`look` is a compact embedding, or the start of one as in a row."""
        return float(unit_length(self.embedding[: len(look)]) @ unit_length(look)) >= least

    def comes_back_as(self, place: Floats, size: Floats, look: Floats) -> bool:
        its_place, its_size = place_and_size(self.box)
        lengths = np.linalg.norm(place - its_place) / np.exp(max(size.max(), its_size.max()))
        least = ALIKE_IN_ITS_SPOT if lengths <= SPOT_LENGTHS else ALIKE
        return bool(lengths <= SURROUNDING_LENGTHS) and self.looks_like(look, least)


class OwnerMarks:
    def __init__(self, marks: Sequence[OwnerMark] = ()) -> None:
        self._wrong = [each for each in marks if each.verdict == "wrong"]
        self._matters = [each for each in marks if each.verdict == "matters"]
        self._renaming = [each for each in marks if each.verdict in KINDS]

    def __bool__(self) -> bool:
        return bool(self._wrong or self._matters or self._renaming)

    def is_wrong(self, kind: Kind, place: Floats, size: Floats, look: Floats) -> bool:
        """A mark on something unnamed never silences what has a name."""
        marks = (each for each in self._wrong if kind in (each.kind, "other"))
        return any(each.comes_back_as(place, size, look) for each in marks)

    def is_wrong_spot(self, spot: Floats) -> bool:
        """For a visit in the history, of which `spot` is the mean row."""
        kinds = spot[column.KINDS]
        return kinds[0] < SURE_PERSON and self.is_wrong(
            KINDS[kinds.argmax()], spot[column.PLACE], spot[column.SIZE], spot[column.LOOK]
        )

    def matters(self, look: Floats) -> bool:
        return any(each.looks_like(look) for each in self._matters)

    def matters_in_spot(self, spot: Floats) -> bool:
        """Where the marked one was, less likeness will do, as it does for a nuisance."""
        place, size, look = spot[column.PLACE], spot[column.SIZE], spot[column.LOOK]
        return self.matters(look) or any(each.comes_back_as(place, size, look) for each in self._matters)

    def kind_of(self, kind: Kind, look: Floats) -> Kind:
        """That of the likest mark on a subject which had this kind too."""
        alike = [each for each in self._renaming if each.kind == kind and each.looks_like(look)]
        verdict = max(alike, key=lambda each: float(each.embedding @ look)).verdict if alike else kind
        return next(each for each in KINDS if each == verdict)

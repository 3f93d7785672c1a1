"""What one camera was doing in a day or a week, and which of its pictures are not here."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from edge_summarizer.review import timeline
from edge_summarizer.review.cameras import Camera, local_time
from edge_summarizer.review.choice import Choice
from edge_summarizer.review.timeline import Stretch
from edge_summarizer.store.catalog import Period

# Withheld pictures that are closer together than this are listed as one spell.
SPELL_GAP_S = 900


class Withheld(NamedTuple):
    """A spell in which the budget held pictures back."""

    start: float
    end: float
    pictures: int


class History:
    """It covers the chosen days, whatever the filters are. A clip's covers only the clip."""

    def __init__(self, camera: Camera, choice: Choice) -> None:
        self.camera, self.start, self.end, self._noun = camera, choice.start, choice.end, choice.noun
        period = Period(camera.name, self.start, self.end)
        with camera.catalog() as catalog:
            count, sent, first, last = catalog.extent(period)
            spans = [Stretch(*row) for row in catalog.states(period)]
            self.first_picture = catalog.first_picture(period)
            self.missing = catalog.missing(period)
            self.withheld_spells = _spells(catalog.withheld(period))
            self.nearest_days = [local_time(each).date() for each in catalog.nearest_times(period)]
            is_copy = "subscribe" in catalog.origins(camera.name).values()
        self.withheld_here = count - sent
        # A subscriber only knows of them. They lie on the camera's host.
        self.withheld_elsewhere = sum(spell.pictures for spell in self.withheld_spells) if is_copy else 0
        self.is_clip = camera.is_from_file and not choice.is_week and bool(spans or count)
        if self.is_clip:
            known = [edge for span in spans for edge in span[:2]] + ([first, last] if count else [])
            self.start, self.end = max(self.start, min(known)), min(self.end, max(known) + 0.01)
        # The rest of today is not unknown; it has not happened. Nor is the minute that is not yet written.
        now = camera.last_word if camera.present_state and camera.last_word else time.time()
        self.stretches = timeline.fill(spans, self.start, min(self.end, max([now, *(s.end for s in spans)])))
        self.seconds = timeline.seconds_by_state(self.stretches)

    @property
    def verdict(self) -> tuple[str, str]:
        """Why there are no keyframes: a headline and its explanation."""
        if self.withheld_elsewhere:
            return "No keyframe was sent", ""
        if self.missing:
            return "Keyframes are missing", f"Some from around this {self._noun} did not reach this folder."
        if self.start > time.time() and not self.stretches:
            return f"This {self._noun} has not begun", ""
        return timeline.verdict(self.seconds)

    @property
    def troubles(self) -> list[Stretch]:
        troubles = (each for each in self.stretches if each.state in timeline.TROUBLES)
        return [] if self.camera.is_from_file else [s for s in troubles if s.seconds >= timeline.NOTABLE_S]

    @property
    def painted(self) -> list[Stretch]:
        return timeline.paint(self.stretches, self.start, self.end)


def _spells(spans: Iterable[tuple[float, float, int]]) -> list[Withheld]:
    spells: list[Withheld] = []
    for start, end, count in spans:
        if spells and start - spells[-1].end < SPELL_GAP_S:
            last = spells.pop()
            start, end, count = last.start, max(end, last.end), count + last.pictures
        spells.append(Withheld(start, end, count))
    return spells

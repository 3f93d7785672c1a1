"""One camera's day, in this host's time zone."""

import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from edge_summarizer.errors import UserError
from edge_summarizer.review import timeline
from edge_summarizer.review.cameras import Camera, local_time, midnight
from edge_summarizer.review.timeline import Stretch
from edge_summarizer.store.catalog import Catalog, Period, Picture

BARS = 144
# Withheld pictures that are closer together than this are listed as one spell.
SPELL_GAP_S = 900


@dataclass(frozen=True)
class Bar:
    """The keyframes of ten minutes. `place` is that of the first among the day's."""

    start: float
    count: int
    place: int


class Withheld(NamedTuple):
    """A spell in which the budget held pictures back."""

    start: float
    end: float
    pictures: int


def parse_day(text: str) -> date:
    days_ago = {"today": 0, "yesterday": 1}.get(text.lower())
    if days_ago is not None:
        return local_time(time.time()).date() - timedelta(days_ago)
    try:
        if 1900 < (day := date.fromisoformat(text)).year < 9000:
            return day
    except ValueError:
        pass
    raise UserError(f"{text!r} is not a day. Write it like 2026-03-31, or today, or yesterday.")


class Day:
    """What the page says of a day. It reads on demand, so it is good only while `catalog` is open."""

    def __init__(self, catalog: Catalog, camera: Camera, day: date) -> None:
        self.catalog, self.camera, self.date = catalog, camera, day
        self.start, self.end = midnight(day), midnight(day + timedelta(1))
        self.period = Period(camera.name, self.start, self.end)
        self.count, sent, first, last = catalog.extent(self.period)
        self.withheld_here = self.count - sent
        spans = [Stretch(*row) for row in catalog.states(self.period)]
        known = [edge for span in spans for edge in span[:2]] + ([first, last] if self.count else [])
        if camera.is_from_file and known:
            # A clip is drawn at its own length.
            self.start, self.end = max(self.start, min(known)), min(self.end, max(known) + 0.01)
        # The rest of today is not unknown; it has not happened. Nor is the minute that is not yet written.
        now = camera.last_word if camera.present_state and camera.last_word else time.time()
        self.stretches = timeline.fill(spans, self.start, min(self.end, max([now, *(s.end for s in spans)])))
        self.seconds = timeline.seconds_by_state(self.stretches)

    @property
    def verdict(self) -> tuple[str, str]:
        if self.count:
            return f"{self.count:,} keyframe{'s' * (self.count > 1)}", ""
        if self.withheld_elsewhere:
            return "No keyframe was sent", ""
        if self.missing:
            return "Keyframes are missing", "Some from around this day did not reach this folder."
        if self.start > time.time() and not self.stretches:
            return "This day has not begun", ""
        return timeline.verdict(self.seconds)

    @property
    def troubles(self) -> list[Stretch]:
        is_live = not self.camera.is_from_file
        notable = (each for each in self.stretches if each.seconds >= timeline.NOTABLE_S)
        return [each for each in notable if is_live and each.state in timeline.TROUBLES]

    @property
    def painted(self) -> list[Stretch]:
        return timeline.paint(self.stretches, self.start, self.end)

    @property
    def bars(self) -> list[Bar]:
        edges = [self.start + (self.end - self.start) * step / BARS for step in range(BARS + 1)]
        bars, place = [], 0
        for start, end in pairwise(edges):
            count = self.catalog.count(Period(self.camera.name, start, end))
            bars.append(Bar(start, count, place))
            place += count
        return bars

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Labels for the timeline, each with its share of the way across."""
        length_s = self.end - self.start
        if self.camera.is_from_file:
            # A video that runs past midnight does not begin with the day.
            first = [picture.header for picture in self.pictures(0, 1)]
            begins_s = max(0, first[0].media_time - (first[0].time.timestamp() - self.start)) if first else 0
            return [
                (step / 4, str(timedelta(seconds=round(begins_s + length_s * step / 4)))) for step in range(4)
            ]
        hours = [datetime.combine(self.date, datetime.min.time().replace(hour)) for hour in range(0, 24, 3)]
        return [((hour.timestamp() - self.start) / length_s, f"{hour:%H:%M}") for hour in hours]

    @cached_property
    def missing(self) -> int:
        return self.catalog.missing(self.period)

    @cached_property
    def withheld_spells(self) -> list[Withheld]:
        spells: list[Withheld] = []
        for start, end, count in self.catalog.withheld(self.period):
            if spells and start - spells[-1].end < SPELL_GAP_S:
                last = spells.pop()
                start, end, count = last.start, max(end, last.end), count + last.pictures
            spells.append(Withheld(start, end, count))
        return spells

    @property
    def withheld_elsewhere(self) -> int:
        """How many withheld pictures a subscriber's folder knows of. They lie on the camera's host."""
        is_copy = "subscribe" in self.catalog.origins(self.camera.name).values()
        return sum(spell.pictures for spell in self.withheld_spells) if is_copy else 0

    def pictures(self, place: int, limit: int) -> list[Picture]:
        return self.catalog.pictures(self.catalog.ids(self.period, place, limit))

    def nearest_days(self) -> list[date]:
        """The last day before this one that has keyframes, and the first after."""
        return [local_time(each).date() for each in self.catalog.nearest_times(self.period)]

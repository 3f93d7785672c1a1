"""The head of a page or a digest: how much was found, when, and how much of the time was watched."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge_summarizer.review import timeline
from edge_summarizer.review.cameras import local_time, midnight
from edge_summarizer.review.coverage import Coverage
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.words import KINDS, counted, duration, short_date
from edge_summarizer.store.period import Period
from edge_summarizer.store.picture import Picture

# How many bars a day or a clip has, and how many hours a bar of a week has: for a mouse, and for a finger.
BARS = {"fine": (48, 3), "coarse": (12, 24)}
MOST_NAMED = 3


class Bar(NamedTuple):
    """The pictures from `start` up to `end`."""

    start: float
    end: float
    pictures: int


class Overview:
    """It has a `Coverage` for each camera. `single` is that of the only one, if there is only one."""

    def __init__(self, matches: Matches) -> None:
        self._matches = matches
        self.search = search = matches.search
        self.start, self.end, is_alone = search.start, search.end, len(matches.found) == 1
        whole = self.start, self.end
        self.coverages = [Coverage(each.camera, whole, search.windows, search.noun) for each in matches.found]
        self.single = self.coverages[0] if is_alone else None
        self.is_clip = False
        self._first: Picture | None = None
        if self.single and self.single.camera.is_from_file and not search.is_week:
            self._narrow_to_video(self.single)
        self.is_dated = self._first is None or self._first.is_dated

    @property
    def verdict(self) -> tuple[str, str]:
        """A headline and its explanation."""
        matches, filters = self._matches, self.search.filters
        if len(matches.rows):
            rest = f"of {matches.unfiltered:,}: {filters}" if filters else ""
            return counted(len(matches.rows), "keyframe"), rest
        if unknown := set(self.search.kinds) - {*KINDS, *matches.kinds}:
            return f"Nothing is of the kind {min(unknown)!r}", f"The kinds are {', '.join(KINDS)}."
        if self.single and not matches.unfiltered:
            return self.single.verdict
        is_unwatched = not any(each.watched_seconds for each in self.coverages)
        if (
            is_unwatched
            and (self.search.hours or not matches.unfiltered)
            and any(each.asked for each in self.coverages)
        ):
            return timeline.verdict(self.single.seconds) if self.single else ("No camera was watching", "")
        gaps = ", but there are gaps" * self.has_gaps
        if matches.unfiltered:
            return (
                f"Nothing fits{gaps}",
                f"Of {counted(matches.unfiltered, 'keyframe')}, none has: {filters}.",
            )
        return f"No keyframes{gaps}", ""

    @property
    def has_gaps(self) -> bool:
        return any(each.has_gaps for each in self.coverages)

    @property
    def watched_in_words(self) -> str:
        if self.single:
            return self.single.watched_in_words
        gaps = sorted(
            (each for each in self.coverages if each.has_gaps), key=lambda each: each.watched_seconds
        )
        if not gaps:
            is_live = any(each.asked_seconds and not each.camera.is_from_file for each in self.coverages)
            return "Every camera watched the whole time" if is_live else ""
        named = [
            f"{each.camera.name} missed {duration(each.asked_seconds - each.watched_seconds)}"
            for each in gaps
        ]
        rest = [f"{len(gaps) - MOST_NAMED} more missed less"] * (len(gaps) > MOST_NAMED)
        return f"Of {duration(max(each.asked_seconds for each in gaps))}, " + ", ".join(
            named[:MOST_NAMED] + rest
        )

    @property
    def nearest_days(self) -> list[date]:
        """The last earlier day with pictures, and the first later one."""
        days = sorted(day for each in self.coverages for day in each.nearest_days)
        first = self.search.days[0]
        return [day for day in days if day < first][-1:] + [day for day in days if day >= first][:1]

    @property
    def band(self) -> list[timeline.Interval]:
        """What the only camera was doing, in the chart's columns."""
        if not self.single:
            return []
        intervals = timeline.within(self.single.intervals, [(self.start, self.end)])
        return timeline.paint(intervals, self.single.activity, self.start, self.end)

    def bars(self, grain: str) -> list[Bar]:
        """Those without pictures are left out."""
        count, hours = BARS[grain]
        if self.is_clip:
            edges = np.linspace(self.start, self.end, count + 1).tolist()
        elif self.search.is_week:
            edges = [*self._every(hours), self.end]
        else:
            edges = [*np.arange(self.start, self.end, 86400 / count).tolist(), self.end]
        counts = np.diff(np.searchsorted(self._matches.sorted_times, edges))
        return [Bar(*ends, int(count)) for ends, count in zip(pairwise(edges), counts, strict=True) if count]

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The time and the text of each label."""
        if self.is_clip:
            times = np.linspace(self.start, self.end, 4, endpoint=False).tolist()
            if self._first is None or self.is_dated:
                return [(each, f"{local_time(each):%H:%M:%S}") for each in times]
            # A video that runs past midnight does not begin with the day.
            first = self._first.header
            zero = first.time.timestamp() - first.media_time
            return [(each, str(timedelta(seconds=max(0, round(each - zero))))) for each in times]
        if self.search.is_week:
            return [(midnight(day), short_date(day)) for day in self.search.days]
        return [(each, f"{3 * place:02d}:00") for place, each in enumerate(self._every(3))]

    def percent(self, timestamp: float) -> float:
        """How far across the chart that time is."""
        return round(100 * (timestamp - self.start) / (self.end - self.start), 3)

    def _narrow_to_video(self, coverage: Coverage) -> None:
        """The chart of a day of video files reaches only from the first to the last."""
        period = Period(coverage.camera.name, self.start, self.end)
        with coverage.camera.catalog() as catalog:
            known = coverage.recorded + catalog.first_and_last_time(period)
            self._first = catalog.first_picture(period)
        if known:
            self.is_clip = True
            self.start, self.end = max(self.start, min(known)), min(self.end, max(known) + 0.01)

    def _every(self, hours: int) -> list[float]:
        times = [time(hour) for hour in range(0, 24, hours)]
        return [datetime.combine(day, each).timestamp() for day in self.search.days for each in times]

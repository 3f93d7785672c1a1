"""The head of a page or a digest: how much was found, and when."""

from datetime import datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge_summarizer.review.cameras import local_time, midnight
from edge_summarizer.review.history import History
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.words import counted, short_date

CLIP_BARS = 48


class Bar(NamedTuple):
    """The pictures from `start` up to `end`."""

    start: float
    end: float
    pictures: int


class Overview:
    """For a single camera, it includes what that camera was doing."""

    def __init__(self, matches: Matches) -> None:
        self._matches, self.choice = matches, matches.choice
        self.history = History(matches.found[0].camera, self.choice) if len(matches.found) == 1 else None
        self.start, self.end = (self.history or self.choice).start, (self.history or self.choice).end
        self.is_clip = bool(self.history and self.history.is_clip)
        self._first = self.history.first_picture if self.history and self.is_clip else None
        self.is_dated = self._first is None or self._first.is_dated

    @property
    def verdict(self) -> tuple[str, str]:
        """A headline and its explanation."""
        matches, filters = self._matches, self.choice.filters
        if len(matches.rows):
            rest = f"of {matches.unfiltered:,}: {filters}" if filters else ""
            return counted(len(matches.rows), "keyframe"), rest
        if matches.unfiltered:
            return "Nothing fits", f"Of {counted(matches.unfiltered, 'keyframe')}, none has: {filters}."
        return self.history.verdict if self.history else ("No keyframes", "")

    @property
    def bars(self) -> list[Bar]:
        """Half an hour each, or three hours in a week. Those without pictures are left out."""
        if self.is_clip:
            edges = np.linspace(self.start, self.end, CLIP_BARS + 1).tolist()
        elif self.choice.is_week:
            edges = [*self._every_third_hour(), self.end]
        else:
            edges = [*np.arange(self.start, self.end, 1800).tolist(), self.end]
        counts, _ = np.histogram(self._matches.rows["time"], edges)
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
        if self.choice.is_week:
            return [(midnight(day), short_date(day)) for day in self.choice.days]
        return [(each, f"{3 * place:02d}:00") for place, each in enumerate(self._every_third_hour())]

    def percent(self, timestamp: float) -> float:
        """How far across the chart that time is."""
        return round(100 * (timestamp - self.start) / (self.end - self.start), 3)

    def _every_third_hour(self) -> list[float]:
        hours = [time(hour) for hour in range(0, 24, 3)]
        return [datetime.combine(day, hour).timestamp() for day in self.choice.days for hour in hours]

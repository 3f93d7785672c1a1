"""The list of all keyframes that fit a search, one page at a time."""

import numpy as np

from edge_summarizer.review.cameras import local_time
from edge_summarizer.review.matches import MatchedPicture, Matches
from edge_summarizer.review.routes.parameters import wanted_mark, wanted_number
from edge_summarizer.review.stays import Stays
from edge_summarizer.review.words import counted

PAGE_SIZE = 120


class Listing:
    """The one page of all matches that the address asks for."""

    def __init__(self, matches: Matches, opens_at_end: bool) -> None:
        self.mark, self.total = wanted_mark(), len(matches.rows)
        order = matches.order(self.mark)
        last_place = max(0, self.total - PAGE_SIZE)
        place = last_place if opens_at_end else 0
        if self.mark:
            times = matches.rows["time"][order]
            for first in np.flatnonzero((self.mark[0] <= times) & (times < self.mark[1]))[:1]:
                # A few come before it, since they may be of the same subject.
                place = max(0, int(first) - PAGE_SIZE // 10)
        self.place = min(wanted_number("from", place, 0, 2**53), last_place)
        self.earlier = max(0, self.place - PAGE_SIZE) if self.place else None
        self.later = self.place + PAGE_SIZE if self.place < last_place else None
        self.shown = matches.load(matches.rows[order[self.place : self.place + PAGE_SIZE]])
        self.stays = Stays(self.shown)
        self.mark_in_words = _mark_in_words(self.mark, matches) if self.mark else ""
        self.newest = float(matches.rows["time"].max(initial=matches.search.start))

    def is_marked(self, match: MatchedPicture) -> bool:
        return bool(self.mark and self.mark[0] <= match.picture.header.time.timestamp() < self.mark[1])


def _mark_in_words(mark: tuple[float, float], matches: Matches) -> str:
    """Empty if it has no picture in it."""
    count = int(np.diff(np.searchsorted(matches.sorted_times, mark))[0])
    if count <= 0 or not np.isfinite(mark).all():
        return ""
    start, end = (
        local_time(each + 0.001) for each in np.clip(mark, matches.search.start, matches.search.end)
    )
    day, clock = "%a " * matches.search.is_week, "%H:%M:%S" if start.second or end.second else "%H:%M"
    since, until = start.strftime(day + clock), end.strftime(day * (start.date() != end.date()) + clock)
    when = f"at {since}" if (end - start).total_seconds() < 1 else f"from {since} to {until}"
    return f"Marked: {counted(count, 'keyframe')} {when}"

"""What a camera was doing at each moment of a day, including the moments we know nothing about."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_summarizer.review.words import duration

COLUMNS = 720
STATE_NAMES = {
    "active": "Activity",
    "quiet": "Quiet",
    "down": "Camera down",
    "blind": "Covered or dark",
    "frozen": "Picture frozen",
    "other": "A state from a newer release",
    "pruned": "No longer kept",
    "absent": "No video",
    "unknown": "No word",
}
TROUBLES = ("down", "blind", "frozen", "other", "pruned", "absent", "unknown")
# A camera cannot report these.
_UNRECORDED = ("pruned", "absent", "unknown")
# A restart or reconnect takes a few seconds. Less trouble than this is not worth the reader's attention.
NOTABLE_SECONDS = 15
_REASONS = {
    "blind": ("The view was covered or dark", "The camera sent video, but nothing could be seen in it."),
    "frozen": ("The picture was frozen", "The camera kept sending the same picture."),
    "down": ("The camera was down", "The daemon was running, but got no video."),
    "other": ("The camera reported a state that is not known here", "Upgrade edge-summarizer on this host."),
    "pruned": ("This time is no longer kept", "It is older than all that this folder still holds."),
    "absent": ("No video of this time", "None of the files that were summarized covers it."),
    "unknown": ("No word from this camera", "The daemon was off or cut off, or this time is no longer kept."),
}


class Interval(NamedTuple):
    start: float
    end: float
    state: str

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Activity:
    """The times at which something moved, from spans that may overlap."""

    def __init__(self, spans: Sequence[tuple[float, float]]) -> None:
        starts, ends = np.array(sorted(spans) or [(0, 0)], np.float64).T
        self._edges = np.maximum.accumulate(np.column_stack([starts, ends]).ravel())
        lengths = np.diff(self._edges, prepend=self._edges[0])
        lengths[::2] = 0
        self._seconds_so_far = lengths.cumsum()

    def seconds_between(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """From each time to the next, along the last axis."""
        seconds: NDArray[np.float64] = np.diff(np.interp(times, self._edges, self._seconds_so_far))
        return seconds


def fill(
    spans: Iterable[Interval], start: float, end: float, unknown: str, pruned_until: float
) -> list[Interval]:
    """Cuts `spans` to size and gives the rest the state `unknown`. Of two that overlap, the first wins."""
    intervals: list[Interval] = []
    reached = start

    def extend(until: float, state: str) -> None:
        nonlocal reached
        if (until := min(until, end)) > reached:
            since = intervals.pop().start if intervals and intervals[-1].state == state else reached
            intervals.append(Interval(since, until, state))
            reached = until

    spans = sorted(spans)
    extend(min(pruned_until, spans[0].start if spans else end), "pruned")
    for span in spans:
        extend(span.start, unknown)
        extend(span.end, span.state if span.state in STATE_NAMES else "other")
    extend(end, unknown)
    return intervals


def within(intervals: Sequence[Interval], windows: Iterable[tuple[float, float]]) -> list[Interval]:
    """The parts of `intervals`, which are in order, that lie in these windows."""
    parts = []
    for start, end in windows:
        first = bisect_right(intervals, start, key=lambda each: each.end)
        last = bisect_left(intervals, end, key=lambda each: each.start)
        if inside := list(intervals[first:last]):
            inside[0] = inside[0]._replace(start=max(start, inside[0].start))
            inside[-1] = inside[-1]._replace(end=min(end, inside[-1].end))
        parts += inside
    return parts


def seconds_by_state(intervals: Iterable[Interval]) -> dict[str, float]:
    totals = dict.fromkeys(("quiet", "active", *TROUBLES), 0.0)
    for interval in intervals:
        totals[interval.state] += interval.seconds
    return totals


def paint(intervals: Iterable[Interval], activity: Activity, start: float, end: float) -> list[Interval]:
    """The same, in whole columns. Short trouble or activity takes its column, so that it stays visible."""
    column_seconds = (end - start) / COLUMNS
    active_seconds = activity.seconds_between(np.linspace(start, end, COLUMNS + 1))
    columns = [Counter(active=round(1000 * each)) for each in active_seconds.tolist()]
    for interval in intervals:
        left, right = (interval.start - start) / column_seconds, (interval.end - start) / column_seconds
        for column in range(int(left), min(int(right) + 1, COLUMNS)):
            columns[column][interval.state] += round(
                1000 * column_seconds * (min(right, column + 1) - max(left, column))
            )
    painted, left = [], 0
    for state, run in groupby(map(_state_to_show, columns)):
        right = left + len(list(run))
        painted += [Interval(left, right, state)] if state else []
        left = right
    return painted


def _state_to_show(milliseconds: Counter[str]) -> str | None:
    # Half, because a notable interval may be split between two columns.
    notable = [state for state in TROUBLES if milliseconds[state] >= 1000 * NOTABLE_SECONDS / 2]
    active = ["active"] if milliseconds["active"] else []
    recorded = [state for state in notable if state not in _UNRECORDED]
    longest = [state for state, amount in milliseconds.most_common(1) if amount]
    return next(iter(recorded + active + notable + longest), None)


def verdict(seconds: dict[str, float]) -> tuple[str, str]:
    """A headline and its explanation, for a time without keyframes."""
    watched_seconds = seconds["quiet"] + seconds["active"]
    if seconds["active"]:
        return "Some movement, but no keyframe", "It gave no picture, or none that is in this folder."
    if watched_seconds and sum(seconds[state] for state in TROUBLES if state != "absent") < NOTABLE_SECONDS:
        return ("Nothing happened in its video", "") if seconds["absent"] else ("Nothing happened", "")
    if watched_seconds:
        return "Nothing seen, but there are gaps", ""
    # Every start and every stop of a daemon leaves a moment of "down", so only the longest state may speak.
    longest = max(reversed(TROUBLES), key=seconds.__getitem__)
    if (
        longest == "unknown"
        and (heard_seconds := sum(seconds.values()) - seconds["unknown"]) >= NOTABLE_SECONDS
    ):
        return (
            "No word for most of the time",
            f"It reported for {duration(heard_seconds)}, and saw nothing then.",
        )
    return _REASONS[longest]

"""Divides a camera's files into shares that can be watched side by side, and joins their reports again.

A break is a free cut, since the scene starts afresh there anyway. Where files follow on, the earlier share
reads on into the later one's files, until that has learned the scene and nobody is in view. What the later
one reported up to there, with its opening view, is dropped.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from math import ceil, inf
from typing import NamedTuple

from edge_summarizer.apps.watching import Picked, Place, Report
from edge_summarizer.messages.message import SubjectMessage
from edge_summarizer.video.playback import LEAST_STEP_SECONDS, LONGEST_PAUSE
from edge_summarizer.video.recordings import Recording

# A pipeline knows the scene, and whoever is in it, after this long.
LEAD_IN_SECONDS = 60.0
# Longer than any pick waits for its decision.
CALM_SECONDS = 10.0
# Of a share's length: so much longer it waits for a calm moment.
PATIENCE = 0.2
# These are seconds of video. Less is not worth a process, and more is too much to lose to an interruption.
SHORTEST_SHARE, LONGEST_SHARE = 20.0, 1800.0


class Share(NamedTuple):
    """`recordings` begin with the run's `first_file`. From `next_file` on, they are the next share's."""

    recordings: Sequence[Recording]
    first_file: int
    next_file: int
    longest_overrun: float


def divide(recordings: Sequence[Recording], workers: int) -> list[Share]:
    """With as few cuts within a scene as keep all workers busy."""
    offsets = list(accumulate((each.file.seconds for each in recordings), initial=0.0))
    ends = list(accumulate((each.end for each in recordings), max))
    breaks = {
        file for file in range(1, len(recordings)) if recordings[file].start - ends[file - 1] > LONGEST_PAUSE
    }
    count = workers * max(1, ceil(offsets[-1] / LONGEST_SHARE / workers))
    length = max(offsets[-1] / count, 2 * LEAD_IN_SECONDS)
    overrun = LEAD_IN_SECONDS + PATIENCE * length
    cuts = [0]
    for first, last in pairwise([0, *sorted(breaks), len(recordings)]):
        if min(offsets[first] - offsets[cuts[-1]], offsets[-1] - offsets[first]) >= SHORTEST_SHARE:
            cuts.append(first)
        for file in range(first + 1, last):
            # The cut that is nearest to the wanted length.
            is_due = (offsets[file] + offsets[file + 1]) / 2 - offsets[cuts[-1]] > length
            if is_due and min(offsets[file] - offsets[cuts[-1]], offsets[last] - offsets[file]) > overrun:
                cuts.append(file)
    shares = []
    for first, following in pairwise([*cuts, len(recordings)]):
        last = following
        while last < len(recordings) and last not in breaks and offsets[last] - offsets[following] <= overrun:
            last += 1
        shares.append(Share(recordings[first:last], first, following, overrun))
    return shares


def until_handover(reports: Iterable[Report], share: Share) -> Iterator[Report]:
    """Stops where the next share can take over. The caller then ends the scene."""
    entered, stirred = inf, -inf
    for report in reports:
        yield report
        if report.news or not report.is_empty:
            stirred = report.time
        if report.place.file >= share.next_file:
            entered = min(entered, report.time)
            is_calm = report.time - entered >= LEAD_IN_SECONDS and report.time - stirred >= CALM_SECONDS
            if is_calm or report.time - entered >= share.longest_overrun:
                return


def joined(shares: Iterable[Iterable[Report]]) -> Generator[Report, None, None]:
    """The shares' reports as if they were one watch's: each sample once, and on one clock."""
    last: Report | None = None
    for reports in shares:
        before, offset, is_same_scene = last, None, False
        for report in reports:
            if report.place <= (before.place if before else Place(-1, 0)):
                is_same_scene = not report.is_end
                continue
            if offset is None:
                offset = _next_time(before, report) - report.time
            news = [each for each in report.news if not (before and is_same_scene and _is_told(each, before))]
            is_same_scene = is_same_scene and not report.is_end
            last = _shifted(report._replace(news=news), offset)
            yield last


def _next_time(before: Report | None, report: Report) -> float:
    if before is None:
        return report.time
    return before.time + max((report.captured - before.captured).total_seconds(), LEAST_STEP_SECONDS)


def _is_told(item: Picked | SubjectMessage, handover: Report) -> bool:
    """Where no calm moment came, both shares know the subjects of the last seconds."""
    if isinstance(item, SubjectMessage):
        return item.arrived <= handover.captured and any(
            isinstance(each, SubjectMessage) and abs(each.arrived - item.arrived).total_seconds() < 1
            for each in handover.news
        )
    times = (each.keyframe.header.time for each in handover.news if isinstance(each, Picked))
    return item.keyframe.header.time in times


def _shifted(report: Report, seconds: float) -> Report:
    return report._replace(
        time=report.time + seconds,
        scores=[each._replace(time=each.time + seconds) for each in report.scores],
        news=[
            each._replace(time=each.time + seconds) if isinstance(each, Picked) else each
            for each in report.news
        ],
    )

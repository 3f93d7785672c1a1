"""Divides a camera's files into batches that can be watched side by side, and joins their reports again.

A cut at a gap in the video costs nothing, since the scene starts afresh there.
Where files follow on, the earlier batch reads into the later one's files, until the later one has learned the
background and nobody is in view. What the later one reported up to there is dropped, with its opening view.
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
# This is longer than any pick waits for its decision.
CALM_SECONDS = 10.0
# A batch reads on for up to this share of its length, to find a calm moment.
OVERRUN_SHARE = 0.2
# These are seconds of video. Less is not worth a process, and more is too much to lose to an interruption.
SHORTEST_BATCH_SECONDS, LONGEST_BATCH_SECONDS = 20.0, 1800.0


class Batch(NamedTuple):
    """`recordings` begin with the run's `first_file`. From `next_file` on, they are the next batch's."""

    recordings: Sequence[Recording]
    first_file: int
    next_file: int
    longest_overrun_seconds: float

    @property
    def seconds(self) -> float:
        """The length of its own files, without those of the next batch."""
        return sum(each.file.seconds for each in self.recordings[: self.next_file - self.first_file])


def divide(recordings: Sequence[Recording], workers: int) -> list[Batch]:
    """Makes only as many cuts within a scene as are needed to keep all workers busy."""
    offsets = list(accumulate((each.file.seconds for each in recordings), initial=0.0))
    ends = list(accumulate((each.end for each in recordings), max))
    breaks = {
        file for file in range(1, len(recordings)) if recordings[file].start - ends[file - 1] > LONGEST_PAUSE
    }
    count = workers * max(1, ceil(offsets[-1] / LONGEST_BATCH_SECONDS / workers))
    length = max(offsets[-1] / count, 2 * LEAD_IN_SECONDS)
    overrun = LEAD_IN_SECONDS + OVERRUN_SHARE * length
    cuts = [0]
    for first, last in pairwise([0, *sorted(breaks), len(recordings)]):
        if min(offsets[first] - offsets[cuts[-1]], offsets[-1] - offsets[first]) >= SHORTEST_BATCH_SECONDS:
            cuts.append(first)
        for file in range(first + 1, last):
            # Cut where the batch comes nearest to the wanted length.
            is_due = (offsets[file] + offsets[file + 1]) / 2 - offsets[cuts[-1]] > length
            if is_due and min(offsets[file] - offsets[cuts[-1]], offsets[last] - offsets[file]) > overrun:
                cuts.append(file)
    batches = []
    for first, following in pairwise([*cuts, len(recordings)]):
        last = following
        while last < len(recordings) and last not in breaks and offsets[last] - offsets[following] <= overrun:
            last += 1
        batches.append(Batch(recordings[first:last], first, following, overrun))
    return batches


def until_handover(reports: Iterable[Report], batch: Batch) -> Iterator[Report]:
    """Stops where the next batch can take over. The caller then ends the scene."""
    entered, last_active = inf, -inf
    for report in reports:
        yield report
        if report.news or not report.is_empty:
            last_active = report.time
        if report.place.file >= batch.next_file:
            entered = min(entered, report.time)
            is_calm = report.time - entered >= LEAD_IN_SECONDS and report.time - last_active >= CALM_SECONDS
            if is_calm or report.time - entered >= batch.longest_overrun_seconds:
                return


def joined(batches: Iterable[Iterable[Report]]) -> Generator[Report, None, None]:
    """The batches' reports as if they were one watch's: each sample once, and on one clock."""
    last: Report | None = None
    for reports in batches:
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
    """Whether the earlier batch has reported it. That happens where someone was in view at the cut."""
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
        ratings=[each._replace(time=each.time + seconds) for each in report.ratings],
        news=[
            each._replace(time=each.time + seconds) if isinstance(each, Picked) else each
            for each in report.news
        ],
    )

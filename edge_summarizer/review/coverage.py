"""How much of some time a camera watched, and which of its pictures from then are not here."""

import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edge_summarizer.review import timeline
from edge_summarizer.review.cameras import CameraRecord, local_time
from edge_summarizer.review.timeline import NOTABLE_SECONDS, Interval
from edge_summarizer.review.words import counted, duration
from edge_summarizer.store.period import Period

# Withheld pictures that are closer together than this are listed as one group.
GROUP_GAP_SECONDS = 900

Window = tuple[float, float]


class Loss(NamedTuple):
    """A time from which some pictures were withheld or erased."""

    start: float
    end: float
    pictures: int


class Coverage:
    """`intervals` cover the whole period. `asked` and `seconds` cover only its windows, such as the nights.

    In the intervals, all watching is "quiet". A busy week has thousands of spans of activity, so those are
    read only when they are needed.
    """

    def __init__(self, camera: CameraRecord, whole: Window, windows: Sequence[Window], noun: str) -> None:
        self.camera, (self.start, self.end), self._windows, self._noun = camera, whole, windows, noun
        period = Period(camera.name, *whole)
        with camera.catalog() as catalog:
            spans = [Interval(*row) for row in catalog.timeline.states(period)]
            self.missing, self.withheld_here = catalog.missing(period), catalog.count_withheld(period)
            self.withheld = _grouped(catalog.timeline.withheld(period))
            self.erased = [Loss(*row) for row in catalog.timeline.erasures(period)]
            self.nearest_days = [local_time(each).date() for each in catalog.nearest_times(period)]
            pruned_until = self.start if camera.is_from_file else catalog.timeline.pruned_until(camera.name)
            is_copy = "subscribe" in catalog.origins(camera.name).values()
        # A subscriber only knows of them. They lie on the camera's host.
        self.withheld_elsewhere = sum(loss.pictures for loss in self.withheld) if is_copy else 0
        self.recorded = [edge for span in spans for edge in span[:2]]
        # The rest of today is not unknown; it has not happened. Nor is the minute that is not yet written.
        now = camera.last_word if camera.present_state and camera.last_word else time.time()
        until = min(self.end, max([now, *self.recorded]))
        unknown = "absent" if camera.is_from_file else "unknown"
        self.intervals = timeline.fill(spans, self.start, until, unknown, pruned_until)
        self.asked = timeline.within(self.intervals, windows)
        self.watched_seconds = sum(each.seconds for each in self.asked if each.state == "quiet")
        self.asked_seconds = sum(each.seconds for each in self.asked)

    @cached_property
    def activity(self) -> timeline.Activity:
        with self.camera.catalog() as catalog:
            return timeline.Activity(
                catalog.timeline.activity(Period(self.camera.name, self.start, self.end))
            )

    @cached_property
    def seconds(self) -> dict[str, float]:
        """How long each state lasted."""
        active_seconds = min(
            self.watched_seconds, self.activity.seconds_between(np.array(self._windows)).sum()
        )
        return timeline.seconds_by_state(self.asked) | {
            "quiet": self.watched_seconds - active_seconds,
            "active": active_seconds,
        }

    @property
    def has_gaps(self) -> bool:
        """Nobody expects video files to cover a whole day."""
        is_short = not self.watched_seconds or self.asked_seconds - self.watched_seconds >= NOTABLE_SECONDS
        return is_short and self.asked_seconds > 0 and not self.camera.is_from_file

    @property
    def watched_in_words(self) -> str:
        if self.camera.is_from_file:
            return (
                f"Its video covers {duration(self.watched_seconds)} of this time"
                if self.watched_seconds
                else ""
            )
        if not self.has_gaps:
            return "Watched the whole time" if self.asked_seconds else ""
        if not self.watched_seconds:
            return f"Watched for none of {duration(self.asked_seconds)}"
        watched, asked = duration(self.watched_seconds), duration(self.asked_seconds)
        if watched == asked:
            return f"Watched for all but {duration(self.asked_seconds - self.watched_seconds)} of {asked}"
        return f"Watched for {watched} of {asked}"

    @property
    def losses_in_words(self) -> list[str]:
        amounts = {
            "withheld by the budget": self.withheld_here + self.withheld_elsewhere,
            "never arrived": self.missing,
            "erased": sum(loss.pictures for loss in self.erased),
        }
        return [f"{counted(count, 'picture')} {what}" for what, count in amounts.items() if count]

    @property
    def verdict(self) -> tuple[str, str]:
        """Why there are no keyframes: a headline and its explanation."""
        if self.erased:
            return "The pictures were erased", "Somebody removed them with the command forget."
        if self.withheld_elsewhere:
            return "No keyframe was sent", ""
        if self.missing:
            return "Keyframes are missing", f"Some from around this {self._noun} did not reach this folder."
        if not self.asked:
            return f"This {self._noun if self.start > time.time() else 'time'} has not begun", ""
        return timeline.verdict(self.seconds)

    @property
    def troubles(self) -> list[Interval]:
        troubles = (each for each in self.asked if each.state in timeline.TROUBLES)
        return [each for each in troubles if each.seconds >= NOTABLE_SECONDS and each.state != "absent"]


def _grouped(spans: Iterable[tuple[float, float, int]]) -> list[Loss]:
    losses: list[Loss] = []
    for start, end, count in spans:
        if losses and start - losses[-1].end < GROUP_GAP_SECONDS:
            last = losses.pop()
            start, end, count = last.start, max(end, last.end), count + last.pictures
        losses.append(Loss(start, end, count))
    return losses

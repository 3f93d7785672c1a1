"""Finds the full-size picture of a watched sample."""

import time
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from math import inf
from typing import NamedTuple

import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box
from edge_summarizer.video.frame import Frame, believable_aspect
from edge_summarizer.video.gops import Replayer
from edge_summarizer.video.picture_stream.fit import SAME_VIEW, Fit, find_fit, likeness, slices
from edge_summarizer.video.picture_stream.moments import (
    LONGEST_OFFSET_SECONDS,
    MOST_FOREIGN_SHARE,
    Moments,
    Thumbnail,
    foreign_share,
    is_same,
    mismatches,
    moment_shown,
)
from edge_summarizer.video.picture_stream.tape import SILENCE_SECONDS, Entry, Tape

SAMPLE_SECONDS = 1 / SAMPLES_PER_SECOND
NEAR_REACH_SECONDS = SAMPLE_SECONDS / 2
# For drift and a link's jitter since the offset was last seen.
WIDE_REACH_SECONDS = 0.7
GRACE_SECONDS = 0.4
# After this, a keyframe goes out small.
LONGEST_SEARCH_SECONDS = 3.5
# A slow host may go on decoding for this much longer.
LONGEST_OVERRUN_SECONDS = 2.0
# Going through every possible offset in vain decodes some seven seconds of video.
SWEEP_EVERY_SECONDS = 10.0
LEAST_SHOWN_SHARE = 0.7
# A fit this good is not looked for again.
GOOD_FIT = 0.85
# Without detail, only their brightness tells two views apart.
MOST_FOREIGN_OF_PLAIN_VIEW = 0.5


class Miss(Enum):
    """Why there is no picture, as the end of a sentence about the picture stream."""

    DOWN = "was down or late"
    FAR_FROM_I_FRAME = "had no I-frame close before. Set its I-frame interval to 2 s"
    DAMAGED = "was damaged"
    SMALLER = "is the smaller one. Swap camera.url and camera.picture_url"
    OTHER_VIEW = "shows another view than camera.url, and is not used. Check camera.picture_url"
    TOO_PLAIN = "has not yet shown enough detail to be compared"
    OTHER_MOMENT = f"did not show the same moment within {LONGEST_OFFSET_SECONDS:.0f} s"
    OUT_OF_VIEW = "has a narrower view, which left the subject out"


class Candidate(NamedTuple):
    """A decoded picture of the picture stream."""

    frame: Frame
    thumbnail: Thumbnail


class Finder:
    """Learns the fit and the offset between two streams from their pictures. For one thread."""

    def __init__(self, tape: Tape, moments: Moments) -> None:
        self._tape, self._moments = tape, moments
        self.replayer = Replayer()
        self.fit: Fit | None = None
        self.offset_seconds: float | None = None
        """How much later the picture stream arrives. None until something has moved."""
        self._tones = np.arange(256, dtype=np.uint8)
        self._swept_moment = -inf
        self._fitted_streams: tuple[int, ...] = ()

    def find(self, sample: Frame, box: Box, is_quick: bool = False) -> Frame | Miss:
        """The picture that shows in `box` what `sample` does. A quick search tries only the likeliest."""
        deadline = time.monotonic() + LONGEST_SEARCH_SECONDS
        if is_quick:
            return self._look(sample, box, 0, deadline)
        expected = self._expected(sample)

        def has_learned() -> bool:
            return abs(self._expected(sample) - expected) > NEAR_REACH_SECONDS

        found = self._look(sample, box, NEAR_REACH_SECONDS, deadline)
        if found is Miss.OTHER_MOMENT and not has_learned():
            found = self._look(sample, box, WIDE_REACH_SECONDS, deadline)
        if isinstance(found, Frame) or found in (Miss.SMALLER, Miss.TOO_PLAIN, Miss.OUT_OF_VIEW):
            return found
        if not has_learned():
            self._sweep(sample, deadline)
        return self._look(sample, box, NEAR_REACH_SECONDS, deadline) if has_learned() else found

    def find_view(self, sample: Frame) -> Frame | Miss:
        """For a sample from before the tape began: any picture near it that shows the very same."""
        return self._look(sample, Box(0, 0, 1, 1), LONGEST_OFFSET_SECONDS, time.monotonic())

    def packets_for(self, sample: Frame) -> int:
        """About how many a quick search would decode."""
        before = self._tape.between(last=self._expected(sample))
        return self.replayer.packets_to(before[-1].place) if before else 0

    def survey(self, sample: Frame, entries: Sequence[Entry]) -> Miss | None:
        """Learns from these pictures, whatever they show. Any recent `sample` will do."""
        misses: list[Miss | None] = []
        for entry in entries:
            candidate = self._decode(entry, sample)
            if thumbnails := self._moments.around(entry.moment):
                misses.append(self._study(candidate, thumbnails) if candidate else Miss.DAMAGED)
        return None if None in misses else misses[-1] if misses else Miss.DOWN

    def _expected(self, sample: Frame) -> float:
        return sample.captured_monotonic + (self.offset_seconds or 0)

    def _look(self, sample: Frame, box: Box, reach: float, deadline: float) -> Frame | Miss:
        """Tries the pictures within `reach` seconds of where the offset puts the sample."""
        expected, thumbnails = self._expected(sample), self._moments.around(sample.captured_monotonic)
        moments = [each.moment for each in thumbnails]
        if sample.captured_monotonic not in moments:
            return Miss.DOWN
        index = moments.index(sample.captured_monotonic)
        entries = self._entries_near(expected, reach, deadline)
        if not entries:
            return self._why_none_at(expected)
        best, least_cost, until = None, inf, deadline + LONGEST_OVERRUN_SECONDS
        for candidate in filter(None, (self._decode(entry, sample, until) for entry in entries)):
            if not self.fit and (miss := self._judge_view(candidate, thumbnails[index])):
                return miss
            costs = mismatches(self._as_watched(candidate), thumbnails, self._surroundings(box))
            # Where nothing moves, the nearest wins.
            cost = costs[index] + abs(candidate.thumbnail.moment - expected)
            if cost < least_cost:
                best, least_cost, its_costs = candidate, cost, costs
        if not best:
            return Miss.FAR_FROM_I_FRAME if time.monotonic() > until else Miss.DAMAGED
        if miss := self._judge_view(best, thumbnails[index]):
            return miss
        assert self.fit
        if box.area < 1 and self.fit.shown_share(box) < LEAST_SHOWN_SHARE:
            return Miss.OUT_OF_VIEW
        shown = self._learn_offset(best)
        is_elsewhen = shown is not None and abs(shown - sample.captured_monotonic) > SAMPLE_SECONDS
        if is_elsewhen or not is_same(its_costs, thumbnails, index, self._surroundings(box)):
            return Miss.OTHER_MOMENT
        if foreign_share(self._as_watched(best), thumbnails, self._surroundings(box, 0)) > MOST_FOREIGN_SHARE:
            return Miss.OTHER_MOMENT
        return replace(best.frame, hidden=self.fit.hidden(sample.hidden))

    def _why_none_at(self, moment: float) -> Miss:
        if self._tape.was_flowing_at(moment):
            return Miss.FAR_FROM_I_FRAME
        sides = (moment - SILENCE_SECONDS, moment), (moment, moment + SILENCE_SECONDS)
        is_only_slow = all(self._tape.between(*side) for side in sides)
        return Miss.OTHER_MOMENT if is_only_slow else Miss.DOWN

    def _surroundings(self, box: Box, share: float = 0.25) -> Box:
        """The box with a margin, as far as both streams show it."""
        shared = (self.fit or Fit()).shared
        margin = np.array([-box.width, -box.height, box.width, box.height]) * share
        return Box(*np.clip(box + margin, shared[:2] * 2, shared[2:] * 2).tolist())

    def _entries_near(self, moment: float, reach: float, deadline: float) -> list[Entry]:
        """Those within reach, or else the nearest."""
        self._tape.wait_for(moment + reach, min(moment + reach + GRACE_SECONDS, deadline))
        near = self._tape.between(moment - max(reach, SAMPLE_SECONDS), moment + max(reach, SAMPLE_SECONDS))
        nearest = sorted(near, key=lambda each: abs(each.moment - moment))[:1]
        return [each for each in near if abs(each.moment - moment) <= reach] or nearest

    def _sweep(self, sample: Frame, deadline: float) -> None:
        """Tries the pictures around the sample, until one gives the offset away."""
        moment = sample.captured_monotonic
        if moment - self._swept_moment < SWEEP_EVERY_SECONDS:
            return
        studied = -inf
        first, last = moment - LONGEST_OFFSET_SECONDS, moment + LONGEST_OFFSET_SECONDS
        self._tape.wait_for(last, min(last, deadline - GRACE_SECONDS))
        if entries := self._tape.between(first, last):
            self._swept_moment = moment
        # I-frames are by far the cheapest to try.
        for entry in [each for each in entries if not each.place.number] + entries:
            if time.monotonic() > deadline:
                return
            if abs(entry.moment - studied) >= 0.9 * SAMPLE_SECONDS and (
                found := self._decode(entry, sample, deadline)
            ):
                studied = entry.moment
                if not self.fit and self._study(found, self._moments.around(entry.moment)):
                    # Every other picture would cost the same search for a fit, in vain.
                    if entry.place.number:
                        return
                elif self._learn_offset(found) is not None:
                    self._swept_moment = -inf
                    return

    def _study(self, candidate: Candidate, thumbnails: Sequence[Thumbnail]) -> Miss | None:
        if not thumbnails:
            return Miss.DOWN
        costs = mismatches(self._as_watched(candidate), thumbnails, (self.fit or Fit()).shared)
        watched = thumbnails[int(costs.argmin())]
        miss = self._judge_view(candidate, watched, learns_tones=True)
        if not miss:
            self._learn_offset(candidate)
        return miss

    def _decode(self, entry: Entry, sample: Frame, until: float = inf) -> Candidate | None:
        if (picture := self.replayer.picture(entry.place, lambda: time.monotonic() > until)) is None:
            return None
        streams = self._tape.connections, picture.width, picture.height, self._moments.pixels
        if streams != self._fitted_streams:
            self._fitted_streams, self._swept_moment, self.fit = streams, -inf, None
        aspect = believable_aspect(self.replayer.pixel_aspect)
        frame = replace(sample, picture=picture, pixel_aspect=aspect, hidden=(), place=None, closer=None)
        return Candidate(frame, Thumbnail(entry.moment, Thumbnail.of(frame).grey))

    def _judge_view(
        self, candidate: Candidate, watched: Thumbnail, learns_tones: bool = False
    ) -> Miss | None:
        """Every picture is judged, since a recorder can put another camera on a channel at any time."""
        frame, grey = candidate.frame, candidate.thumbnail.grey
        if frame.width * frame.height < self._moments.pixels:
            return Miss.SMALLER
        score = likeness(watched.grey, grey, self.fit) if self.fit else 0
        if self.fit and score is None:
            foreign = foreign_share(self._as_watched(candidate), [watched], self.fit.shared)
            return Miss.OTHER_VIEW if foreign > MOST_FOREIGN_OF_PLAIN_VIEW else None
        score = score or 0
        if score < GOOD_FIT:
            fit, its_score = find_fit(watched.grey, grey, self._moments.aspect * frame.height / frame.width)
            if its_score is None and not self.fit:
                return Miss.TOO_PLAIN
            if max(score, its_score or 0) < SAME_VIEW:
                return Miss.OTHER_VIEW
            if (its_score or 0) > score:
                self.fit, learns_tones = fit, True
        if self.fit and learns_tones:
            self._tones = _tones(self.fit.warp(grey), watched.grey, self.fit.shared)
        return None

    def _as_watched(self, candidate: Candidate) -> Pixels:
        return np.asarray(cv2.LUT((self.fit or Fit()).warp(candidate.thumbnail.grey), self._tones), np.uint8)

    def _learn_offset(self, candidate: Candidate) -> float | None:
        """Returns the watched stream's moment that it shows, if that can be told."""
        assert self.fit
        moment = candidate.thumbnail.moment
        shown = moment_shown(self._as_watched(candidate), self._moments.around(moment), self.fit.shared)
        if shown is not None:
            self.offset_seconds = moment - shown
        return shown


def _tones(grey: Pixels, watched: Pixels, within: Box) -> Pixels:
    """From one stream's grey levels to the other's. Cameras often mislabel a stream's range."""
    theirs, ours = (
        np.percentile(each[slices(within)][::3, ::3], range(10, 91, 10)) for each in (grey, watched)
    )
    gain = np.clip((ours.std() + 1) / (theirs.std() + 1), 0.7, 1.4)
    return np.asarray(np.rint((np.arange(256) - theirs.mean()) * gain + ours.mean()).clip(0, 255), np.uint8)

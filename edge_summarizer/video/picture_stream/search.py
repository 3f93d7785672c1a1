<<<<<<< Updated upstream
"""Finds the full-size picture of a watched sample."""
=======
"""Finds the full-size picture of a watched sample. docs/design/picture-stream.md explains how."""
>>>>>>> Stashed changes

import time
from collections.abc import Sequence
from dataclasses import replace
<<<<<<< Updated upstream
from math import inf

import numpy as np

from edge_summarizer.samples import SAMPLES_PER_SECOND, WHOLE, Box
from edge_summarizer.video.frame import Frame, believable_aspect
from edge_summarizer.video.gops import Replayer
from edge_summarizer.video.picture_stream.alignment import Alignment, Candidate
from edge_summarizer.video.picture_stream.miss import Miss
from edge_summarizer.video.picture_stream.moments import (
    LONGEST_OFFSET_SECONDS,
    MOST_FOREIGN_SHARE,
    Moments,
    Thumbnail,
=======
from enum import Enum
from math import inf
from typing import NamedTuple

import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box
from edge_summarizer.video.frame import Frame, believable_aspect
from edge_summarizer.video.packets import SILENCE_SECONDS, PacketRef, PacketRing
from edge_summarizer.video.picture_stream.fit import SAME_VIEW, Fit, find_fit, likeness, tone_curve
from edge_summarizer.video.picture_stream.thumbnails import (
    LONGEST_OFFSET_SECONDS,
    Thumbnail,
    Thumbnails,
>>>>>>> Stashed changes
    foreign_share,
    is_same,
    mismatches,
    moment_shown,
)
<<<<<<< Updated upstream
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


class Finder:
    """Learns the fit and the offset between two streams from their pictures. For one thread."""

    def __init__(self, tape: Tape, moments: Moments) -> None:
        self._tape, self._moments = tape, moments
        self.replayer = Replayer()
        self.view = Alignment(moments)
        self.offset_seconds: float | None = None
        """How much later the picture stream arrives. None until something has moved."""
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
        is_undecided = isinstance(found, Frame) or found is Miss.OTHER_MOMENT
        if is_undecided and self.offset_seconds is None and box.area < 1 and self._may_sweep(sample):
            return self._look_everywhere(sample, box, deadline) or found
        if found is Miss.OTHER_MOMENT and not has_learned():
            found = self._look(sample, box, WIDE_REACH_SECONDS, deadline)
        if isinstance(found, Frame) or found in (Miss.SMALLER, Miss.TOO_PLAIN, Miss.OUT_OF_VIEW):
            return found
        if not has_learned() and self._may_sweep(sample):
            self._sweep(sample, deadline)
        return self._look(sample, box, NEAR_REACH_SECONDS, deadline) if has_learned() else found

    def find_view(self, sample: Frame) -> Frame | Miss:
        """For a sample from before the tape began: any picture near it that shows the very same."""
        return self._look(sample, WHOLE, LONGEST_OFFSET_SECONDS, time.monotonic())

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
            if not self.view.fit and (miss := self.view.judge(candidate, thumbnails[index])):
                return miss
            costs = mismatches(self.view.as_watched(candidate), thumbnails, self._surroundings(box))
            # Where nothing moves, the nearest wins.
            cost = costs[index] + abs(candidate.thumbnail.moment - expected)
            if cost < least_cost:
                best, least_cost, its_costs = candidate, cost, costs
        if not best:
            return Miss.FAR_FROM_I_FRAME if time.monotonic() > until else Miss.DAMAGED
        if miss := self.view.judge(best, thumbnails[index]):
            return miss
        assert self.view.fit
        if box.area < 1 and self.view.fit.shown_share(box) < LEAST_SHOWN_SHARE:
            return Miss.OUT_OF_VIEW
        shown = self._learn_offset(best)
        is_elsewhen = shown is not None and abs(shown - sample.captured_monotonic) > SAMPLE_SECONDS
        if is_elsewhen or not is_same(its_costs, thumbnails, index, self._surroundings(box)):
            return Miss.OTHER_MOMENT
        if (
            foreign_share(self.view.as_watched(best), thumbnails, self._surroundings(box, 0))
            > MOST_FOREIGN_SHARE
        ):
            return Miss.OTHER_MOMENT
        return replace(best.frame, hidden=self.view.fit.hidden(sample.hidden))

    def _look_everywhere(self, sample: Frame, box: Box, deadline: float) -> Frame | None:
        """A small, faint or slow subject gives no offset away, but still fits one picture best."""
        found = self._look(sample, box, LONGEST_OFFSET_SECONDS, deadline)
        if isinstance(found, Frame):
            return found
        self._swept_moment = sample.captured_monotonic
        return None

    def _may_sweep(self, sample: Frame) -> bool:
        return sample.captured_monotonic - self._swept_moment >= SWEEP_EVERY_SECONDS

    def _why_none_at(self, moment: float) -> Miss:
        if self._tape.was_flowing_at(moment):
            return Miss.FAR_FROM_I_FRAME
        sides = (moment - SILENCE_SECONDS, moment), (moment, moment + SILENCE_SECONDS)
        is_only_slow = all(self._tape.between(*side) for side in sides)
        return Miss.OTHER_MOMENT if is_only_slow else Miss.DOWN

    def _surroundings(self, box: Box, share: float = 0.25) -> Box:
        """The box with a margin, as far as both streams show it."""
        shared = self.view.shared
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
                if not self.view.fit and self._study(found, self._moments.around(entry.moment)):
                    # Every other picture would cost the same search for a fit, in vain.
                    if entry.place.number:
                        return
                elif self._learn_offset(found) is not None:
                    self._swept_moment = -inf
                    return

    def _study(self, candidate: Candidate, thumbnails: Sequence[Thumbnail]) -> Miss | None:
        if not thumbnails:
            return Miss.DOWN
        costs = mismatches(self.view.as_watched(candidate), thumbnails, self.view.shared)
        watched = thumbnails[int(costs.argmin())]
        miss = self.view.judge(candidate, watched, learns_tones=True)
        if not miss:
            self._learn_offset(candidate)
        return miss

    def _decode(self, entry: Entry, sample: Frame, until: float = inf) -> Candidate | None:
        if (picture := self.replayer.picture(entry.place, lambda: time.monotonic() > until)) is None:
            return None
        streams = self._tape.connections, picture.width, picture.height, self._moments.pixels
        if streams != self._fitted_streams:
            self._fitted_streams, self._swept_moment, self.view.fit = streams, -inf, None
        aspect = believable_aspect(self.replayer.pixel_aspect)
        frame = replace(sample, picture=picture, pixel_aspect=aspect, hidden=(), place=None, closer=None)
        return Candidate(frame, Thumbnail(entry.moment, Thumbnail.of(frame).grey))

    def _learn_offset(self, candidate: Candidate) -> float | None:
        """Returns the watched stream's moment that it shows, if that can be told."""
        assert self.view.fit
        moment = candidate.thumbnail.moment
        shown = moment_shown(
            self.view.as_watched(candidate), self._moments.around(moment), self.view.fit.shared
        )
        if shown is not None:
            self.offset_seconds = moment - shown
        return shown
=======
from edge_summarizer.video.replay import GopDecoder

SAMPLE_SECONDS = 1 / SAMPLES_PER_SECOND
# How far from the expected moment a search looks: first for the picture itself, then for drift and jitter.
NEAR_SECONDS, WIDE_SECONDS = SAMPLE_SECONDS / 2, 0.7
# Trying every possible offset decodes some seven seconds of video, so it is not repeated sooner.
FULL_SEARCH_EVERY_SECONDS = 10.0
# How late a packet may be, how long a keyframe waits for packets, and how long for a slow host's decoding.
GRACE_SECONDS, LONGEST_WAIT_SECONDS, LONGEST_SEARCH_SECONDS = 0.4, 3.5, 5.5
# Decoding as many takes a second at 1080p, which a keyframe can still afford.
MOST_PACKETS_TO_DECODE = 150
LEAST_SHOWN_SHARE = 0.7
# A fit this good is not looked for again.
GOOD_FIT = 0.85
# A caption that only one stream has covers less of a subject than this.
MOST_FOREIGN_OF_SUBJECT = 0.1
# Without detail, only their brightness tells two views apart.
MOST_FOREIGN_OF_PLAIN_VIEW = 0.5


class Fallback(Enum):
    """Why a keyframe comes from the watched stream, as the end of a sentence about the picture stream."""

    DOWN = "was down or late"
    FAR_FROM_I_FRAME = "had no I-frame close before. Set its I-frame interval to 2 s"
    DAMAGED = "was damaged"
    SMALLER = "is the smaller one. Swap camera.url and camera.picture_url"
    OTHER_VIEW = "shows another view than camera.url, and is not used. Check camera.picture_url"
    TOO_PLAIN = "has not yet shown enough detail to be compared"
    OTHER_MOMENT = f"did not show the same moment within {LONGEST_OFFSET_SECONDS:.0f} s"
    OUT_OF_VIEW = "has a narrower view, which left the subject out"


class _LargePicture(NamedTuple):
    frame: Frame
    thumbnail: Thumbnail


class PictureSearch:
    """Learns the fit and the offset between two streams from their pictures. It is for one thread."""

    def __init__(self, ring: PacketRing, thumbnails: Thumbnails) -> None:
        self.decoder = GopDecoder()
        self.fit: Fit | None = None
        self.offset_seconds: float | None = None
        """How much later the picture stream arrives. None until something has moved."""
        self._ring, self._thumbnails = ring, thumbnails
        self._tones = np.arange(256, dtype=np.uint8)
        self._full_search_failed_at = -inf
        self._fitted_streams: tuple[int, ...] = ()

    def find(self, sample: Frame, box: Box) -> Frame | Fallback:
        """The picture that shows in `box` what `sample` does. The search widens until it has one."""
        started, moment = time.monotonic(), sample.captured_monotonic
        found = self.look(sample, box, NEAR_SECONDS, started)
        # A small, faint or slow subject gives no offset away, but still fits one picture best.
        is_guess = self.offset_seconds is None and box.area < 1
        if found is Fallback.OTHER_MOMENT and not is_guess:
            found = self.look(sample, box, WIDE_SECONDS, started)
        is_final = found in (Fallback.SMALLER, Fallback.TOO_PLAIN, Fallback.OUT_OF_VIEW) or (
            isinstance(found, Frame) and not is_guess
        )
        if is_final or moment - self._full_search_failed_at < FULL_SEARCH_EVERY_SECONDS:
            return found
        if isinstance(best := self.look(sample, box, LONGEST_OFFSET_SECONDS, started), Frame):
            return best
        if best is not Fallback.DOWN:
            self._full_search_failed_at = moment
        return found

    def look(self, sample: Frame, box: Box, reach: float, started: float) -> Frame | Fallback:
        """Takes the best of the pictures within `reach` seconds of the sample's, and checks that one."""
        moment = sample.captured_monotonic
        expected, thumbnails = moment + (self.offset_seconds or 0), self._thumbnails.around(moment)
        index = next((place for place, each in enumerate(thumbnails) if each.moment == moment), None)
        middle = expected if reach < LONGEST_OFFSET_SECONDS else moment
        if index is None:
            return Fallback.DOWN
        if not (packets := self._packets_near(middle, reach, started + LONGEST_WAIT_SECONDS)):
            return self._why_none_at(middle)
        best, least_cost, deadline = None, inf, started + LONGEST_SEARCH_SECONDS
        for picture in filter(None, (self._decode(each, sample, deadline) for each in packets)):
            if not self.fit and (cause := self._check_view(picture, thumbnails[index])):
                return cause
            costs = mismatches(self._as_watched(picture), thumbnails, self._surroundings(box))
            # Where nothing moves, the nearest wins.
            if (cost := costs[index] + abs(picture.thumbnail.moment - expected)) < least_cost:
                best, least_cost, its_costs = picture, cost, costs
        if not best:
            return Fallback.FAR_FROM_I_FRAME if time.monotonic() > deadline else Fallback.DAMAGED
        if cause := self._check_view(best, thumbnails[index]):
            return cause
        assert self.fit
        if box.area < 1 and self.fit.shown_share(box) < LEAST_SHOWN_SHARE:
            return Fallback.OUT_OF_VIEW
        shown, grey = self._learn_offset(best), self._as_watched(best)
        if (
            (shown is not None and abs(shown - moment) > SAMPLE_SECONDS)
            or not is_same(its_costs, thumbnails, index, self._surroundings(box))
            or foreign_share(grey, thumbnails, self._surroundings(box, 0)) > MOST_FOREIGN_OF_SUBJECT
        ):
            return Fallback.OTHER_MOMENT
        return replace(best.frame, hidden=self.fit.hidden(sample.hidden))

    def packets_for(self, sample: Frame) -> int:
        """About how many it would decode to reach the sample's likeliest picture."""
        before = self._ring.between(last=sample.captured_monotonic + (self.offset_seconds or 0))
        return self.decoder.packets_to(before[-1]) if before else 0

    def survey(self, sample: Frame, packets: Sequence[PacketRef]) -> Fallback | None:
        """Learns from these pictures, whatever they show. Any recent `sample` will do."""
        causes: list[Fallback | None] = []
        for packet in packets:
            picture = self._decode(packet, sample)
            if thumbnails := self._thumbnails.around(packet.due):
                causes.append(self._study(picture, thumbnails) if picture else Fallback.DAMAGED)
        return None if None in causes else causes[-1] if causes else Fallback.DOWN

    def _study(self, picture: _LargePicture, thumbnails: Sequence[Thumbnail]) -> Fallback | None:
        costs = mismatches(self._as_watched(picture), thumbnails, (self.fit or Fit()).shared)
        if cause := self._check_view(picture, thumbnails[int(costs.argmin())], learns_tones=True):
            return cause
        self._learn_offset(picture)
        return None

    def _check_view(
        self, picture: _LargePicture, watched: Thumbnail, learns_tones: bool = False
    ) -> Fallback | None:
        """Every picture is checked, since a recorder can put another camera on a channel at any time."""
        frame, grey = picture.frame, picture.thumbnail.grey
        if frame.width * frame.height < self._thumbnails.pixels:
            return Fallback.SMALLER
        score = likeness(watched.grey, grey, self.fit) if self.fit else 0
        if self.fit and score is None:
            foreign = foreign_share(self._as_watched(picture), [watched], self.fit.shared)
            return Fallback.OTHER_VIEW if foreign > MOST_FOREIGN_OF_PLAIN_VIEW else None
        if (score := score or 0) < GOOD_FIT:
            shape_ratio = self._thumbnails.aspect * frame.height / frame.width
            fit, its_score = find_fit(watched.grey, grey, shape_ratio)
            if its_score is None and not self.fit:
                return Fallback.TOO_PLAIN
            if max(score, its_score or 0) < SAME_VIEW:
                return Fallback.OTHER_VIEW
            if (its_score or 0) > score:
                self.fit, learns_tones = fit, True
        if self.fit and learns_tones:
            self._tones = tone_curve(self.fit.warp(grey), watched.grey, self.fit.shared)
        return None

    def _learn_offset(self, picture: _LargePicture) -> float | None:
        """Returns the watched stream's moment that it shows, if that can be told."""
        assert self.fit
        due = picture.thumbnail.moment
        shown = moment_shown(self._as_watched(picture), self._thumbnails.around(due), self.fit.shared)
        if shown is not None:
            self.offset_seconds = due - shown
        return shown

    def _as_watched(self, picture: _LargePicture) -> Pixels:
        return np.asarray(cv2.LUT((self.fit or Fit()).warp(picture.thumbnail.grey), self._tones), np.uint8)

    def _surroundings(self, box: Box, share: float = 0.25) -> Box:
        """The box with a margin, as far as both streams show it."""
        shared = (self.fit or Fit()).shared
        margin = np.array([-box.width, -box.height, box.width, box.height]) * share
        return Box(*np.clip(box + margin, shared[:2] * 2, shared[2:] * 2).tolist())

    def _packets_near(self, moment: float, reach: float, until: float) -> list[PacketRef]:
        """Those within reach, or else the nearest."""
        self._ring.wait_for(moment + reach, min(moment + reach + GRACE_SECONDS, until))
        near = self._ring.between(moment - max(reach, SAMPLE_SECONDS), moment + max(reach, SAMPLE_SECONDS))
        near = [each for each in near if each.number < MOST_PACKETS_TO_DECODE]
        nearest = sorted(near, key=lambda each: abs(each.due - moment))[:1]
        return [each for each in near if abs(each.due - moment) <= reach] or nearest

    def _why_none_at(self, moment: float) -> Fallback:
        if self._ring.had_packet_near(moment, SAMPLE_SECONDS):
            return Fallback.FAR_FROM_I_FRAME
        sides = (moment - SILENCE_SECONDS, moment), (moment, moment + SILENCE_SECONDS)
        is_only_slow = all(self._ring.between(*side) for side in sides)
        return Fallback.OTHER_MOMENT if is_only_slow else Fallback.DOWN

    def _decode(self, packet: PacketRef, sample: Frame, deadline: float = inf) -> _LargePicture | None:
        if (picture := self.decoder.picture(packet, lambda: time.monotonic() > deadline)) is None:
            return None
        streams = self._ring.connections, picture.width, picture.height, self._thumbnails.pixels
        if streams != self._fitted_streams:
            self._fitted_streams, self._full_search_failed_at, self.fit = streams, -inf, None
        aspect = believable_aspect(self.decoder.pixel_aspect)
        frame = replace(sample, picture=picture, pixel_aspect=aspect, hidden=(), packet=None, closer=None)
        return _LargePicture(frame, Thumbnail(packet.due, Thumbnail.of(frame).grey))
>>>>>>> Stashed changes

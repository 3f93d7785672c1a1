"""Finds the full-size picture of a watched sample. docs/design/picture-stream.md explains how."""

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
from edge_summarizer.video.packets import SILENCE_SECONDS, PacketRef, PacketRing
from edge_summarizer.video.picture_stream.fit import SAME_VIEW, Fit, find_fit, likeness, tone_curve
from edge_summarizer.video.picture_stream.thumbnails import (
    LONGEST_OFFSET_SECONDS,
    Thumbnail,
    Thumbnails,
    foreign_share,
    is_same,
    mismatches,
    moment_shown,
)
from edge_summarizer.video.replay import GopDecoder

SAMPLE_SECONDS = 1 / SAMPLES_PER_SECOND
# How far from the expected moment a search looks: first for the picture itself, then for drift and jitter.
NEAR_SECONDS, WIDE_SECONDS = SAMPLE_SECONDS / 2, 0.7
# Trying every possible offset decodes some seven seconds of video, so it is not repeated sooner.
FULL_SEARCH_EVERY_SECONDS = 10.0
# How late a packet may be, how long a keyframe waits for packets, and how long for a slow host's decoding.
GRACE_SECONDS, LONGEST_WAIT_SECONDS, LONGEST_SEARCH_SECONDS = 0.4, 3.5, 5.5
# Decoding this many takes a second at 1080p, which a keyframe can still afford.
MOST_PACKETS_TO_DECODE = 150
SURVEYED_I_FRAMES = 3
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
        if self.offset_seconds is None and box.area < 1:
            # An I-frame is cheap to decode, and tells the offset if the subject is moving in it.
            around = self._ring.between(moment - LONGEST_OFFSET_SECONDS, moment + LONGEST_OFFSET_SECONDS)
            self.survey_i_frames(sample, around)
        old_offset = self.offset_seconds or 0
        found = self.look(sample, box, NEAR_SECONDS, started)
        # A picture of the wrong moment has still told the offset, and so where the right one lies.
        if found is Fallback.OTHER_MOMENT and abs((self.offset_seconds or 0) - old_offset) > NEAR_SECONDS:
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

    def survey_i_frames(
        self, sample: Frame, packets: Sequence[PacketRef], most: int = SURVEYED_I_FRAMES
    ) -> Fallback | None:
        """Surveys the latest I-frames among `packets`."""
        return self.survey(sample, [each for each in packets if not each.number][-most:])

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
        frame = replace(
            sample, picture=picture, pixel_aspect=aspect, hidden=(), packet=None, sharper_crop=None
        )
        return _LargePicture(frame, Thumbnail(packet.due, Thumbnail.of(frame).grey))

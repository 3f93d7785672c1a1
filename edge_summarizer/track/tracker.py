"""Carries tracks from sample to sample."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from edge_summarizer.motion.motion import Motion
from edge_summarizer.samples import TRAVELLER_SCORE, Box, Detection
from edge_summarizer.track.evidence import weighed
from edge_summarizer.track.flow import flow
from edge_summarizer.track.matching import match
from edge_summarizer.track.tracks import ENOUGH_EVIDENCE, Track, is_crowded, size_of

# The scores of a detection that chooses its track first, and of one that may start a track.
SURE_SCORE, STARTING_SCORE = 0.8, 0.5
LARGEST_COST, LARGEST_DOUBTFUL_COST = 1.25, 0.9
# Within this many of a moving subject's sizes, what has no name is its shadow, its reflection or its light.
ESCORT_SIZES, UNNAMED_ESCORT_SIZES = 1.5, 0.3
# But not if it is this many times as fast, like a cyclist who passes a walker.
ESCORT_PACES = 3
# These limits say when a track ends.
MOST_MISSES, LONGEST_MISS_SECONDS = 3, 1.5
LEAST_VISIBLE_SHARE = 0.3
LONGEST_REST_SECONDS = 600.0


class Tracker:
    """For each sample, call `predict` and then `update`.

    What is detected but never stirs, such as a parked car, has a track too. That keeps its detections from
    being given to a subject that passes it.
    """

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._just_ended: list[Track] = []
        self._numbers = count(1)
        self._before: Motion | None = None

    def interrupt(self, keep_resting: bool) -> None:
        self._tracks = [each for each in self._tracks if keep_resting and not each.is_moving]

    def predict(self, motion: Motion) -> list[Track]:
        """The tracks, moved to where they should be now."""
        before, self._before = self._before, motion
        if before:
            self._tracks = [
                each.moved(move, motion) for each, move in flow(before, motion, self._tracks).items()
            ]
        return self._tracks

    def update(
        self, motion: Motion, roi: Box | None, named: Sequence[Detection], unnamed: Sequence[Detection]
    ) -> list[Track]:
        """`named` are the detector's findings in `roi`, which is None if it did not run."""
        shown = [each for each in self._tracks if roi and each.box.share_in(roi) > 0.9]
        tracks = [each for each in self._tracks if each not in shown] + self._take_named(shown, named, motion)
        tracks = self._take_unnamed(tracks, unnamed, motion)
        self._tracks = [each for each in tracks if not has_ended(each, motion)]
        recent = [each for each in self._just_ended if motion.time - each.time < LONGEST_MISS_SECONDS]
        self._just_ended = recent + [each for each in tracks if each not in self._tracks]
        return self._tracks

    def _take_named(self, tracks: list[Track], named: Sequence[Detection], motion: Motion) -> list[Track]:
        # As in ByteTrack, the sure detections choose first.
        sure = [each for each in named if each.score >= SURE_SCORE]
        pairs = match(tracks, sure, motion, LARGEST_COST)
        doubtful = [each for each in named if each not in sure]
        pairs |= match(
            [each for each in tracks if each not in pairs], doubtful, motion, LARGEST_DOUBTFUL_COST
        )
        unmatched = [each for each in tracks if each not in pairs]
        for detection in named:
            if detection not in pairs.values() and may_start(detection, motion):
                pairs[self._start(detection.box, motion)] = detection
        updated = [each if is_at_rest(each, motion) else each.missed(motion) for each in unmatched]
        hidden = [each.box for each in unmatched if each.is_subject]
        moving = {each: found.box for each, found in pairs.items() if each.is_subject and each.is_moving}
        for track, detection in pairs.items():
            others = [box for each, box in moving.items() if each is not track]
            matched = track.matched(detection, motion, is_crowded(detection.box, others + hidden))
            is_scenery = track.votes.detections > 0 and not track.evidence and track.is_unchanged(motion)
            updated.append(weighed(matched, detection, motion, others, is_scenery))
        return updated

    def _take_unnamed(self, tracks: list[Track], unnamed: Sequence[Detection], motion: Motion) -> list[Track]:
        """Continues missed subjects with motion regions, and makes a subject of each region that travels."""
        detected = [each for each in tracks if each.is_subject and each.is_seen and each.votes.detections]
        free = [each for each in unnamed if not any(overlaps(each.box, track.box) for track in detected)]
        moving = [each for each in (*tracks, *self._just_ended) if each.is_subject and each.is_moving]
        travellers = [
            each
            for each in free
            if each.score >= TRAVELLER_SCORE
            and not any(is_escort(each.box, other, motion) for other in moving)
        ]
        needy = [each for each in tracks if each.evidence and each not in detected]
        pairs = match(needy, free, motion, LARGEST_DOUBTFUL_COST)
        pairs = {each: found for each, found in pairs.items() if each.is_subject or found in travellers}
        sure = [each for each in needy if each.is_seen and each.match.score >= SURE_SCORE]
        for detection in travellers:
            if detection not in pairs.values():
                # A traveller with a sure detection inside it is that track, whatever else its blob holds.
                named = (each for each in sure if each not in pairs and overlaps(detection.box, each.box))
                pairs[next(named, None) or self._start(detection.box, motion)] = detection
        return [each for each in tracks if each not in pairs] + [
            carried(*pair, motion) for pair in pairs.items()
        ]

    def _start(self, box: Box, motion: Motion) -> Track:
        return Track.start(next(self._numbers), box, velocity_under(box, motion), motion)


def velocity_under(box: Box, motion: Motion) -> complex:
    """That of the region in which the box lies, if there is one."""
    rect = motion.rect(box)
    return next((each.velocity for each in motion.regions if rect.share_in(each.blob.rect) > 0.5), 0j)


def may_start(detection: Detection, motion: Motion) -> bool:
    least_score = STARTING_SCORE if motion.foreground(detection.box).share else SURE_SCORE
    return detection.score >= least_score


def carried(track: Track, region: Detection, motion: Motion) -> Track:
    is_coming_in = track.votes.is_vehicle and track.cuts.any()
    if track.votes.has_name and not is_coming_in:
        # A region takes in shadows too, so a named box keeps its size and moves only as far as it must.
        move = np.median([*np.split(np.subtract(region.box, track.box), 2), (0, 0)], axis=0)
        region = region._replace(box=Box(*np.add(track.box, np.tile(move, 2)).clip(0, 1).tolist()))
    if not (track.is_matched and track.votes.detections):
        track = track.matched(region, motion)
    figure_share = (track.figure_share + (region.kind == "person")) / 2
    return replace(track, figure_share=figure_share, evidence=max(track.evidence, ENOUGH_EVIDENCE))


def is_at_rest(track: Track, motion: Motion) -> bool:
    """Such a subject is still there, whatever the detector says now."""
    was_detected = track.is_subject and track.is_seen and track.match.score >= STARTING_SCORE
    return was_detected and not track.is_moving and track.is_unchanged(motion)


def overlaps(region: Box, subject: Box) -> bool:
    return max(region.share_in(subject), subject.share_in(region)) > 0.3


def is_escort(region: Box, subject: Track, motion: Motion) -> bool:
    sizes = ESCORT_SIZES if subject.votes.has_name else UNNAMED_ESCORT_SIZES
    is_near = motion.rect(region).gap(motion.rect(subject.box)) < sizes * subject.size
    pace = max(abs(subject.velocity), subject.size)
    return is_near and abs(velocity_under(region, motion)) < ESCORT_PACES * pace


def has_ended(track: Track, motion: Motion) -> bool:
    is_outside = size_of(motion.edges(track.box)) ** 2 <= LEAST_VISIBLE_SHARE * track.size**2
    is_overdue = motion.time - track.match.time > max(LONGEST_MISS_SECONDS, 1.4 * motion.sample_seconds)
    is_lost = is_overdue and (track.misses >= MOST_MISSES or not track.votes.detections)
    has_left = track.misses > 1 and track.is_leaving
    return is_outside or is_lost or has_left or motion.time - track.stirred_time > LONGEST_REST_SECONDS

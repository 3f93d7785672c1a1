"""When the detector runs. It costs as much as many samples of motion, so each call needs a reason."""

from collections.abc import Sequence
from math import inf

import numpy as np

from edge_summarizer.motion.motion import Motion
from edge_summarizer.motion.regions import Region
from edge_summarizer.samples import WHOLE, Box
from edge_summarizer.track.tracks import Track

CALLS_PER_SECOND = 2.5
MOST_SAVED_CALLS = 5.0
# The pauses between calls.
SHORTEST_SECONDS, USUAL_SECONDS, DOUBTFUL_SECONDS = 0.19, 0.39, 0.59
LONE_SECONDS, RESTING_SECONDS = 0.99, 2.0
LEAST_LAG_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 5.0
# How long a new track gets calls of its own to prove itself a subject.
PROOF_SECONDS = 2.0
# One detection of 0.8 gives this much. Fainter tracks wait for the calls that others need.
PROMISING_EVIDENCE = 0.25
# How many of its own sizes a subject may move between two calls: alone, and where it could be mixed up.
LONE_SIZES, DOUBTFUL_SIZES = 1.5, 1.0
# A region that stays in place earns a call only if it is this much larger than the last false alarms.
FALSE_ALARM_GROWTH = 1.3
FALSE_ALARM_HALF_LIFE_SECONDS = 10.0
LEAST_LONE_PIXELS = 60
ROI_MARGIN, ROI_GRID = 0.5, 8


class Schedule:
    def __init__(self) -> None:
        self._call_time = self._rested_time = -inf
        self._saved_calls, self.calls_per_second = 0.0, CALLS_PER_SECOND
        self._false_alarm_pixels = 0.0

    def roi_for(self, motion: Motion, tracks: Sequence[Track]) -> Box | None:
        """The part of this sample to run the detector on, or None. After running it, call `note_call`."""
        if self._call_time == -inf:
            self._call_time = motion.time
        waited = motion.time - self._call_time
        if self._credit(motion) < 0.99 or not (tracks or motion.regions or motion.is_upset):
            return None
        # Between frames this far apart nothing is seen to travel, and a call for each costs little.
        least_pixels = (
            0 if motion.sample_seconds >= RESTING_SECONDS else FALSE_ALARM_GROWTH * self._false_alarm(motion)
        )
        needs = [(pause_for(track, tracks, motion), track.box) for track in tracks]
        needs += [
            (USUAL_SECONDS, motion.box(region.blob.rect))
            for region, pixels in unexplained_pixels(motion, tracks).items()
            if region.travels or pixels > least_pixels
        ]
        needs += [(USUAL_SECONDS, WHOLE)] * motion.is_upset
        needs = [(pause, box) for pause, box in needs if pause < inf]
        if not any(pause <= waited for pause, _ in needs):
            return None
        return roi_around([box for _, box in needs])

    def must_wait(self, time: float, lag_seconds: float) -> bool:
        """Whether to skip the detector. A lagging host catches up, then skips it for as long as it lagged."""
        if lag_seconds >= LEAST_LAG_SECONDS:
            self._rested_time = max(self._rested_time, time + 2 * lag_seconds)
        return time < min(self._rested_time, self._call_time + LONGEST_WAIT_SECONDS)

    def note_call(self, motion: Motion, tracks: Sequence[Track]) -> None:
        """`tracks` are those that the call left. Motion that they do not explain was a false alarm."""
        self._saved_calls = self._credit(motion) - 1
        self._false_alarm_pixels = max(
            [self._false_alarm(motion), *unexplained_pixels(motion, tracks).values()]
        )
        self._call_time = motion.time

    def _credit(self, motion: Motion) -> float:
        """How many calls may be made now."""
        earned = self.calls_per_second * (motion.time - self._call_time)
        return min(MOST_SAVED_CALLS, self._saved_calls + earned)

    def _false_alarm(self, motion: Motion) -> float:
        """The pixels of the largest recent motion in which the detector found nobody."""
        half_lives = (motion.time - self._call_time) / FALSE_ALARM_HALF_LIFE_SECONDS
        return float(self._false_alarm_pixels * 0.5**half_lives)


def roi_around(boxes: Sequence[Box]) -> Box:
    """A quarter of the picture, if that holds them with room to spare. It costs less, and shows more."""
    edges = np.array([box.grown(ROI_MARGIN) for box in boxes]).clip(0, 1)
    low, high = edges[:, :2].min(axis=0), edges[:, 2:].max(axis=0)
    # On a grid, so that the detector sees a subject at rest in the same surroundings each time.
    corner = (np.round(((low + high) / 2 - 0.25) * ROI_GRID) / ROI_GRID).clip(0, 0.5)
    fits = (corner <= low).all() and (high <= corner + 0.5).all()
    return Box(*corner.tolist(), *(corner + 0.5).tolist()) if fits else WHOLE


def pause_for(track: Track, tracks: Sequence[Track], motion: Motion) -> float:
    """How many seconds this track can go between two calls of the detector."""
    is_young = track.time - track.start_time < max(PROOF_SECONDS, 3 * motion.sample_seconds)
    if not track.is_subject:
        is_promising = is_young and track.evidence >= PROMISING_EVIDENCE and not track.misses
        return SHORTEST_SECONDS if is_promising else inf
    if track.is_moving or track.misses:
        speed = max(abs(track.velocity), 1e-6) / track.size
        has_company = any(
            each is not track and each.is_subject and each.box.shared_area(track.box.grown(1))
            for each in tracks
        )
        if is_young and not track.votes.has_name:
            return SHORTEST_SECONDS
        # Optical flow alone carries a lone subject well, once the detector has seen enough of it.
        is_doubtful = has_company or track.misses or track.cuts.any() or is_young
        sizes, longest = (DOUBTFUL_SIZES, DOUBTFUL_SECONDS) if is_doubtful else (LONE_SIZES, LONE_SECONDS)
        return min(max(sizes / speed, SHORTEST_SECONDS), longest)
    rect = motion.rect(track.box)
    is_stirred = any(each.blob.is_stirring and each.blob.rect.gap(rect) < 0 for each in motion.regions)
    looks_different = not track.is_unchanged(motion)
    # A vehicle does not fidget, and is out of view soon after it sets off.
    if is_stirred and looks_different and track.votes.is_vehicle:
        return USUAL_SECONDS
    return RESTING_SECONDS if is_stirred or looks_different else inf


def unexplained_pixels(motion: Motion, tracks: Sequence[Track]) -> dict[Region, float]:
    """For each region that lies mostly outside the subjects' boxes, how much of it does.

    Pixels count less the more they look like swaying leaves or light, so that a tree cannot outweigh a car.
    """
    if not motion.regions:
        return {}
    free = np.ones(motion.picture.shape[:2], bool)
    for track in tracks:
        if (track.is_subject or (track.is_matched and track.evidence)) and not track.misses:
            free[motion.rect(track.box.grown(0.2)).slices] = False
    found = {}
    for region in motion.regions:
        blob = region.blob
        pixels = int(np.count_nonzero(free[blob.rect.slices] & blob.mask))
        # A speck that was seen once is noise.
        if pixels > blob.area / 2 and (len(region.path) > 1 or pixels >= LEAST_LONE_PIXELS):
            found[region] = pixels * blob.foreign**2 * (1 - max(blob.likeness, 0))
    return found

"""Whether a track is a subject. What was there all along and has not moved is none, however sure its name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge_summarizer.motion.motion import NEW_SHARE, Motion
from edge_summarizer.samples import NAMED_KINDS, Box, Detection
from edge_summarizer.track.tracks import ENOUGH_EVIDENCE, Track, Votes, centre_of

# With this power, a subject takes two detections of 0.95, three of 0.9 or five of 0.8.
EVIDENCE_POWER = 6
FAR_SIZES = 0.7


def weighed(
    track: Track, detection: Detection, motion: Motion, others: Sequence[Box], is_scenery: bool
) -> Track:
    """The track with the vote and the evidence of its new detection.

    `others` are the moving subjects. `is_scenery` says that it was no subject before, and looks as it did.
    """
    foreground, is_vehicle = motion.foreground(track.box, others), detection.kind == "vehicle"
    # Light and passers-by change a parked car all the time, so stirring proves nothing of a vehicle.
    stirs = foreground.stirs and not is_vehicle
    track = replace(
        track,
        votes=track.votes.plus(Votes(detection.score * np.equal(NAMED_KINDS, detection.kind), 1)),
        stirred_time=motion.time if stirs else track.stirred_time,
        # What fills the view is most likely someone who has stepped up to the camera.
        figure_share=1.0 if detection.kind == "other" else track.figure_share,
    )
    if track.is_subject:
        return track
    # A passing car drags a parked one's box along a little. A faint car really gets somewhere.
    is_far = abs(centre_of(track.edges) - centre_of(track.origin)) > FAR_SIZES * track.size
    is_believed = foreground.stirs or is_far or not is_vehicle
    has_travelled = track.has_travelled and foreground.share >= NEW_SHARE and is_believed
    if is_scenery or not (stirs or foreground.is_new or has_travelled):
        return replace(track, evidence=0.0)
    evidence = track.evidence + detection.score**EVIDENCE_POWER * (2 if motion.is_slow else 1)
    # A parked car that someone has stood in front of is new to the background, but it does not travel.
    if is_vehicle and not track.has_travelled and not (motion.is_slow and track.votes.detections <= 2):
        evidence = min(evidence, ENOUGH_EVIDENCE / 2)
    time = motion.time
    start_time = track.start_time if track.evidence else time
    return replace(track, evidence=evidence, start_time=start_time, moved_time=time, stirred_time=time)

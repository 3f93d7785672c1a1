"""When a track counts as a subject, and when it becomes part of the scenery."""

from statistics import median

from edge_summarizer.gate.cues import (
    DISTINCT_STRENGTH,
    glitters,
    has_shape,
    is_bold_patch,
    is_far,
    is_patch,
    keeps_its_size,
    looks_solid,
    spreads,
)
from edge_summarizer.gate.track import Track

JOURNEY_PIXELS = 50.0
JOURNEY_SAMPLES = 6
LEAST_EVIDENCE = 10.0
LARGE_SHARE = 0.02
SLOW_CAMERA_SECONDS = 0.45
CALM_LEVELS = 20
STAY_SAMPLES = 10
# Once a subject is scenery, others can be seen in front of it.
STILL_REST_SECONDS = 10.0
FIDGETING_REST_SECONDS = 60.0


def is_subject(track: Track, picture_area: int, sample_seconds: float) -> bool:
    return (
        has_travelled(track) or has_burst_in(track, picture_area, sample_seconds) or has_come_to_stay(track)
    )


def has_travelled(track: Track) -> bool:
    """Some recent stretch of its path is long, straight and no accident."""
    net, length, evidence, blobs = 0j, 0.0, 0.0, []
    for leg in reversed(track.path):
        net, length, evidence = net + leg.move, length + abs(leg.move), evidence + leg.evidence
        blobs.append(leg.blob)
        is_plausible = len(blobs) >= 2 and evidence >= LEAST_EVIDENCE and abs(net) >= 0.8 * length
        if is_plausible and is_far(net, blobs) and keeps_its_size(blobs) and not spreads(blobs):
            # A long way with a clear shape excuses a subject that is faint, or thin enough to glitter.
            is_journey = abs(net) > JOURNEY_PIXELS and len(blobs) >= JOURNEY_SAMPLES and has_shape(blobs)
            if is_journey or (looks_solid(blobs) and not glitters(blobs)):
                return True
    return False


def has_burst_in(track: Track, picture_area: int, sample_seconds: float) -> bool:
    """Large, distinct and still moving in its second sample, where a light that went on is not."""
    blob = track.blob
    # On a slow camera a car may have no second sample.
    is_confirmed = bool(track.path) or sample_seconds > SLOW_CAMERA_SECONDS
    is_large_and_moving = blob.area > LARGE_SHARE * picture_area and blob.motion > 0.3
    stands_out = blob.foreign > (0.35 if blob.strength > DISTINCT_STRENGTH else 0.6)
    is_distinct = stands_out and blob.strength > 1.4 and blob.outline > 0.9 and blob.likeness < 0.35
    return is_confirmed and is_large_and_moving and is_distinct and not glitters([blob])


def has_come_to_stay(track: Track) -> bool:
    """It appeared in a calm spot, stays and stirs now and then, like someone stepping out of a door."""
    blobs = [leg.blob for leg in track.path]
    return (
        len(blobs) >= STAY_SAMPLES
        and sum(blob.is_stirring for blob in blobs) >= 3
        and median(blob.motion for blob in blobs) < 0.3
        and median(blob.area for blob in blobs) >= 40
        and median(blob.allowance for blob in blobs) < CALM_LEVELS
        and median(blob.outline for blob in blobs) > 1.3
        and median(min(blob.foreign, blob.crispness) for blob in blobs) > 0.5
        and looks_solid(blobs)
    )


def is_protected(track: Track) -> bool:
    """Whether to keep it out of the background. A bold newcomer gets one sample's grace."""
    return track.is_subject or (not track.path and is_bold_patch(track.blob))


def is_at_rest(track: Track) -> bool:
    now = track.seen_time
    return now - track.stirred_time > STILL_REST_SECONDS or now - track.arrived_time > FIDGETING_REST_SECONDS


def is_vacated(track: Track) -> bool:
    """It is the spot that something left: the outline is in the background, not in the picture."""
    return is_still(track) and track.blob.outline < 0.7


def is_new_light(track: Track) -> bool:
    least_likeness = 0.5 if is_still(track) and not track.is_subject else 0.85
    return is_patch(track.blob) and track.blob.likeness > least_likeness


def is_still(track: Track) -> bool:
    return track.seen_time - track.stirred_time > 0.3


def is_scenery(track: Track) -> bool:
    return is_at_rest(track) or is_vacated(track) or is_new_light(track)

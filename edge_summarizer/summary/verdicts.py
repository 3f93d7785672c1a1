"""When a track counts as a subject, and when it becomes part of the scenery."""

from collections.abc import Sequence
from itertools import pairwise
from math import log
from statistics import median

from edge_summarizer.summary.blobs import Blob
from edge_summarizer.summary.track import Track

LEAST_TRAVEL_PIXELS = 7.0
JOURNEY_PIXELS = 50.0
JOURNEY_SAMPLES = 6
LEAST_DETAIL = 2.5
LEAST_EVIDENCE = 10.0
DISTINCT_STRENGTH = 2.0
PATCH_PIXELS = 400
LARGE_SHARE = 0.02
SLOW_CAMERA_SECONDS = 0.45
CALM_LEVELS = 20
RESTLESS_LEVELS = 30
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


def is_far(move: complex, blobs: Sequence[Blob]) -> bool:
    """Most of its own length. What is faint, or among restless leaves, must go farther than they sway."""
    is_sideways = abs(move.real) > abs(move.imag)
    extent = max(blob.rect.width if is_sideways else blob.rect.height for blob in blobs)
    is_doubtful = (
        median(blob.strength < DISTINCT_STRENGTH or blob.allowance > RESTLESS_LEVELS for blob in blobs) > 0
    )
    return abs(move) >= max(LEAST_TRAVEL_PIXELS * (2 if is_doubtful else 1), 0.7 * min(extent, 40))


def keeps_its_size(blobs: Sequence[Blob]) -> bool:
    return median(abs(log(later.area / earlier.area)) for later, earlier in pairwise(blobs)) < 0.35


def spreads(blobs: Sequence[Blob]) -> bool:
    """A large patch whose border moves while its inside stands still is light."""
    return median(blob.area > PATCH_PIXELS and blob.motion < 0.1 for blob in blobs) > 0


def glitters(blobs: Sequence[Blob]) -> bool:
    """On water and in leaves, even a sizeable patch is all edge. So is a bicycle, but it is bolder."""
    area, crispness = median(blob.area for blob in blobs), median(blob.crispness for blob in blobs)
    is_all_edge = area > 60 and crispness > (0.9 if area > PATCH_PIXELS else 1)
    return is_all_edge and median(blob.strength for blob in blobs) < 1.5 * DISTINCT_STRENGTH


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


def looks_solid(blobs: Sequence[Blob]) -> bool:
    """In this order: not noise, new light, something gone, swaying leaves, or a cloud's soft shadow."""
    return (
        sum(min(blob.strength - 1, 1.5) * min(blob.area / 40, 1) ** 0.5 for blob in blobs) >= 2.5
        and median(blob.likeness for blob in blobs) < 0.45
        and median(blob.outline for blob in blobs) > 1.1
        and median(blob.foreign for blob in blobs) > 0.2
        and median(
            blob.detail > LEAST_DETAIL or (is_bold(blob) and blob.area > PATCH_PIXELS) for blob in blobs
        )
        > 0.5
    )


def has_shape(blobs: Sequence[Blob]) -> bool:
    """Clear detail or, in something large and dim, a clear outline."""
    is_outlined = (
        median(blob.area > PATCH_PIXELS and blob.outline > 2 and blob.detail > 0.4 for blob in blobs) > 0.5
    )
    is_detailed = median(blob.detail > 2 * LEAST_DETAIL and blob.outline > 1.15 for blob in blobs) > 0.5
    return median(blob.motion for blob in blobs) > 0.3 and (is_detailed or is_outlined)


def is_bold(blob: Blob) -> bool:
    return blob.strength > DISTINCT_STRENGTH and blob.motion > 0.3


def is_protected(track: Track) -> bool:
    """Whether to keep it out of the background. A bold newcomer gets one sample's grace."""
    return track.is_subject or (not track.path and is_bold(track.blob) and track.blob.area > PATCH_PIXELS)


def is_at_rest(track: Track) -> bool:
    now = track.seen_time
    return now - track.stirred_time > STILL_REST_SECONDS or now - track.arrived_time > FIDGETING_REST_SECONDS


def is_vacated(track: Track) -> bool:
    """It is the spot that something left: the outline is in the background, not in the picture."""
    return is_still(track) and track.blob.outline < 0.7


def is_new_light(track: Track) -> bool:
    least_likeness = 0.5 if is_still(track) and not track.is_subject else 0.85
    return track.blob.area > PATCH_PIXELS and track.blob.likeness > least_likeness


def is_still(track: Track) -> bool:
    return track.seen_time - track.stirred_time > 0.3


def is_scenery(track: Track) -> bool:
    return is_at_rest(track) or is_vacated(track) or is_new_light(track)

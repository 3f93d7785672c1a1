"""The hand-set rules about tracks. Everything else about what a track is, the head decides."""

from collections.abc import Sequence
from math import inf
from statistics import median

from edge_summarizer.gate.blobs import VACATED_OUTLINE
from edge_summarizer.gate.tracking import Track

# Worth judging
LEAST_LONE_PIXELS = 60
# Travel
LEAST_TRAVEL_PIXELS = 14.0
LEAST_STRAIGHTNESS = 0.8
LEAST_EVIDENCE = 10.0
# Staying. The median of each cue lies between these.
STAY_SAMPLES, STAY_STIRRINGS = 10, 3
# A drop with its trail is upright too, but it creeps down.
STAY_FALL_PIXELS = 4
STAY_COMPANY = 2
STAY_CUES = {
    "area": (40, inf),
    "aspect": (1.5, inf),
    "motion": (-inf, 0.3),
    "threshold": (0, 20),
    "outline": (1.3, inf),
    "foreign": (0.5, inf),
    "crispness": (0.5, inf),
    "likeness": (-inf, 0.45),
    "detail": (2.5, inf),
}
# Scenery. Once a subject is part of it, others can be seen in front of it.
STILL_SECONDS = 0.3
STILL_REST_SECONDS = 10.0
PARKED_SECONDS = 1.5
FIDGETING_REST_SECONDS = 60.0
PATCH_PIXELS = 400
LIGHT_LIKENESS, SUBJECT_LIGHT_LIKENESS = 0.5, 0.85
BOLD_STRENGTH = 2.0


def is_worth_judging(track: Track) -> bool:
    """A speck that was seen once is noise."""
    return len(track.path) > 1 or track.blob.area >= LEAST_LONE_PIXELS


def has_travelled(track: Track) -> bool:
    """Some recent stretch of its path is straight, no accident, and as long as the thing is across."""
    net, length, evidence, across = 0j, 0.0, 0.0, 0
    for samples, point in enumerate(reversed(track.path), 1):
        net, length, evidence = net + point.move, length + abs(point.move), evidence + point.evidence
        rect = point.blob.rect
        across = max(across, rect.width if abs(net.real) > abs(net.imag) else rect.height)
        is_far = abs(net) >= max(LEAST_TRAVEL_PIXELS, min(across, 3 * LEAST_TRAVEL_PIXELS))
        if samples > 1 and is_far and evidence >= LEAST_EVIDENCE and abs(net) >= LEAST_STRAIGHTNESS * length:
            return True
    return False


def has_come_to_stay(track: Track, tracks: Sequence[Track]) -> bool:
    """It stands upright in a calm spot, and stirs now and then: a figure in a doorway."""
    # Drops on the glass stay too, but they come in numbers.
    if sum(len(each.path) >= STAY_SAMPLES / 2 for each in tracks) > STAY_COMPANY:
        return False
    blobs = [point.blob for point in track.path]
    is_falling = sum(point.move.imag for point in track.path) > STAY_FALL_PIXELS
    if is_falling or len(blobs) < STAY_SAMPLES or sum(blob.is_stirring for blob in blobs) < STAY_STIRRINGS:
        return False
    return all(
        low < median(getattr(blob, cue) for blob in blobs) < high for cue, (low, high) in STAY_CUES.items()
    )


def is_kept_out_of_background(track: Track) -> bool:
    """A subject is. So is a large, bold newcomer, for the one sample that the judge may need."""
    blob = track.blob
    is_bold = blob.area > PATCH_PIXELS and blob.strength > BOLD_STRENGTH and blob.motion > 0.3
    return track.is_subject or (len(track.path) == 1 and is_bold)


def is_at_rest(track: Track) -> bool:
    now, still_seconds = track.seen_time, PARKED_SECONDS if track.kind == "vehicle" else STILL_REST_SECONDS
    return now - track.stirred_time > still_seconds or now - track.arrived_time > FIDGETING_REST_SECONDS


def is_vacated(track: Track) -> bool:
    """It is the spot that something left: the outline is in the background, not in the picture."""
    return is_still(track) and track.blob.outline < VACATED_OUTLINE


def is_new_light(track: Track) -> bool:
    """A large patch that stays, and still shows the background's detail."""
    least_likeness = SUBJECT_LIGHT_LIKENESS if track.is_subject else LIGHT_LIKENESS
    return is_still(track) and track.blob.area > PATCH_PIXELS and track.blob.likeness > least_likeness


def is_left_or_taken(track: Track) -> bool:
    """A lasting difference from the background that is neither a subject nor light."""
    is_thing = track.blob.area >= LEAST_LONE_PIXELS and track.blob.likeness < LIGHT_LIKENESS
    return is_thing and is_still(track) and not track.is_subject


def is_still(track: Track) -> bool:
    return track.seen_time - track.stirred_time > STILL_SECONDS


def is_scenery(track: Track) -> bool:
    return is_at_rest(track) or is_vacated(track) or is_new_light(track)

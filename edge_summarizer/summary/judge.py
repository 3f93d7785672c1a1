"""Deciding which tracks are subjects, and spending the network's time where it can change that."""

from collections import deque
from math import inf

import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.gate import Observation
from edge_summarizer.gate.rules import has_come_to_stay, has_travelled, is_worth_judging
from edge_summarizer.gate.tracking import Track
from edge_summarizer.samples import Box, Encode, Sample
from edge_summarizer.summary.cues import crop_of, emptied, figure_of, track_cues
from edge_summarizer.summary.head import (
    NUISANCE,
    PERSON,
    REMEMBERED_GLANCES,
    VEHICLE,
    Glance,
    Head,
    embedding_of,
)

# Beliefs
WORTH_A_GLANCE = 0.05
BELIEVED = 0.8
SURE = 0.95
SOLID = 0.5
"""By its cues alone. If it also travels, only a belief under REFUTED refuses it."""
REFUTED = 0.2
NEEDS_NO_TWIN = 0.98
# Of a crop
NAMED = 0.5
SURELY_A_NUISANCE = 0.9
UNCHANGED_COSINE = 0.85
# A person who was there from the start looks the same with the change painted out.
SURELY_A_PERSON = 0.85
PERSON_GLANCES = 2
LARGE_PIXELS = 300

# The network's time, in crops
CROPS_PER_SECOND = 3.0
MOST_SAVED_CROPS = 16.0
# Each lesser need leaves this many for the greater ones.
KEPT_FROM_GROWN, KEPT_FROM_DOUBTFUL, KEPT_FROM_FAMILIAR = 2.0, 5.0, 7.0
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.35, 2.0
GROWTH = 1.7
RECOLOURED_LEVELS = 30


class Case:
    """What the judge knows about one track."""

    def __init__(self, track: Track, box: Box) -> None:
        self.track, self.box = track, box
        self.glances: deque[Glance] = deque(maxlen=REMEMBERED_GLANCES)
        self.glance_count = 0
        self.glance_time = -inf
        self.glanced_blob: Blob = track.blob
        self.belief = self.belief_by_cues = 0.0
        self.has_come_to_stay = False
        self.reason = "too slight to show to the network"

    def start_again(self) -> None:
        """Someone else has taken the track over, so only its latest point and glance hold."""
        self.glances = deque([self.glances[-1]], maxlen=REMEMBERED_GLANCES)
        self.glance_count = 1
        self.track.path = deque([self.track.path[-1]], maxlen=self.track.path.maxlen)

    @property
    def has_changed(self) -> bool:
        """Since the last glance."""
        now, then = self.track.blob, self.glanced_blob
        is_recoloured = self.track.is_subject and now.levels_from(then) > RECOLOURED_LEVELS
        return is_recoloured or now.area > GROWTH * then.area

    @property
    def is_due(self) -> bool:
        """Whether another glance could tell something new. The pauses double, and stillness needs none."""
        pause = FIRST_PAUSE_SECONDS * 2 ** min(self.glance_count - 1, 5)
        if self.track.is_subject:
            pause = min(pause, LONGEST_PAUSE_SECONDS)
        now = self.track.seen_time if self.glance_count < PERSON_GLANCES else self.track.stirred_time
        return now - self.glance_time >= pause or self.has_changed


class Judge:
    """Weighs each track's cues and crops with the head. Once a subject, a track stays one."""

    def __init__(self, encode: Encode, head: Head) -> None:
        self._encode, self._head = encode, head
        self._saved_crops = MOST_SAVED_CROPS
        self._time = -inf
        self.cases: dict[Track, Case] = {}
        self.crops = 0

    def update(self, seen: Observation, sample: Sample) -> None:
        """Spends saved crops on the tracks that are due, and judges those that are not yet subjects."""
        earned = CROPS_PER_SECOND * (seen.time - self._time)
        self._saved_crops, self._time = min(MOST_SAVED_CROPS, self._saved_crops + earned), seen.time
        cases = []
        for track in filter(is_worth_judging, seen.tracks):
            box = seen.box(track.blob.rect)
            case = self.cases[track] = self.cases.get(track) or Case(track, box)
            case.box = box
            cases.append(case)
        cues = {case: track_cues(case.track, seen) for case in cases if not case.track.is_subject}
        for case, its_cues in cues.items():
            case.has_come_to_stay = has_come_to_stay(case.track, seen.tracks)
            case.belief_by_cues = self._head.belief(its_cues)
            case.belief = (
                self._head.belief(its_cues, list(case.glances)) if case.glances else case.belief_by_cues
            )
        for case in sorted(cases, key=lambda case: (crops_kept_from(case), -case.belief)):
            if self._saved_crops >= 1 + crops_kept_from(case) and case.is_due:
                self._glance(case, seen, sample, cues.get(case))
        for case in cues:
            case.track.is_subject, case.reason = verdict(case)

    def embed(self, crop: Pixels) -> Floats:
        self._saved_crops -= 1
        self.crops += 1
        return embedding_of(self._encode(crop[None])[0])

    def _glance(self, case: Case, seen: Observation, sample: Sample, cues: Floats | None) -> None:
        track = case.track
        crop, figure = crop_of(track, seen, sample), figure_of(track, seen)
        embedding = self.embed(crop)
        case.glances.append(Glance(embedding, self._head.classify(embedding, figure)))
        case.glance_count += 1
        case.glance_time, case.glanced_blob = seen.time, track.blob
        if cues is not None:
            case.belief = self._head.belief(cues, list(case.glances))
        # A parked car under a flickering light, or behind a walker, is a vehicle too. But so is its twin.
        is_doubtful = cues is not None and WORTH_A_GLANCE < case.belief < NEEDS_NO_TWIN
        is_odd_vehicle = case.glances[-1].classes.argmax() == VEHICLE and is_upright(track.blob)
        if (is_doubtful or is_odd_vehicle) and self._saved_crops >= 1:
            empty = self.embed(emptied(crop, track, seen))
            case.glances[-1] = Glance(*case.glances[-1][:2], empty, self._head.classify(empty, figure))
            if cues is not None:
                case.belief = self._head.belief(cues, list(case.glances))


def crops_kept_from(case: Case) -> float:
    """How many of the saved crops this track may not touch."""
    if case.track.is_subject:
        return 0 if not case.glances else KEPT_FROM_GROWN if case.has_changed else KEPT_FROM_FAMILIAR
    if case.belief_by_cues >= SOLID and (case.glance_count < REMEMBERED_GLANCES or case.has_changed):
        return 0
    # The cues of someone who stands still are those of a patch of light.
    is_large = case.track.blob.area >= LARGE_PIXELS and len(case.track.path) > 1
    is_open = is_large and all(as_person(glance) >= SURELY_A_PERSON for glance in case.glances)
    is_open = is_open or (not case.glances and case.has_come_to_stay)
    return KEPT_FROM_DOUBTFUL if is_open or max(case.belief, case.belief_by_cues) >= WORTH_A_GLANCE else inf


def is_unchanged(case: Case) -> bool:
    """Whether the network sees the same with the track painted out, as with blinds that swing."""
    twins = [
        each.embedding @ each.empty_embedding for each in case.glances if each.empty_embedding is not None
    ]
    return bool(twins and twins[-1] > UNCHANGED_COSINE)


def is_upright(blob: Blob) -> bool:
    return blob.rect.height > blob.rect.width


def as_person(glance: Glance) -> float:
    return float(np.exp(glance.classes[PERSON]))


def verdict(case: Case) -> tuple[bool, str]:
    """Whether it is a subject, and why."""
    track = case.track
    is_named = bool(case.glances) and np.exp(case.glances[-1].classes[:NUISANCE]).max() >= NAMED
    if case.glances and case.belief >= BELIEVED and (not is_unchanged(case) or has_travelled(track)):
        return True, "its crops and its cues agree"
    if (case.belief_by_cues >= SOLID or is_named) and has_travelled(track):
        if case.belief >= REFUTED:
            return True, "it is solid and travels"
        return False, "it travels, but the network is sure that it is a nuisance"
    if (
        case.glances
        and case.has_come_to_stay
        and case.glances[-1].classes[NUISANCE] < np.log(SURELY_A_NUISANCE)
    ):
        return True, "it has come to stay"
    if case.belief_by_cues >= SURE and not case.glances:
        return True, "its cues leave no doubt, and the network has no time for it"
    if len(case.glances) >= PERSON_GLANCES and min(map(as_person, case.glances)) >= SURELY_A_PERSON:
        return True, "a person is never background"
    if case.glances:
        return False, "its crops and its cues do not convince"
    is_slight = case.belief_by_cues < WORTH_A_GLANCE
    return False, "too slight to show to the network" if is_slight else "the network had no time for it"

"""Sliding the policy's window over the moments, and turning its probabilities into picks."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box, Pick, S, Score
from edge_summarizer.summary.moments import Moment, NewView, Sighting
from edge_summarizer.summary.policy import Scores, initial_state
from edge_summarizer.summary.window import STRIDE_STEPS, WINDOW_STEPS, Window, build_window

LEAST_CONFIDENCE = 0.4
PROMINENT_SHARE = 0.03
PEAK_RADIUS_STEPS = 2
JUST_SENT_SECONDS = 4.0
REMEMBERED_SUBJECTS = 256
# The hand that moves or covers the camera arrives a little before the view is lost.
UPSET_SECONDS = 0.5


@dataclass(frozen=True)
class Experience:
    """A scored window, with what is needed to score it again."""

    window: Window
    state: Floats
    time: float


@dataclass
class Step(Generic[S]):
    """What one call to the summarizer brought."""

    picks: list[Pick[S]] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    experiences: list[Experience] = field(default_factory=list)
    activity: float = 0.0
    """The share of the picture that subjects cover."""
    embedded: int = 0
    is_blind: bool = False
    """Whether the view is covered or dark. Only the step of a push says so."""


def choose(probabilities: Floats) -> tuple[Flags, Floats]:
    """The picks, and each step's confidence: the chance that the policy picks it or a close neighbour.

    Where neighbours are equally good the policy splits its vote, and no single one would pass.
    """
    padded = np.pad(probabilities, PEAK_RADIUS_STEPS)
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * PEAK_RADIUS_STEPS + 1)
    confidences = np.asarray(1 - (1 - around).prod(axis=1), np.float32)
    return (around.argmax(axis=1) == PEAK_RADIUS_STEPS) & (confidences >= LEAST_CONFIDENCE), confidences


class Chooser(Generic[S]):
    def __init__(self, policy: Scores) -> None:
        self.policy = policy
        self._state = initial_state()
        self._moments: list[Moment[S]] = []
        self._sent_merits: dict[int, float] = {}
        self._just_sent: deque[tuple[float, Floats]] = deque(maxlen=WINDOW_STEPS)

    def push(self, seen: Moment[S] | NewView[S], step: Step[S]) -> None:
        if isinstance(seen, NewView):
            self._moments = [moment for moment in self._moments if moment.time < seen.since - UPSET_SECONDS]
            self.flush(step)
            step.picks.append(
                Pick(seen.sample, 1.0, "scene", Box(0, 0, 1, 1), seen.feature, self.policy.version)
            )
            return
        if self._moments:
            # Blank steps stand in for missing samples, so that a slow camera adds no delay.
            missing = round((seen.time - self._moments[-1].time) * SAMPLES_PER_SECOND) - 1
            self._moments += [Moment(self._moments[-1].time)] * min(missing, WINDOW_STEPS)
        self._moments.append(seen)
        while len(self._moments) >= WINDOW_STEPS:
            self._advance(step)

    def flush(self, step: Step[S]) -> None:
        while self._moments:
            self._advance(step)
        self._state = initial_state()

    def _advance(self, step: Step[S]) -> None:
        """Decide the oldest stride, with the rest of the window as look-ahead."""
        moments, self._moments = self._moments[:WINDOW_STEPS], self._moments[STRIDE_STEPS:]
        if not any(moment.sightings for moment in moments):
            self._state = initial_state()
            return
        start = moments[0].time
        just_sent = [feature for time, feature in self._just_sent if start - time < JUST_SENT_SECONDS]
        window = build_window([moment.sightings for moment in moments], self._sent_merits, just_sent)
        step.experiences.append(Experience(window, self._state, start))
        probabilities, self._state = self.policy.score(window, self._state)
        picked, confidences = choose(probabilities)
        for index, moment in enumerate(moments[:STRIDE_STEPS]):
            if moment.sample is None:
                continue
            step.scores.append(Score(moment.time, float(probabilities[index])))
            if picked[index]:
                step.picks.append(
                    self._pick(moment.sample, moment.sightings, confidences[index], window.features[index])
                )
            self._remember(moment.sightings, is_sent=bool(picked[index]))

    def _remember(self, sightings: tuple[Sighting, ...], is_sent: bool) -> None:
        for sighting in sightings:
            # Put back at the end, so that the subject that was seen longest ago is forgotten first.
            merit = self._sent_merits.pop(sighting.subject, 0.0)
            self._sent_merits[sighting.subject] = max(merit, sighting.merit) if is_sent else merit
        while len(self._sent_merits) > REMEMBERED_SUBJECTS:
            del self._sent_merits[next(iter(self._sent_merits))]

    def _pick(self, sample: S, sightings: Sequence[Sighting], confidence: float, feature: Floats) -> Pick[S]:
        news = [
            sighting for sighting in sightings if not self._sent_merits.get(sighting.subject)
        ] or sightings
        lefts, tops, rights, bottoms = zip(*(sighting.box for sighting in news), strict=True)
        box = Box(min(lefts), min(tops), max(rights), max(bottoms))
        # A trained policy is sure of nearly every pick, so size tells a tight budget what to give up first.
        prominence = min(1.0, sum(sighting.share for sighting in news) / PROMINENT_SHARE) ** 0.25
        self._just_sent.append((sample.time, feature))
        return Pick(sample, float(confidence * prominence), "activity", box, feature, self.policy.version)

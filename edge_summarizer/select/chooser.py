"""From moments to picks: each subject gets its own decisions, and one picture may serve several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from edge_summarizer.samples import SAMPLES_PER_SECOND, Pick, S
from edge_summarizer.select.planning import Decision, Plan, choose, decide
from edge_summarizer.select.policy import WindowRater, initial_state
from edge_summarizer.select.results import Note, Rating, Results
from edge_summarizer.select.reward import Sent
from edge_summarizer.select.scoring import explanation
from edge_summarizer.select.sightings import COLUMNS, Moment, NewView, Sighting
from edge_summarizer.select.window import STRIDE_STEPS, WINDOW_STEPS, Window

REMEMBERED_SUBJECTS = 256
REMEMBERED_PICTURES = 8
# The hand that moves or covers the camera arrives a little before the view is lost.
UPSET_SECONDS = 0.5
# A picture also serves another subject that it shows at least this well, compared with that one's best.
# A worse view will do for a subject that the camera knows to be routine.
SHARED_GAIN, ROUTINE_SHARED_GAIN = 0.85, 0.7

VIEW_WORDS = {
    "opened": "the whole view",
    "moved": "the camera was moved",
    "blinded": "the view is covered or dark",
    "left": "something was left",
    "taken": "something was taken",
}

Episode = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One subject's episode in the window that is being decided."""

    plan: Plan
    sightings: dict[int, Sighting]
    """By step of the window."""
    decision: Decision

    def is_served_by(self, index: int) -> bool:
        """Whether the policy wants a picture of it anyway, and one at that step will do."""
        decision, gains = self.decision, self.decision.gains
        is_wanted = decision.pick is not None or (not self.plan.sent and choose(decision.probabilities).any())
        least = ROUTINE_SHARED_GAIN if decision.is_routine else SHARED_GAIN
        return bool(is_wanted and index in self.sightings and gains[index] >= least * gains.max())


class Chooser(Generic[S]):
    """Holds the moments of one window, and decides its first stride whenever the window is full."""

    def __init__(self, policy: WindowRater) -> None:
        self.policy = policy
        self.stream_began: float | None = None
        """The Unix time at which the samples' clock read 0, if that is known."""
        self._moments: dict[int, Moment[S]] = {}
        self._first_step = self._last_step = -1
        self._plans: dict[Episode, Plan] = {}

    @property
    def waiting(self) -> list[S]:
        return [moment.sample for moment in self._moments.values() if moment.sample]

    @property
    def _unix_time(self) -> float | None:
        began = self.stream_began
        return None if began is None else began + self._first_step / SAMPLES_PER_SECOND

    def push(self, seen: Moment[S] | NewView[S], results: Results[S]) -> None:
        if isinstance(seen, NewView):
            self._show_view(seen, results)
        elif seen.sightings:
            self.wait_until(seen.time, results)
            self._last_step = max(self._last_step + 1, round(seen.time * SAMPLES_PER_SECOND))
            if not self._moments:
                self._first_step = self._last_step
            self._moments[self._last_step] = seen

    def wait_until(self, time: float, results: Results[S]) -> None:
        """No moment from before `time` will come any more, so each window that ends before it is whole."""
        while self._moments and round(time * SAMPLES_PER_SECOND) >= self._first_step + WINDOW_STEPS:
            self._advance(results)

    def flush(self, results: Results[S]) -> None:
        while self._moments:
            self._advance(results)

    def _show_view(self, view: NewView[S], results: Results[S]) -> None:
        what, since, box, subject = view.change
        if what in ("moved", "blinded"):
            # The last moments before the view was lost are dropped, unless they show a person: the culprit.
            self._moments = {
                at: moment
                for at, moment in self._moments.items()
                if moment.time < since - UPSET_SECONDS or (moment.time < since and shows_a_person(moment))
            }
            self.flush(results)
        pick = Pick(view.sample, 1.0, "scene", box, view.embedding, self.policy.version, is_dark=view.is_dark)
        if what == "moved" or what == "left" or what == "taken":
            pick = replace(pick, change=what, subjects=(subject,) if subject else ())
        results.picks.append(replace(pick, why=VIEW_WORDS[what]))
        results.notes.append(Note(view.sample.time, f"The whole view is sent: {what}"))

    def _advance(self, results: Results[S]) -> None:
        """Decide the oldest stride, with the rest of the window as look-ahead."""
        candidates = self._candidates()
        for index in range(STRIDE_STEPS):
            shown = [each.decision.probabilities[index] for each in candidates if index in each.sightings]
            if shown:
                results.ratings.append(
                    Rating(self._moments[self._first_step + index].time, float(max(shown)))
                )
        pictures, unserved = share_pictures(candidates)
        for index in sorted(pictures):
            self._pick(index, pictures[index], results)
        self._note_unsent(unserved, results)
        self._first_step += STRIDE_STEPS
        self._moments = {at: moment for at, moment in self._moments.items() if at >= self._first_step}

    def _sightings(self) -> dict[Episode, dict[int, Sighting]]:
        """Those in the window, by episode and then by step."""
        found: dict[Episode, dict[int, Sighting]] = {}
        for at, moment in self._moments.items():
            if (index := at - self._first_step) < WINDOW_STEPS:
                for sighting in moment.sightings:
                    found.setdefault((sighting.subject.id, sighting.episode), {})[index] = sighting
        return found

    def _candidates(self) -> list[Candidate]:
        sightings = self._sightings()
        for episode in self._plans.keys() - sightings.keys():
            self._plans[episode].state = initial_state()
        if not sightings:
            return []
        rows = np.zeros((len(sightings), WINDOW_STEPS, COLUMNS), np.float32)
        windows = []
        for its_rows, by_step in zip(rows, sightings.values(), strict=True):
            its_rows[list(by_step)] = [sighting.row for sighting in by_step.values()]
            windows.append(Window(its_rows, [each.embedding for each in by_step.values()][::STRIDE_STEPS]))
        plans = [self._plan_of(episode) for episode in sightings]
        while len(self._plans) > REMEMBERED_SUBJECTS:
            del self._plans[next(iter(self._plans))]
        decisions = decide(self.policy, plans, windows, self._first_step, self._unix_time)
        return [Candidate(*each) for each in zip(plans, sightings.values(), decisions, strict=True)]

    def _plan_of(self, episode: Episode) -> Plan:
        # Put back at the end, so that the one that was seen longest ago is forgotten first.
        plan = self._plans[episode] = self._plans.pop(episode, Plan())
        return plan

    def _pick(self, index: int, served: Sequence[Candidate], results: Results[S]) -> None:
        moment = self._moments[self._first_step + index]
        assert moment.sample is not None
        served = sorted(served, key=lambda each: -each.decision.scores[index])
        subjects, why = [], self._why(served[0], index)
        for candidate in served:
            plan, sightings, decision = candidate.plan, candidate.sightings, candidate.decision
            here, latest = sightings[index], sightings[max(sightings)]
            subjects.append(replace(latest.subject, box=here.subject.box))
            note = f"Subject {here.subject.id} is sent, worth {decision.scores[index]:.2f}"
            results.notes.append(Note(moment.time, f"{note}: {self._why(candidate, index)}"))
            plan.sent = [
                *plan.sent[1 - REMEMBERED_PICTURES :],
                Sent(self._first_step + index, here.row, float(decision.scores[index])),
            ]
        leader = served[0]
        score, embedding = float(leader.decision.scores[index]), leader.sightings[index].embedding
        results.picks.append(
            Pick(
                moment.sample,
                score,
                "activity",
                subjects[0].box,
                embedding,
                self.policy.version,
                tuple(subjects),
                why=why,
            )
        )

    def _why(self, candidate: Candidate, index: int) -> str:
        decision = candidate.decision
        # A subject that shares another's picture may have no pick of its own, and so no reason.
        words = decision.why if candidate.plan.sent else "first picture"
        if not candidate.plan.sent and candidate.sightings[index].episode:
            words = "entered a zone, crossed a line or set off"
        score = float(decision.scores[index])
        unusual = explanation(decision.window, self.policy.routine, self._unix_time, index, score)
        return "; ".join([words, *unusual])

    def _note_unsent(self, candidates: Sequence[Candidate], results: Results[S]) -> None:
        for candidate in candidates:
            plan, sightings = candidate.plan, candidate.sightings
            if (last := max(sightings)) < STRIDE_STEPS:
                why = (
                    "not sent again: it showed nothing new"
                    if plan.sent
                    else "not sent: the policy takes it for a nuisance"
                )
                time = self._moments[self._first_step + last].time
                results.notes.append(Note(time, f"Subject {sightings[last].subject.id} is {why}"))


def share_pictures(candidates: list[Candidate]) -> tuple[dict[int, list[Candidate]], list[Candidate]]:
    """Groups candidates by the step whose picture they share, best score first. Also returns the rest."""
    pictures: dict[int, list[Candidate]] = {}
    wishes = [(each, each.decision.pick) for each in candidates if each.decision.pick is not None]
    for leader, index in sorted(wishes, key=lambda wish: -wish[0].decision.scores[wish[1]]):
        if leader in candidates:
            served = [
                leader,
                *(each for each in candidates if each is not leader and each.is_served_by(index)),
            ]
            pictures.setdefault(index, []).extend(served)
            candidates = [each for each in candidates if each not in served]
    return pictures, candidates


def shows_a_person(moment: Moment[S]) -> bool:
    return any(sighting.subject.kind == "person" for sighting in moment.sightings)

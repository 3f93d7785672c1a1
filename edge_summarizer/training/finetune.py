"""Tuning the policy on one camera's history, and judging the result on events that it never saw."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from edge_summarizer.files import write_whole
from edge_summarizer.select.owner_marks import OwnerMarks
from edge_summarizer.select.policy import Policy
from edge_summarizer.select.routine import PastVisit, Routine
from edge_summarizer.shipped.checkpoints import factory_policy, pack, unpack
from edge_summarizer.training.experience import Example, gather_experience
from edge_summarizer.training.policy import PolicyNetwork, reinforce_step
from edge_summarizer.training.rollout import Rollout, roll_out
from edge_summarizer.training.variations import excerpt, varied
from edge_summarizer.tuning.folder import FORMAT, LearningFolder, TuningRun
from edge_summarizer.tuning.history_file import read_visits
from edge_summarizer.tuning.mark_file import marks_in_effect
from edge_summarizer.tuning.report import BeforeAndAfter, TuningReport

ROUNDS = 10
VISITS_PER_ROUND = 400
STEPS_PER_ROUND = 90
BATCH = 48
LEARNING_RATE = 3e-3
ENTROPY_WEIGHT = 0.06
# The factory policy is so sure of its picks that it would never try leaving one out.
SOFTENING = 0.3
VARIED_SHARE, VARIED_NUISANCE_SHARE = 0.55, 0.35
NUISANCE_SHARE = 0.35

HELD_OUT_EVERY = 4
LEAST_HELD_OUT_EVENTS = 4
MOST_HELD_OUT_VISITS = 200
VARIATIONS_PER_VISIT = 6
STANDARD_ERRORS = 2.0
MOST_PICTURES_RATIO = 1.3


def tune(
    folder: LearningFolder,
    backbone: str,
    view: int,
    on_round: Callable[[], object] = lambda: None,
    seed: int = 0,
) -> TuningRun:
    """One run. If it is accepted, the folder holds its candidate."""
    visits, seconds = read_visits(folder.visits_file, view)
    held_out = [each for each in visits if each.event % HELD_OUT_EVERY == 0]
    if len({each.event for each in held_out}) < LEAST_HELD_OUT_EVENTS or len(held_out) == len(visits):
        return TuningRun(outcome="rejected")
    training = [each for each in visits if each.event % HELD_OUT_EVERY]
    runs = len(folder.run_log().entries)
    tuning = Tuning(training, 1000 * seed + runs, marks_in_effect(folder, backbone))
    origin = f"{FORMAT} {backbone} {view} {runs}"
    tuning.resume(folder.progress_file, origin)
    while tuning.rounds_done < ROUNDS:
        tuning.train_round()
        tuning.save(folder.progress_file, origin)
        on_round()

    # As it will be loaded, in half precision.
    data = pack(tuning.network.policy().weights)
    current = folder.policy(backbone, view)
    candidate = Policy(unpack(data), current.version + 1)
    if not all(np.isfinite(values).all() for values in candidate.weights.values()):
        return TuningRun(outcome="rejected")
    validation = Validation(held_out[-MOST_HELD_OUT_VISITS:], tuning)
    before, after = validation.rewards(current), validation.rewards(candidate)
    entry = TuningRun(
        outcome="rejected", reward_before=float(before.mean()), reward_after=float(after.mean())
    )
    if is_clear_win(after - before) and not validation.floods(candidate):
        write_whole(folder.candidate_file, data)
        entry.outcome, entry.report = "accepted", validation.report(candidate, visits, seconds)
    return entry


def is_clear_win(gains: np.ndarray) -> bool:
    """`gains` has one number for each event. Events are independent, and windows are not."""
    return bool(gains.mean() > STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)))


class Tuning:
    """REINFORCE from the factory weights. Each run starts there, so no error builds up over the runs."""

    def __init__(self, visits: Sequence[PastVisit], seed: int, marks: OwnerMarks | None = None) -> None:
        self.routine = Routine(visits, marks=marks)
        self._nuisances = [each for each in visits if self.routine.is_nuisance(each.rows)]
        self._subjects = [
            each for each in visits if not self.routine.is_nuisance(each.rows)
        ] or self._nuisances
        self.all_rows = [each.rows for each in self._subjects + self._nuisances[: len(self._subjects)]]
        self.network = PolicyNetwork(factory_policy())
        with torch.no_grad():
            self.network.head.weight *= SOFTENING
        self._optimizer = torch.optim.Adam(self.network.parameters())
        self._seed = seed
        self.rounds_done = 0

    def train_round(self) -> None:
        rng = np.random.default_rng([self._seed, self.rounds_done])
        torch.manual_seed(rng.integers(2**31))
        self._optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - self.rounds_done / ROUNDS)
        examples = [self._example(rng) for _ in range(VISITS_PER_ROUND)]
        experiences = gather_experience(self.network.policy(), examples)
        for _ in range(STEPS_PER_ROUND):
            batch = [experiences[index] for index in rng.integers(len(experiences), size=BATCH)]
            reinforce_step(
                self.network, self._optimizer, batch, ENTROPY_WEIGHT * (1 - self.rounds_done / ROUNDS)
            )
        self.rounds_done += 1

    def save(self, file: Path, origin: str) -> None:
        data = io.BytesIO()
        torch.save((origin, self.rounds_done, self.network.state_dict(), self._optimizer.state_dict()), data)
        write_whole(file, data.getvalue())

    def resume(self, file: Path, origin: str) -> None:
        """Go on from `file`, if it was left by this very run."""
        if file.exists():
            saved_origin, rounds_done, network, optimizer = torch.load(file, weights_only=True)
            if saved_origin == origin:
                self.network.load_state_dict(network)
                self._optimizer.load_state_dict(optimizer)
                self.rounds_done = rounds_done

    def _example(self, rng: np.random.Generator) -> Example:
        pool = self._nuisances if self._nuisances and rng.random() < NUISANCE_SHARE else self._subjects
        visit = pool[rng.integers(len(pool))]
        rows = visit.rows
        rows = (
            varied(rows, self.all_rows, rng)
            if rng.random() < (VARIED_NUISANCE_SHARE if pool is self._nuisances else VARIED_SHARE)
            else excerpt(rows, rng)
        )
        return Example(rows, self.routine.nuisance(rows, visit))


class Validation:
    """The held-out visits, each with variations that stand for what has not come yet."""

    def __init__(self, held_out: Sequence[PastVisit], tuning: Tuning) -> None:
        rng = np.random.default_rng(0)
        self._real = len(held_out)
        self._events = [each.event for each in held_out] * (1 + VARIATIONS_PER_VISIT)
        rows = [each.rows for each in held_out]
        rows += [varied(each, tuning.all_rows, rng) for each in rows * VARIATIONS_PER_VISIT]
        self._examples = [Example(each, tuning.routine.nuisance(each)) for each in rows]

    def _rollouts(self, policy: Policy, count: int | None = None) -> list[Rollout]:
        """All at once, and with their windows, they would take 200 MB more."""
        examples, size = self._examples[:count], VISITS_PER_ROUND
        parts = (examples[first : first + size] for first in range(0, len(examples), size))
        return [each for part in parts for each in roll_out(policy, part)]

    def rewards(self, policy: Policy) -> np.ndarray:
        """The mean of each event."""
        by_event = defaultdict(list)
        for event, rollout in zip(self._events, self._rollouts(policy), strict=True):
            by_event[event].append(rollout.reward)
        return np.array([np.mean(rewards) for rewards in by_event.values()])

    def floods(self, candidate: Policy) -> bool:
        """Better views must not pay for many more pictures of the visits that really came."""
        factory, tuned = (
            sum(each.pictures for each in self._rollouts(policy, self._real))
            for policy in (factory_policy(), candidate)
        )
        return tuned > MOST_PICTURES_RATIO * factory

    def report(self, candidate: Policy, visits: Sequence[PastVisit], seconds: float) -> TuningReport:
        """Of the visits that really came."""
        factory, tuned = (self._rollouts(policy, self._real) for policy in (factory_policy(), candidate))
        pairs = list(zip(factory, tuned, strict=True))
        is_nuisance = [each.nuisance > 0.5 for each in self._examples[: self._real]]
        views = [(a.view, b.view) for (a, b), junk in zip(pairs, is_nuisance, strict=True) if not junk]
        pictures = [(a.pictures, b.pictures) for (a, b), junk in zip(pairs, is_nuisance, strict=True) if junk]
        return TuningReport(
            visits=len(visits),
            events=len({each.event for each in visits}),
            hours=seconds / 3600,
            view=BeforeAndAfter(*np.mean(views, axis=0).tolist()) if views else None,
            nuisance_pictures=BeforeAndAfter(*np.sum(pictures, axis=0).tolist()) if pictures else None,
        )

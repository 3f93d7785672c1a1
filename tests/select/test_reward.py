import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_summarizer.select.reward import PRICE, Sent, additions, flip_gains
from edge_summarizer.select.routine import PastVisit, Routine
from edge_summarizer.select.window import WINDOW_STEPS
from tests.support.moments import flag, visit

STEPS = np.arange(WINDOW_STEPS)


def gains(qualities, sent_quality=None):
    rows = visit(steps=WINDOW_STEPS)
    sent = [Sent(-5, np.append(sent_quality, rows[0, 1:]))] if sent_quality else []
    rows[:, 0] = np.pad(qualities, (0, WINDOW_STEPS - len(qualities)))
    return np.max([*additions(rows, 0, sent, is_unusual=False).values()], axis=0)


def pick_reward(gains, picked, later):
    earned = (gains * picked).max(axis=-1) - PRICE * picked.sum(axis=-1)
    return np.where(picked.any(axis=-1), earned, max(later - PRICE, 0))


def test_a_subject_is_paid_once_by_its_best_picture():
    alone, beside_the_best = (flip_gains(gains([10, 5]), np.isin(STEPS, steps), 0)[:2] for steps in ([], [0]))
    assert alone == pytest.approx([1 - 0.4, 0.5 * 0.996 - 0.4])
    assert beside_the_best == pytest.approx([1 - 0.4, -0.4])


def test_a_picture_does_not_pay_while_a_better_view_is_coming():
    assert flip_gains(np.float32([0.7, 0.5]), np.zeros(2, bool), later=0.9) == pytest.approx([-0.2, -0.4])


def test_a_sent_subject_pays_again_only_for_a_far_better_picture():
    assert gains([10], sent_quality=7).max() < PRICE < gains([10], sent_quality=3).max()


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=2, max_size=6), st.floats(0, 1))
def test_flip_gains_equal_the_difference_of_two_rewards(steps, later):
    values, picked = np.array([value / 5 for value, _ in steps]), np.array([pick for _, pick in steps])
    each_step = np.eye(len(steps), dtype=bool)
    expected = pick_reward(values, picked | each_step, later) - pick_reward(
        values, picked & ~each_step, later
    )
    assert flip_gains(values, picked, later) == pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def routine():
    return Routine(
        [PastVisit(visit(seed)) for seed in range(40)]
        + [PastVisit(flag(seed), minutes=9) for seed in range(9)]
    )


@pytest.mark.parametrize(
    "oddity",
    [{"speed": 0.35}, {"speed": -0.1}, {"speed": 0}, {"at": (0.5, 0.2)}, {"kind": "vehicle"}],
    ids=str,
)
def test_the_routine_finds_what_is_unusual_in_motion_place_or_look(routine, oddity):
    assert routine.novelty(visit(99)).mean() < 0.3
    assert routine.novelty(visit(99, **oddity)).mean() > 0.7


def test_only_the_like_of_a_recurring_nuisance_counts_as_one(routine):
    elsewhere, walker_there = visit(99, "other", speed=0, at=(0.8, 0.3)), visit(99, speed=0, at=(0.3, 0.3))
    unnamed_there = visit(99, speed=0, at=(0.3, 0.3), is_protected=False)
    shares = [routine.nuisance(rows) for rows in (flag(99), elsewhere, walker_there, unnamed_there)]
    assert shares[:3] == [1, 0, 0] and shares[3] < 0.2

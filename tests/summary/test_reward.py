import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_summarizer.samples import Box
from edge_summarizer.summary.moments import Sighting
from edge_summarizer.summary.reward import flip_gains, greedy_picks, window_reward
from edge_summarizer.summary.window import WINDOW_STEPS, build_window
from tests.support.moments import passers_by

ACROSS, DOWN = np.eye(2, dtype=np.float32)


def seen(subject, merit, feature=ACROSS):
    return Sighting(subject, Box(0, 0, 1, 1), 0.1, 1, merit, 1, feature)


def reward(window, *steps):
    return window_reward(window, np.isin(np.arange(WINDOW_STEPS), steps)[None])[0]


def test_a_subject_is_paid_once_by_its_best_picture():
    window = build_window([[seen(1, 10)], [seen(1, 5)]], {}, [])
    assert reward(window) == 0
    assert reward(window, 0) == pytest.approx(1 - 0.4)
    assert reward(window, 1) == pytest.approx(0.5 * 0.994 - 0.4)
    assert reward(window, 0, 1) == pytest.approx(1 - 2 * 0.4 - 0.1)


def test_unlike_pictures_earn_more_than_alike_ones():
    alike, unlike = (build_window([[seen(1, 10)], [seen(2, 10, other)]], {}, []) for other in (ACROSS, DOWN))
    assert reward(unlike, 0, 1) - reward(alike, 0, 1) == pytest.approx(0.1, abs=1e-6)
    assert reward(build_window([[seen(1, 10)]], {}, [ACROSS]), 0) == pytest.approx(1 - 0.4 - 0.1)


@pytest.mark.parametrize(("sent_merit", "picks"), [(9, 0), (3, 1)])
def test_a_sent_subject_is_sent_again_only_for_a_far_better_picture(sent_merit, picks):
    assert greedy_picks(build_window([[seen(1, 10)]], {1: sent_merit}, [])).sum() == picks


@given(st.integers(0, 99), st.lists(st.booleans(), min_size=WINDOW_STEPS, max_size=WINDOW_STEPS))
def test_flip_gains_equal_the_difference_of_two_rewards(seed, picks):
    steps = [moment.sightings for moment in passers_by(4, seed, every_seconds=1, width=4)]
    window = build_window(steps, {1: 20}, [np.eye(4, dtype=np.float32)[0]])
    picked, each_step = np.array([picks]), np.eye(WINDOW_STEPS, dtype=bool)
    expected = window_reward(window, picked | each_step) - window_reward(window, picked & ~each_step)
    assert flip_gains(window, picked)[0] == pytest.approx(expected, abs=1e-4)

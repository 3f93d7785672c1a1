import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_summarizer.arrays import unit_length
from edge_summarizer.tools.paper.rewards import (
    DrDsnReward,
    PaperReward,
    PricedCoverage,
    diversity,
    representativeness,
)

# East, north, west, and one between the first two: its cosines with the others are 0.6, 0.8 and -0.6.
COMPASS = np.float32([[1, 0], [0, 1], [-1, 0], [0.6, 0.8]])


def flags(*indices, count=4):
    return np.isin(np.arange(count), indices)


@pytest.mark.parametrize(
    ("picks", "expected"),
    [
        ([], 0),
        ([0], 0),
        ([0, 0], 0),
        ([0, 2], 2),
        ([0, 1, 2], (1 + 2 + 1) / 3),
        ([0, 1, 3], (1 + 0.4 + 0.2) / 3),
    ],
)
def test_equation_1(picks, expected):
    assert diversity(COMPASS[picks]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("picks", "distances"),
    [
        ([0], [0, math.sqrt(2), 2, math.sqrt(0.8)]),
        ([0, 1], [0, 0, math.sqrt(2), math.sqrt(0.4)]),
        ([0, 1, 2, 3], [0, 0, 0, 0]),
        ([], [math.inf]),
    ],
)
def test_equation_2(picks, distances):
    expected = math.exp(-sum(distances) / 4)
    assert representativeness(COMPASS, flags(*picks)) == pytest.approx(expected, abs=1e-3)


def test_equation_3_is_their_sum_on_features_of_any_length_and_width():
    features, picked = np.random.default_rng(0).random((9, 300), np.float32), flags(1, 4, 5, count=9)
    unit = unit_length(features)
    expected = diversity(unit[picked]) + representativeness(unit, picked)
    assert PaperReward(7 * features)(picked) == pytest.approx(expected, abs=1e-3)


def test_dr_dsn_halves_the_sum_and_squares_the_distances():
    reward = DrDsnReward(COMPASS)
    assert reward(flags(0, 3)) == pytest.approx((0.4 + math.exp(-(0.4 + 3.2) / 4)) / 2)
    assert reward(flags(0)) == pytest.approx(math.exp(-(2 + 4 + 0.8) / 4) / 2)
    assert reward(flags()) == 0


def test_dr_dsn_counts_twins_as_unlike_once_they_are_over_20_samples_apart():
    reward = DrDsnReward(np.ones((30, 4), np.float32))
    assert [reward(flags(0, other, count=30)) for other in (20, 21)] == pytest.approx([0.5, 1])


@given(st.lists(st.booleans(), min_size=1, max_size=12), st.integers(0, 99))
def test_priced_gains_are_what_flipping_each_action_would_change(picks, seed):
    reward = PricedCoverage(np.random.default_rng(seed).random((len(picks), 5), np.float32), price=0.3)
    picked = np.array(picks)
    expected = [reward(picked | one) - reward(picked & ~one) for one in np.eye(len(picks), dtype=bool)]
    np.testing.assert_allclose(reward.gains(picked), expected, atol=1e-5)

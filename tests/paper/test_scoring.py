import itertools
import json

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_summarizer.arrays import knapsack
from edge_summarizer.errors import UserError
from edge_summarizer.tools.paper.dataset import read_videos
from edge_summarizer.tools.paper.scoring import evaluate_people

FALLING = list(range(40, 0, -1))


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 12)), min_size=1, max_size=8), st.integers(0, 30))
def test_the_knapsack_equals_brute_force(items, capacity):
    values, lengths = map(np.array, zip(*items, strict=True))
    subsets = np.array(list(itertools.product([0, 1], repeat=len(items))))
    chosen = knapsack(values, lengths, capacity)
    assert lengths[chosen].sum() <= capacity
    assert values[chosen].sum() == pytest.approx((subsets @ values)[subsets @ lengths <= capacity].max())


@pytest.mark.parametrize(("users", "f"), [("max", 100), ("mean", (100 + 100 / 3) / 2)])
def test_f_of_a_summary_that_equals_one_person_and_shares_a_third_with_the_other(
    paper, data, as_file, users, f
):
    result = json.loads(paper("score", data, as_file({"video_2": FALLING}), "--users", users, "--json"))
    assert (result["f"], result["tau"]) == (pytest.approx(f), None)


def test_correlations_are_means_over_people_and_zero_for_a_constant(paper, data, as_file):
    with h5py.File(data, "a") as file:
        for group in file.values():
            group["user_scores"] = np.repeat([FALLING, FALLING, FALLING, FALLING[::-1]], 15, axis=1)
    scores = as_file({"video_10": [0.5] * 40, "video_2": FALLING}, encoding="utf-16")
    assert [line.split() for line in paper("score", data, scores, "--users", "max").splitlines()] == [
        ["video", "F", "tau", "rho"],
        ["video_2", "Clip", "2", "100.000", "0.5000", "0.5000"],
        ["video_10", "Clip", "10", "100.000", "0.0000", "0.0000"],
        ["mean", "100.000", "0.2500", "0.2500"],
    ]
    # Of the six pairs of people, three agree and three are opposed.
    video = read_videos(data, ["user_summary"])["video_1"]
    assert evaluate_people(video, "mean") == pytest.approx((100 / 3, 0, 0))


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        ([1, 2], "must hold"),
        ({"video_3": FALLING}, "video_3 is not a video"),
        ({"video_1": FALLING[1:]}, "video_1 has 39 scores for 40 picks"),
        ({"video_1": ["high"] * 40}, "video_1: the scores must be a flat list"),
        ({"video_1": [float("nan")] * 40}, "video_1 has scores that are not finite"),
    ],
)
def test_bad_scores_are_named(paper, data, as_file, document, complaint):
    with pytest.raises(UserError, match=complaint):
        paper("score", data, as_file(document), "--users", "max")


def test_negative_scores_still_fill_the_summary(paper, data, as_file):
    logits = as_file({"video_1": [score - 100 for score in FALLING]})
    assert json.loads(paper("score", data, logits, "--users", "max", "--json"))["f"] == 100


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("features", None, "is missing"),
        ("features", np.ones((39, 16)), r"has shape \(39, 16\), not \(40, width\)"),
        ("features", np.ones((40, 8)), "are 8 wide, but 16 in video_1"),
        ("features", np.full((40, 16), np.nan), "holds values that are not finite"),
        ("n_frames", "many", "must hold numbers"),
        ("picks", np.arange(40)[::-1], "must rise"),
        ("picks", np.arange(40) / 2, "must hold whole numbers"),
        ("change_points", [[0, 300], [200, 599]], "must give each shot"),
        ("change_points", [[0, 700]], "must give each shot"),
        ("user_summary", np.ones((2, 500)), "has shape"),
        ("user_scores", np.ones((2, 7)), "has shape"),
        ("video_name", [1, 2], "must be one piece of text"),
    ],
)
def test_a_malformed_file_is_named_with_its_video_and_key(data, key, value, complaint):
    with h5py.File(data, "a") as file:
        file["video_2"].pop(key, None)
        if value is not None:
            file["video_2"][key] = value
    with pytest.raises(UserError, match=f"data.h5: video_2: {key} {complaint}"):
        read_videos(data, ["features", "user_summary"])


def test_a_file_that_is_cut_short_is_named(data):
    data.write_bytes(data.read_bytes()[:3000])
    with pytest.raises(UserError, match=r"data\.h5 is not a readable HDF5 file"):
        read_videos(data)

import json
from pathlib import Path

import numpy as np
import pytest

from edge_summarizer.errors import UserError
from edge_summarizer.tools.paper.model import PaperModel
from edge_summarizer.tools.paper.settings import Settings, read_settings
from edge_summarizer.tools.paper.training import Training

CONFIGS = Path(__file__).parents[2] / "configs" / "paper"
# Saved, and scored, by release 0.1.0.
RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.yaml").write_text("units: 4\nepochs: 4\ndecay_every: 2\nlearning_rate: 1e-2\n")
    return tmp_path / "small.yaml"


@pytest.mark.parametrize("name", ["gru", "lstm", "gru-bfloat16", "lstm-bfloat16"])
def test_a_released_model_gives_the_scores_that_it_gave(name):
    model = PaperModel.load(RELEASED / f"{name}.safetensors")
    scores = model.scores(np.eye(4, dtype=np.float32)[[0, 0, 1, 0, 2, 3]])
    expected = json.loads((RELEASED / "scores.json").read_text())[name]
    np.testing.assert_allclose(scores, expected, atol=5e-3 if model.settings.bfloat16 else 1e-5)


@pytest.mark.parametrize("reward", ["paper", "dr-dsn", "priced"])
def test_reward_rises_and_rare_frames_win_on_a_video_of_repeats(reward):
    kinds = np.array([0, 0, 0, 1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 3, 0, 0])
    features = np.eye(4, dtype=np.float32)[kinds]
    settings = Settings(
        reward=reward, layers=1, units=8, episodes=30, learning_rate=0.01, epochs=150, decay=1
    )
    training = Training(settings, [features])
    rewards = list(training.epochs())
    scores = training.model.scores(features)
    assert np.mean(rewards[-5:]) > 1.1 * np.mean(rewards[:2])
    assert scores[kinds > 0].min() > scores[kinds == 0].mean() + 0.3


def test_the_shipped_configs_are_the_published_methods():
    paper, dr_dsn = (read_settings(CONFIGS / f"{name}.yaml") for name in ("paper", "dr-dsn"))
    assert paper == Settings()
    assert (paper.cell, paper.layers, paper.units, paper.epochs, paper.decay_every) == ("gru", 2, 256, 70, 30)
    assert (dr_dsn.cell, dr_dsn.layers, dr_dsn.reward) == ("lstm", 1, "dr-dsn")


@pytest.mark.parametrize("name", ["paper", "dr-dsn", "priced"])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_each_shipped_config_trains_an_epoch(name, bfloat16):
    features = np.random.default_rng(0).random((12, 6), np.float32)
    settings = read_settings(CONFIGS / f"{name}.yaml").model_copy(update={"bfloat16": bfloat16})
    training = Training(settings, [features])
    before = training.model.scores(features)
    next(training.epochs())
    assert not np.array_equal(training.model.scores(features), before)


def test_leave_one_out_tests_each_video_and_its_scores_give_the_same_f(paper, small, data, tmp_path):
    result = json.loads(paper("train", small, data, "--out", tmp_path / "run", "--users", "max", "--json"))
    assert [row["video"] for row in result["videos"]] == ["video_1", "video_2", "video_10"]
    again = paper("score", data, tmp_path / "run" / "fold-2.scores.json", "--users", "max", "--json")
    assert json.loads(again)["f"] == result["videos"][1]["f"]


def test_an_interrupted_run_ends_exactly_like_an_unbroken_one(paper, small, data, tmp_path, monkeypatch):
    def train(name):
        paper("train", small, data, "--out", tmp_path / name, "--users", "max")
        return [path.read_text() for path in sorted((tmp_path / name).glob("fold-*.json"))]

    def save_and_fail_once(training, path, save=Training.save):
        save(training, path)
        epochs.append(len(training.mean_rewards))
        if len(epochs) == 5:
            raise MemoryError

    unbroken, epochs = train("unbroken"), []
    monkeypatch.setattr(Training, "save", save_and_fail_once)
    with pytest.raises(MemoryError):
        train("broken")
    assert train("broken") == unbroken
    assert epochs == [1, 2, 3, 4] * 3

    small.write_text("units: 5\n")
    with pytest.raises(UserError, match="holds a run with other settings"):
        train("broken")


@pytest.mark.parametrize(
    ("fold", "complaint"),
    [
        ({"train_keys": ["video_1"]}, "test_keys must list"),
        ({"train_keys": ["video_1"], "test_keys": ["video_7"]}, "test_keys names video_7"),
        ({"train_keys": ["video_1", "video_2"], "test_keys": ["video_2"]}, "video_2 is in both"),
    ],
)
def test_bad_splits_are_named(paper, small, data, as_file, tmp_path, fold, complaint):
    with pytest.raises(UserError, match=f"fold 1: {complaint}"):
        paper("train", small, data, "--splits", as_file([fold]), "--out", tmp_path / "run", "--users", "max")


@pytest.mark.parametrize(
    ("text", "complaint"), [("epoch: 3", "unknown key epoch"), ("units: 0", "units should")]
)
def test_bad_settings_are_named(small, text, complaint):
    small.write_text(text)
    with pytest.raises(UserError, match=complaint):
        read_settings(small)

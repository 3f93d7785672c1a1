import numpy as np
import pytest
import torch

from edge_summarizer.models.loading import load_models
from edge_summarizer.select.policy import Policy
from edge_summarizer.select.routine import PastVisit
from edge_summarizer.shipped.checkpoints import factory_policy, pack, unpack
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit
from edge_summarizer.training import factory, finetune
from edge_summarizer.training.experience import Example
from edge_summarizer.training.policy import PolicyNetwork
from edge_summarizer.training.rollout import roll_out
from tests.support.daemons import run_command
from tests.support.moments import visit


def mean_reward(policy):
    """On visits that fit a window. Learning when to wait takes far longer."""
    visits = [visit(seed, "other", steps=5 + seed % 12) for seed in range(24)]
    return np.mean([each.reward for each in roll_out(policy, [Example(rows) for rows in visits])])


def test_reinforce_raises_the_reward_on_unseen_visits(monkeypatch):
    monkeypatch.setattr(factory, "VISITS_PER_ROLLOUT", 40)
    monkeypatch.setattr(factory, "BATCH", 16)
    torch.manual_seed(0)
    trained = factory.train(
        [visit(100 + seed, "other", steps=seed) for seed in range(5, 18)], steps=200, seed=0
    )
    assert mean_reward(trained) > mean_reward(PolicyNetwork().policy()) + 0.1
    assert mean_reward(Policy(unpack(pack(trained.weights)))) == pytest.approx(mean_reward(trained), abs=0.03)


def test_training_keeps_rows_and_no_frame(model_config):
    samples = Scene(Script(10, [ScriptedVisit("car", 2)])).samples(640, 360)
    [rows] = factory.visits_in(samples, load_models(model_config))
    assert isinstance(rows, np.ndarray) and 8 < len(rows) < 20


def test_tuning_resumes_only_its_own_run(tmp_path, monkeypatch):
    monkeypatch.setattr(finetune, "VISITS_PER_ROUND", 10)
    monkeypatch.setattr(finetune, "STEPS_PER_ROUND", 1)
    tuning, resumed, other = (
        finetune.Tuning([PastVisit(visit(seed)) for seed in range(12)], 0) for _ in range(3)
    )
    tuning.train_round()
    tuning.save(tmp_path / "progress.pt", "origin")
    resumed.resume(tmp_path / "progress.pt", "origin")
    other.resume(tmp_path / "progress.pt", "another origin")
    assert (resumed.rounds_done, other.rounds_done) == (1, 0)
    biases = [each.network.policy().weights["head.bias"].tolist() for each in (tuning, resumed, other)]
    assert biases[0] == biases[1] != biases[2] == factory_policy().weights["head.bias"].tolist()


def test_one_lucky_event_is_no_win_however_many_visits_it_holds():
    tuning = finetune.Tuning([PastVisit(visit(seed)) for seed in range(12)], 0)
    held_out = [PastVisit(visit(seed), event=min(seed, 4)) for seed in range(30)]
    assert len(finetune.Validation(held_out, tuning).rewards(factory_policy())) == 5
    assert not finetune.is_clear_win(np.array([0, 0, 0, 0, 0.5]))
    assert finetune.is_clear_win(np.array([0.01, 0.02, 0.01, 0.03, 0.02]))


def test_train_names_a_missing_video(model_config, tmp_path):
    result = run_command(
        "train", tmp_path / "absent.mp4", "--backbone", "resnet18", "--out", tmp_path / "out"
    )
    assert result.returncode != 0 and "absent.mp4" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr

import numpy as np
import pytest
import torch

from edge_summarizer.shipped.checkpoints import factory_policy, pack, unpack
from edge_summarizer.summary.policy import FEATURE_PATH, Policy
from edge_summarizer.summary.window import STRIDE_STEPS
from edge_summarizer.training import factory
from edge_summarizer.training.finetune import Tuning, judge
from edge_summarizer.training.policy_network import PolicyNetwork
from edge_summarizer.training.rollout import mean_reward, roll_out
from tests.support.daemons import run_command
from tests.support.moments import passers_by


@pytest.fixture(scope="module")
def experiences():
    return roll_out(factory_policy(), passers_by(30, seed=9)).experiences


def test_reinforce_raises_the_reward_on_unseen_moments(monkeypatch, experiences):
    monkeypatch.setattr(factory, "CLIPS_PER_ROLLOUT", 6)
    monkeypatch.setattr(factory, "BATCH", 8)
    torch.manual_seed(0)
    before = mean_reward(PolicyNetwork().policy(), experiences)
    trained = factory.train([passers_by(120)], steps=80, seed=0)
    assert mean_reward(trained, experiences) > before + 0.2
    assert mean_reward(unpack(pack(trained)), experiences) == pytest.approx(
        mean_reward(trained, experiences), abs=0.03
    )


def test_tuning_grows_the_feature_path_from_zero_and_resumes_where_it_stopped(tmp_path, experiences):
    tuning = Tuning(factory_policy(), experiences, seed=0)
    assert not tuning.candidate().weights[FEATURE_PATH].any()
    tuning.step()
    tuning.save(tmp_path / "progress.pt", "origin")
    resumed, other = (Tuning(factory_policy(), experiences, seed=0) for _ in range(2))
    resumed.resume(tmp_path / "progress.pt", "origin")
    other.resume(tmp_path / "progress.pt", "another origin")
    assert (resumed.steps_done, other.steps_done) == (1, 0)
    assert resumed.candidate().weights[FEATURE_PATH].any()


def test_only_a_finite_and_better_candidate_wins(experiences):
    good = factory_policy()
    silent, broken = (
        Policy(dict(good.weights) | {"head.bias": np.float32([bias])}) for bias in (-100, np.nan)
    )
    assert judge(silent, good, experiences).is_better
    assert not any(judge(good, other, experiences).is_better for other in (good, silent, broken))
    assert not judge(silent, broken, experiences).is_better


def test_train_names_a_missing_video(model_config, tmp_path):
    result = run_command(
        "train", tmp_path / "absent.mp4", "--backbone", "resnet18", "--out", tmp_path / "out"
    )
    assert result.returncode != 0 and "absent.mp4" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_a_candidate_that_plans_well_but_never_acts_is_refused(experiences):
    class Dawdler(Policy):
        def score(self, window, state):
            probabilities, state = super().score(window, state)
            return probabilities * (np.arange(len(probabilities)) >= STRIDE_STEPS), state

    class Hasty(Policy):
        def score(self, window, state):
            probabilities, state = super().score(window, state)
            return probabilities * (np.arange(len(probabilities)) < STRIDE_STEPS), state

    weights = factory_policy().weights
    verdict = judge(Hasty(weights), Dawdler(weights), experiences)
    assert verdict.reward_after > verdict.reward_before and not verdict.is_better

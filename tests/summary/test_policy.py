import numpy as np
import pytest
import torch

from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summary.chooser import choose
from edge_summarizer.summary.policy import Policy, initial_state
from edge_summarizer.summary.window import STRIDE_STEPS, WINDOW_STEPS
from edge_summarizer.training.policy_network import PolicyNetwork
from edge_summarizer.training.rollout import roll_out
from tests.support.moments import passers_by


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = PolicyNetwork(feature_width=32)
    torch.nn.init.normal_(network.feature_path)
    torch.nn.init.normal_(network.head.weight, std=0.3)
    return network


@pytest.fixture(scope="module")
def experiences(network):
    return roll_out(network.policy(), passers_by(20, every_seconds=2)).experiences


def test_the_serving_gru_equals_the_torch_one(network, experiences):
    expected = network.logits(experiences).detach().sigmoid().numpy()
    assert expected.std() > 0.05
    for each, row in zip(experiences, expected, strict=True):
        assert network.policy().score(each.window, each.state)[0] == pytest.approx(
            row * each.window.present, abs=1e-5
        )


def test_scores_do_not_depend_on_how_windows_are_batched(network, experiences):
    alone = torch.cat([network.logits([each]) for each in experiences])
    assert torch.allclose(alone, network.logits(experiences), atol=1e-4)


def test_every_sample_with_a_subject_is_scored_exactly_once():
    moments = passers_by(20)
    scores = roll_out(factory_policy(), moments).scores
    assert [score.time for score in scores] == [moment.time for moment in moments if moment.sample]


def test_the_state_is_carried_from_the_stride_boundary(network, experiences):
    """The first layer's forward state must equal one unbroken pass that sees each decided step once."""
    decided = [
        each.window.signals[:STRIDE_STEPS]
        + each.window.features[:STRIDE_STEPS] @ network.feature_path.detach().numpy()
        for each in experiences[:6]
    ]
    _, state = network.recurrent(torch.from_numpy(np.concatenate(decided)))
    assert experiences[6].state[0] == pytest.approx(state[0].detach().numpy(), abs=1e-5)


@pytest.mark.parametrize("is_trained", [False, True])
def test_carried_state_changes_later_scores(network, is_trained):
    policy = factory_policy() if is_trained else network.policy()
    changes = [
        np.abs(policy.score(each.window, each.state)[0] - policy.score(each.window, initial_state())[0]).max()
        for each in roll_out(policy, passers_by(20)).experiences
    ]
    assert changes[0] == 0 and max(changes) > 0.001


@pytest.mark.parametrize("width", [512, 2048])
def test_the_factory_policy_picks_each_subject_near_its_best_with_any_feature_width(width):
    moments = passers_by(60, every_seconds=7, width=width)
    picked = {pick.sample.time for pick in roll_out(factory_policy(), moments).picks}
    shown = [sighting for moment in moments if moment.time in picked for sighting in moment.sightings]
    assert [sighting.subject for sighting in shown] == list(range(1, 10))
    assert min(sighting.merit for sighting in shown) > 40


def test_the_policys_probabilities_decide():
    silent = Policy(dict(factory_policy().weights) | {"head.bias": np.array([-100], np.float32)})
    assert not roll_out(silent, passers_by(20)).picks


def test_a_split_vote_gives_one_pick_and_a_weak_one_none():
    probabilities = np.zeros(WINDOW_STEPS, np.float32)
    probabilities[[3, 4, 5, 14]] = 0.25, 0.3, 0.25, 0.3
    assert np.flatnonzero(choose(probabilities)[0]).tolist() == [4]

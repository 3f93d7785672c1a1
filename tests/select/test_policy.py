import numpy as np
import pytest
import torch

from edge_summarizer.select import sightings as column
from edge_summarizer.select.planning import choose
from edge_summarizer.select.policy import Policy, initial_state
from edge_summarizer.select.window import STRIDE_STEPS, WINDOW_STEPS, Window
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.training.experience import Example, gather_experience
from edge_summarizer.training.policy import PolicyNetwork
from tests.support.moments import flag, picks_of, remeasured, visit


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = PolicyNetwork()
    torch.nn.init.normal_(network.head.weight, std=1)
    torch.nn.init.zeros_(network.head.bias)
    return network


ROWS = np.pad(visit(steps=60), ((0, WINDOW_STEPS), (0, 0)))
WINDOWS = [Window(ROWS[first : first + WINDOW_STEPS]) for first in range(0, 60, STRIDE_STEPS)]


def experiences_of(policy):
    return gather_experience(policy, [Example(ROWS)])


def rate(policy, experiences, states=None):
    return policy.rate(WINDOWS, np.stack(states or [each.state for each in experiences]))


def with_pick_bias(bias):
    return Policy(dict(factory_policy().weights) | {"head.bias": np.float32([bias])})


def test_the_serving_gru_equals_the_torch_one_alone_and_in_a_batch(network):
    experiences = experiences_of(network.policy())
    inputs, states, *_ = (torch.from_numpy(np.stack(part)) for part in zip(*experiences, strict=True))
    logits = network(inputs, states).detach()
    assert logits.sigmoid().std() > 0.02
    served = rate(network.policy(), experiences)
    assert served.probabilities == pytest.approx((logits.sigmoid() * inputs[..., 0]).numpy(), abs=1e-5)
    alone = network.policy().rate(WINDOWS[3:4], experiences[3].state[None])
    assert alone.probabilities[0] == pytest.approx(served.probabilities[3], abs=1e-5)


def test_the_state_is_carried_from_the_stride_boundary(network):
    """The first layer's forward state must equal one unbroken pass that sees each decided step once."""
    experiences = experiences_of(network.policy())
    decided = torch.from_numpy(np.concatenate([each.inputs[:STRIDE_STEPS] for each in experiences[:6]]))
    _, state = network.recurrent(network.encoder(decided).relu())
    assert experiences[6].state[0] == pytest.approx(state[0].detach().numpy(), abs=1e-5)


def test_carried_state_changes_later_picks():
    policy = factory_policy()
    experiences = experiences_of(policy)
    carried, fresh = (
        rate(policy, experiences),
        rate(policy, experiences, [initial_state()] * len(experiences)),
    )
    changes = np.abs(carried.probabilities - fresh.probabilities).max(axis=1)
    assert changes[0] == 0 and changes.max() > 0.001


def test_the_factory_policy_picks_each_subject_once_and_near_its_best():
    visits = [visit(steps, steps=steps) for steps in range(5, 32, 3)]
    picks = picks_of(factory_policy(), visits)
    assert [subject.id for pick in picks for subject in pick.subjects] == list(range(1, 10))
    for rows, pick in zip(visits, picks, strict=True):
        assert rows[round(pick.sample.time * 5) % 50, column.QUALITY] > 0.9 * rows[:, column.QUALITY].max()


def test_the_policy_is_not_handed_the_quality_that_it_is_rewarded_for():
    rows = WINDOWS[0].rows.copy()
    rows[:, column.QUALITY] = np.arange(WINDOW_STEPS, 0, -1)
    assert np.array_equal(Window(rows).inputs, WINDOWS[0].inputs)


def test_subjects_at_their_best_together_share_a_picture_whose_box_is_the_leaders():
    [pick] = picks_of(factory_policy(), [visit(1, "vehicle"), visit(2)], starts=[0, 1])
    assert [subject.kind for subject in pick.subjects] == ["person", "vehicle"]
    assert pick.box == pick.subjects[0].box != pick.subjects[1].box


def test_a_silent_policy_drops_a_nuisance_but_cannot_cost_a_protected_subject_its_picture():
    faint_traveller = visit(3, "other", is_protected=True)
    picks = picks_of(with_pick_bias(-100), [visit(1), flag(), faint_traveller, visit(4, "animal", steps=1)])
    assert [pick.subjects[0].id for pick in picks] == [1, 3, 4]


def test_a_policy_that_always_puts_off_cannot_cost_one_either():
    class Dawdler(Policy):
        def rate(self, windows, states):
            outputs = super().rate(windows, states)
            last = np.array([np.flatnonzero(window.present)[-1] for window in windows])[:, None]
            is_later = (np.arange(WINDOW_STEPS) == last) & (last >= STRIDE_STEPS)
            return outputs._replace(probabilities=is_later.astype(np.float32))

    assert len(picks_of(Dawdler(factory_policy().weights), [visit()])) == 1


def test_a_hasty_policy_cannot_cost_a_leaving_subject_its_best_view():
    class Hasty(Policy):
        def rate(self, windows, states):
            outputs = super().rate(windows, states)
            return outputs._replace(probabilities=np.eye(WINDOW_STEPS)[[0] * len(windows)])

    rows = visit(steps=15)
    [pick] = picks_of(Hasty(factory_policy().weights), [rows])
    assert rows[round(pick.sample.time * 5), column.QUALITY] > 0.94 * rows[:, column.QUALITY].max()


@pytest.mark.parametrize(
    ("kind", "later_facing", "pictures"), [("person", 1, 2), ("person", -1, 1), ("vehicle", 1, 1)]
)
def test_a_person_gets_a_second_picture_for_the_front_after_the_back(kind, later_facing, pictures):
    rows = visit(kind=kind, steps=60, speed=0.05)
    rows[:, column.SIZE], rows[:, column.FACING] = rows[30, column.SIZE], np.repeat([-1, later_facing], 30)
    assert len(picks_of(factory_policy(), [remeasured(rows)])) == pictures


@pytest.mark.parametrize(("change_step", "pictures"), [(40, 1), (130, 2)])
def test_a_long_visit_gets_a_picture_when_the_subject_does_something_else(change_step, pictures):
    rows = visit(steps=change_step + 20, speed=0)
    rows[:, column.SIZE] = rows[30, column.SIZE]
    rows[change_step:, column.LOOK] = visit(kind="animal")[0, column.LOOK]
    assert len(picks_of(factory_policy(), [remeasured(rows)])) == pictures


def test_a_split_vote_gives_one_pick_and_a_weak_one_none():
    probabilities = np.zeros(WINDOW_STEPS, np.float32)
    probabilities[[3, 4, 5, 14]] = 0.25, 0.3, 0.25, 0.3
    assert np.flatnonzero(choose(probabilities)).tolist() == [4]

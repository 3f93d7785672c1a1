"""The score, its words, and how many pictures follow from it, on a camera that knows its routine."""

from dataclasses import replace

import numpy as np
import pytest

from edge_summarizer.select import sightings as column
from edge_summarizer.select.routine import PastVisit, Routine
from edge_summarizer.shipped.checkpoints import factory_policy
from tests.support.moments import flag, picks_of, remeasured, visit


def serving(visits):
    return replace(factory_policy(), routine=Routine([PastVisit(rows) for rows in visits]))


@pytest.fixture(scope="module")
def policy():
    return serving(map(visit, range(40)))


def changed(columns, values):
    rows = visit(99)
    rows[:, columns] = values
    return remeasured(rows)


def from_elsewhere():
    rows = visit(99)
    rows[:, column.ORIGIN], rows[:, column.TRAVELLED] = (0.9, 0.1), rows[:, column.TRAVELLED] + 1
    return rows


ONE_FACTOR_CHANGED = {
    "speed": visit(99, speed=0.2, steps=13),
    "direction": visit(99, speed=-0.1),
    "place": visit(99, at=(0.5, 0.3)),
    "size": changed(column.SIZE, np.log((0.4, 0.7))),
    "kind": changed(column.KINDS, (0, 1, 0, 0)),
    "length of stay": changed(column.AGE, 80),
    "look": changed(column.LOOK, visit(kind="animal")[0, column.LOOK]),
    "path": from_elsewhere(),
}


@pytest.mark.parametrize("factor", ONE_FACTOR_CHANGED)
def test_the_reason_names_the_one_factor_that_was_changed(policy, factor):
    first = picks_of(policy, [ONE_FACTOR_CHANGED[factor]])[0]
    assert first.why == f"first picture; unusual {factor}" and first.score > 0.5


def test_with_no_factor_changed_it_is_routine(policy):
    picks = picks_of(policy, map(visit, range(90, 100)))
    assert {each.why for each in picks} == {"first picture; routine here"}
    assert max(each.score for each in picks) < 0.4


def test_a_camera_with_little_history_calls_nothing_routine_or_unusual():
    [pick] = picks_of(serving(map(visit, range(5))), [visit(99, speed=0.3, steps=9)])
    assert pick.why == "first picture" and 0.3 < pick.score < 0.4


def turning(seed, **how):
    """It shows its back and then its front, which earns two pictures where no routine is known."""
    rows = visit(seed, steps=80, speed=0.05, **how)
    rows[:, column.FACING] = np.repeat([-1, 1], 40)
    rows[:, column.SIZE] = rows[40, column.SIZE]
    return remeasured(rows)


def test_a_routine_visit_gets_one_picture_and_an_unusual_one_three_along_its_way():
    policy = serving(map(turning, range(30)))
    assert len(picks_of(factory_policy(), [turning(99)])) == 2
    assert len(picks_of(policy, [turning(99)])) == 1
    story = picks_of(policy, [turning(99, at=(0.5, 0.3))])
    assert len(story) == 3 and min(np.diff([each.sample.time for each in story])) >= 2
    assert all(each.why.endswith("unusual place") for each in story)


def test_a_story_ends_when_its_subject_returns_to_the_routine():
    rows = turning(99)
    rows[:20, column.PLACE.start + 1] -= 0.3
    rows[:20, column.CLARITY], rows[20:, column.CLARITY] = 1, 0.9
    rows = remeasured(rows)
    rows[:, column.ORIGIN] = turning(99)[:, column.ORIGIN]
    picks = picks_of(serving(map(turning, range(30))), [rows])
    assert [each.why for each in picks] == ["first picture; unusual place"]


def test_a_routine_visit_that_turns_unusual_is_sent_again():
    running = visit(99, speed=0.3, steps=15, at=(0.5, 0.6))
    running[:, column.AGE] += 16
    usual, *later = picks_of(serving(map(turning, range(30))), [np.concatenate([turning(99), running])])
    assert usual.score < 0.5 and later and all(each.why.endswith("unusual speed") for each in later)


def test_looks_are_not_compared_with_a_history_that_has_none():
    migrated = [visit(seed) for seed in range(30)]
    for rows in migrated:
        rows[:, column.LOOK] = 0
    assert picks_of(serving(migrated), [visit(99)])[0].score < 0.4


def test_tuned_weights_change_no_score(policy):
    tuned = replace(policy, weights={name: values / 2 for name, values in policy.weights.items()}, version=1)
    once = [visit(99)[12:13], visit(99, at=(0.5, 0.3))[12:13]]
    scores = [each.score for each in picks_of(policy, once)]
    assert [each.score for each in picks_of(tuned, once)] == scores and scores[0] < 0.5 < scores[1]


def test_a_recurring_nuisance_scores_low_before_any_tuning_but_a_person_in_its_place_does_not():
    history = [PastVisit(visit(seed)) for seed in range(40)]
    history += [PastVisit(flag(seed), minutes=9) for seed in range(9)]
    policy = replace(factory_policy(), routine=Routine(history))
    nuisance, person = picks_of(policy, [flag(99), visit(99, speed=0, at=(0.3, 0.3))])
    assert nuisance.score < 0.1 and person.score > 0.6


def test_routine_subjects_share_a_picture_more_readily(policy):
    """The second is still small when the first leaves."""
    pair = [visit(98)[8:13], visit(99)[:15]]
    assert len(picks_of(factory_policy(), pair, starts=[0, 3])) == 2
    [pick] = picks_of(policy, pair, starts=[0, 3])
    assert {each.id for each in pick.subjects} == {1, 2}

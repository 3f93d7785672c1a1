"""The judge's own rules, given what the head believes."""

from types import SimpleNamespace

import numpy as np
import pytest

from edge_summarizer.summary.head import CLASSES, Glance
from edge_summarizer.summary.judge import Case, verdict
from tests.gate.test_rules import GROUND, follow, with_blocks


def case(travels, by_cues, belief, *names):
    track = follow([GROUND] * 20 + [*map(with_blocks, range(40, 80, 5) if travels else [40, 42])])[-1].tracks[
        0
    ]
    found = Case(track, SimpleNamespace())
    found.belief_by_cues, found.belief = by_cues, belief
    found.glances.extend(
        Glance(None, np.log(np.where(np.equal(CLASSES, name), 0.96, 0.01))) for name in names
    )
    return found


@pytest.mark.parametrize(
    ("arguments", "is_subject"),
    [
        pytest.param((False, 0.1, 0.95, "animal"), True, id="the network rescues"),
        pytest.param((True, 0.9, 0.02, "nuisance"), False, id="the network refuses"),
        pytest.param((True, 0.7, 0.4, "nuisance"), True, id="doubt does not refuse a solid traveller"),
        pytest.param((True, 0.7, 0.7), True, id="nor does lack of time"),
        pytest.param((False, 0.7, 0.4, "nuisance"), False, id="what stays in place must convince"),
        pytest.param((True, 0.1, 0.1), False, id="what travels but is not solid must too"),
        pytest.param((False, 0.0, 0.1, "person", "person"), True, id="a person is never background"),
        pytest.param((False, 0.0, 0.1, "vehicle", "vehicle"), False, id="a parked car is"),
    ],
)
def test_verdict(arguments, is_subject):
    assert verdict(case(*arguments))[0] == is_subject


@pytest.mark.parametrize(
    ("travels", "cosine", "is_subject"), [(False, 0.95, False), (False, 0.5, True), (True, 0.95, True)]
)
def test_what_stays_in_place_must_differ_from_its_empty_spot(travels, cosine, is_subject):
    found = case(travels, 0.9, 0.9, "other")
    found.glances[0] = found.glances[0]._replace(embedding=np.ones(1), empty_embedding=np.full(1, cosine))
    assert verdict(found)[0] == is_subject

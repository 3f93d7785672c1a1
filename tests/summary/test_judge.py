"""The judge's own rules, given what the head believes."""

from types import SimpleNamespace

import numpy as np
import pytest

from edge_summarizer.summary.head import CLASSES, Glance
from edge_summarizer.summary.judge import Case, verdict
from tests.gate.test_rules import follow, with_blocks


def case(travels, by_cues, belief, *names):
    [track] = follow(map(with_blocks, range(40, 80, 5) if travels else [40, 42]))[-1].tracks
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

from typing import get_args

import pytest

from edge_summarizer.scene import Scene, scripts
from edge_summarizer.scene.script import NuisanceKind


@pytest.mark.parametrize("seconds", [60, 600])
def test_the_active_share_is_the_share_of_time_with_a_subject_in_view(seconds):
    events = Scene(scripts.active_share(seconds, 0.05)).events
    in_view = sum(event.visible_end - event.visible_start for event in events)
    assert in_view / seconds == pytest.approx(0.05, abs=0.002)


def test_the_hour_has_subjects_during_every_nuisance_and_between_them():
    script = scripts.nuisance_hour()
    events = Scene(script).events
    during = [{n.kind for n in script.nuisances if n.start < event.start < n.end} for event in events]
    assert len(events) == len(script.visits)
    assert set().union(*during) == set(get_args(NuisanceKind))
    assert during.count(set()) >= 10


def test_random_mixes_are_seeded_and_varied():
    assert scripts.random_mix(300, 1) == scripts.random_mix(300, 1) != scripts.random_mix(300, 2)
    mixes = [scripts.random_mix(300, seed) for seed in range(20)]
    visits = [visit for mix in mixes for visit in mix.visits]
    assert {nuisance.kind for mix in mixes for nuisance in mix.nuisances} == set(get_args(NuisanceKind))
    assert any(visit.already_there for visit in visits)
    assert any(visit.stop_seconds > 60 for visit in visits)
    assert any(visit.crossing_seconds < 1 for visit in visits)
    assert any(visit.contrast < 0.5 for visit in visits)


def test_a_random_mix_can_be_drawn_from_start_to_end():
    scene = Scene(scripts.random_mix(240, 3))
    assert len({sample.rgb(96, 54).tobytes() for sample in scene.samples(per_second=1)}) == 240

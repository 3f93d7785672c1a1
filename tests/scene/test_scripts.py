from typing import get_args

import pytest

from edge_summarizer.tools.scene import Scene, scripts
from edge_summarizer.tools.scene.script import Kind, NuisanceKind

HARD_KINDS = {*scripts.HARD_SPELL_KINDS, "blackout"}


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
    assert set().union(*during) == set(get_args(NuisanceKind)) - HARD_KINDS
    assert during.count(set()) >= 10


def test_random_mixes_are_seeded_and_varied():
    assert scripts.random_mix(300, 1) == scripts.random_mix(300, 1) != scripts.random_mix(300, 2)
    mixes = [scripts.random_mix(300, seed) for seed in range(20)]
    visits = [visit for mix in mixes for visit in mix.visits]
    assert {nuisance.kind for mix in mixes for nuisance in mix.nuisances} == set(
        get_args(NuisanceKind)
    ) - HARD_KINDS
    assert any(visit.already_there for visit in visits)
    assert any(visit.stop_seconds > 60 for visit in visits)
    assert any(visit.crossing_seconds < 1 for visit in visits)
    assert any(visit.contrast < 0.5 for visit in visits)


def test_a_random_mix_can_be_drawn_from_start_to_end():
    scene = Scene(scripts.random_mix(240, 3))
    assert len({sample.rgb(96, 54).tobytes() for sample in scene.samples(per_second=1)}) == 240


def test_hard_mixes_hold_every_kind_and_pose():
    assert scripts.hard_mix(300, 1) == scripts.hard_mix(300, 1) != scripts.hard_mix(300, 2)
    mixes = [scripts.hard_mix(300, seed) for seed in range(20)]
    visits = [visit for mix in mixes for visit in mix.visits]
    assert {nuisance.kind for mix in mixes for nuisance in mix.nuisances} == set(get_args(NuisanceKind))
    assert {visit.kind for visit in visits} == set(get_args(Kind))
    for pose in ("runs", "turns_round", "crouches"):
        assert any(getattr(visit, pose) for visit in visits)


def test_the_hard_nuisances_can_be_drawn_and_have_subjects_during_each():
    script = scripts.hard_nuisances()
    scene = Scene(script)
    during = {n.kind for n in script.nuisances for event in scene.events if n.start < event.start < n.end}
    assert len(scene.events) == len(script.visits)
    assert during >= set(scripts.HARD_SPELL_KINDS) and script.spells("blackout")
    assert len({sample.rgb(96, 54).tobytes() for sample in scene.samples(per_second=0.25)}) == 300


def test_a_recurring_day_has_walkers_who_stop_at_the_spot_and_an_intruder_who_returns():
    script = scripts.recurring_day(1800, "flag", 0)
    scene = Scene(script)
    spot = scene.spot("flag")
    stops = [event.box(event.visit.stop_start) for event in scene.events if event.visit.stop_seconds]
    assert stops and all(spot.left < (box.left + box.right) / 2 < spot.right for box in stops)
    intrusions = [visit for visit in script.visits if visit.look == scripts.INTRUDER_LOOK]
    assert len(intrusions) >= 4 and len({(visit.lane, visit.leftward) for visit in intrusions}) == 1
    assert {visit.product_kind for visit in script.visits} == {"person", "vehicle", "animal"}

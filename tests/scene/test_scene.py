from math import ceil
from typing import get_args

import av
import cv2
import numpy as np
import pytest

from edge_summarizer import samples
from edge_summarizer.samples import Box
from edge_summarizer.tools.scene import (
    Nuisance,
    Scene,
    SceneSample,
    Script,
    ScriptedViewChange,
    ScriptedVisit,
    write_video,
)
from edge_summarizer.tools.scene.script import Kind, NuisanceKind, RecurringKind

WIDTH, HEIGHT = 320, 180
EMPTY = Script(60)


def picture(script, time, seed=0):
    return Scene(script, seed).render(time, WIDTH, HEIGHT).astype(int)


def changed(script, time, baseline=EMPTY):
    """Noise depends only on the time, so two scripts differ exactly where something happens."""
    return np.abs(picture(script, time) - picture(baseline, time)).max(axis=2) > 12


def test_a_picture_depends_on_seed_and_time_but_not_on_what_was_drawn_before():
    script = Script(60, [ScriptedVisit("dog", 1)], [Nuisance(kind, 0, 30) for kind in get_args(NuisanceKind)])
    scene = Scene(script)
    scene.render(9, WIDTH, HEIGHT)
    assert np.array_equal(scene.render(4, WIDTH, HEIGHT), picture(script, 4))
    assert np.abs(picture(script, 4, seed=1) - picture(script, 4)).mean() > 5


def test_a_quiet_scene_has_noise_and_a_ticking_clock():
    difference = np.abs(picture(EMPTY, 1) - picture(EMPTY, 2)).max(axis=2)
    assert difference[20:].mean() > 0.5 and difference[20:].max() < 20
    assert difference[:20].max() > 60


@pytest.mark.parametrize("kind", get_args(Kind))
@pytest.mark.parametrize("view_changes", [[], [ScriptedViewChange("moved", 0)]])
def test_the_known_box_holds_the_drawn_subject(kind, view_changes):
    script = Script(60, [ScriptedVisit(kind, 2, leftward=True)], view_changes=view_changes)
    (event,) = Scene(script).events
    time = (event.start + event.end) / 2
    rows, columns = np.nonzero(changed(script, time, Script(60, view_changes=view_changes)))
    drawn = (columns.min() / WIDTH, rows.min() / HEIGHT, columns.max() / WIDTH, rows.max() / HEIGHT)
    assert event.box(time) == pytest.approx(drawn, abs=0.03)


def test_a_subject_is_drawn_only_while_visible():
    script = Script(60, [ScriptedVisit("car", 2, seconds=0.8)])
    (event,) = Scene(script).events
    assert 2 <= event.visible_start < event.start < event.end < event.visible_end <= 2.8
    assert changed(script, event.start).any() and changed(script, event.end).any()
    for time in (event.visible_start - 0.05, event.visible_end + 0.05):
        assert event.box(time) is None and not changed(script, time).any()


def test_a_parked_car_is_two_events_and_a_lingering_person_is_one():
    scene = Scene(
        Script(120, [ScriptedVisit("car", 1, stop_seconds=60), ScriptedVisit("person", 10, stop_seconds=60)])
    )
    arrival, lingering, departure = scene.events
    assert arrival.visit is departure.visit
    assert arrival.end < 10 < 55 < departure.start
    assert arrival.box(20) == arrival.box(50)
    assert scene.events_at(40) == [lingering]
    assert lingering.box(30) != lingering.box(40)


def test_a_car_that_is_there_from_the_start_only_leaves():
    script = Script(60, [ScriptedVisit("car", 0, stop_seconds=30, already_there=True)])
    (departure,) = Scene(script).events
    assert departure.start > 25
    assert changed(script, 0).any() and not changed(script, 40).any()


def test_a_subject_can_return_looking_the_same():
    def second_visit(look):
        return picture(Script(60, [ScriptedVisit("van", 0, look=7), ScriptedVisit("van", 20, look=look)]), 22)

    alone = picture(Script(60, [ScriptedVisit("van", 20, look=7)]), 22)
    assert np.array_equal(second_visit(7), alone)
    assert not np.array_equal(second_visit(8), alone)


@pytest.mark.parametrize("kind", sorted(set(get_args(NuisanceKind)) - {"dusk", "dawn", "flag", "sign"}))
def test_a_nuisance_changes_the_picture_only_during_its_spell_and_is_no_event(kind):
    script = Script(60, nuisances=[Nuisance(kind, 5, 30)])
    assert any(changed(script, time).mean() > 0.005 for time in np.arange(10, 28, 1.4).tolist())
    assert not changed(script, 4).any() and not changed(script, 40).any()
    assert Scene(script).events == []


def test_darkness_stays_from_dusk_to_dawn():
    script = Script(60, nuisances=[Nuisance("dusk", 5, 15), Nuisance("dawn", 40, 50)])
    day, evening, night, later, morning = (picture(script, time).mean() for time in (0, 10, 20, 39, 55))
    assert day > evening > night and night < day / 3
    assert later == pytest.approx(night, abs=1) and morning == pytest.approx(day, abs=1)


def test_a_covered_camera_sees_no_event():
    script = Script(
        60,
        [ScriptedVisit("car", 10), ScriptedVisit("car", 30)],
        view_changes=[ScriptedViewChange("covered", 5, 20)],
    )
    assert [event.visit.start for event in Scene(script).events] == [30]
    assert changed(script, 11).mean() > 0.9


def test_samples_show_the_same_picture_at_any_size():
    drawn = list(Scene(Script(2, [ScriptedVisit("van", -1)])).samples(1280, 720))
    assert [sample.time for sample in drawn] == pytest.approx(np.arange(10) / 5)
    averaged = drawn[4].rgb(1280, 720).reshape(HEIGHT, 4, WIDTH, 4, 3).mean(axis=(1, 3))
    assert np.abs(averaged - drawn[4].rgb(WIDTH, HEIGHT)).mean() < 3
    assert drawn[4].rgb(37, 50).shape == (50, 37, 3)


def test_the_video_has_the_asked_shape_and_shows_the_scene(tmp_path):
    scene = Scene(Script(3, [ScriptedVisit("van", 0)]))
    path = write_video(scene, tmp_path / "yard.mp4", WIDTH, HEIGHT, fps=8, i_frame_seconds=1)
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(24) / 8)
    assert [frame.time for frame in frames if frame.key_frame] == [0, 1, 2]
    assert np.abs(frames[16].to_ndarray(format="rgb24") - picture(scene.script, 2)).mean() < 6


def test_a_crop_is_cut_from_the_full_size_picture():
    sample = SceneSample(Scene(Script(9, [ScriptedVisit("van", 0)])), 2, 640, 360)
    assert np.array_equal(sample.crop(Box(0.25, 0.5, 0.53125, 1), 180), sample.rgb(640, 360)[180:, 160:340])
    for box in (Box(0, 0, 1, 1), Box(1, 1, 1, 1), Box(0.5, 0.1, 0.5, 0.9)):
        assert sample.crop(box, 64).shape == (64, 64, 3)


@pytest.mark.parametrize("kind", get_args(RecurringKind))
@pytest.mark.parametrize("seed", [0, 1])
def test_a_recurring_nuisance_moves_in_gusts_at_its_spot_and_walkers_cross_it(kind, seed):
    scene = Scene(Script(200, [ScriptedVisit("person", 150)], [Nuisance(kind, 10, 130, at=0.3)]), seed)
    still = Scene(Script(200, nuisances=[Nuisance(kind, 190, 200, at=0.3)]), seed)
    spot = scene.spot(kind)
    inside = np.zeros((HEIGHT, WIDTH), bool)
    inside[
        int(spot.top * HEIGHT) : ceil(spot.bottom * HEIGHT), int(spot.left * WIDTH) : ceil(spot.right * WIDTH)
    ] = 1
    moved = np.array(
        [
            cv2.absdiff(scene.render(time, WIDTH, HEIGHT), still.render(time, WIDTH, HEIGHT)).max(axis=2) > 25
            for time in range(0, 140, 2)
        ]
    )
    is_moving = moved.any(axis=(1, 2))
    assert np.count_nonzero(np.diff(is_moving.astype(int)) == 1) == 4 and 0.1 < is_moving.mean() < 0.4
    share = 0.7 if kind == "web" else 0.97  # a web's strand runs up out of its spot
    assert moved[:, inside].sum() > share * moved.sum() and moved[:, inside].mean(axis=1).max() > 0.05
    walker = scene.events[0].box(153.5)
    assert spot.left < walker.right and walker.left < spot.right
    assert min(spot.bottom, walker.bottom) - max(spot.top, walker.top) > (walker.bottom - walker.top) / 4
    assert Scene(EMPTY).spot(kind) is None


def test_a_blackout_is_abrupt_and_hides_all_but_noise_and_the_clock():
    script = Script(60, [ScriptedVisit("van", 8), ScriptedVisit("van", 30)], [Nuisance("blackout", 5, 20)])
    for time in (5, 9.5, 19.99):
        dark = picture(script, time)
        assert dark[20:].max() < 30 and dark[20:].std() > 1 and dark[:20].max() > 100
    assert picture(script, 4.99).mean() > 80 and picture(script, 20).mean() > 80
    assert [event.visit.start for event in Scene(script).events] == [30]


def test_every_kind_of_visit_has_one_of_the_products_kinds():
    assert {ScriptedVisit(kind, 0).product_kind for kind in get_args(Kind)} == set(get_args(samples.Kind))
    assert ScriptedVisit("cyclist", 0).product_kind == "person"


def test_someone_who_turns_round_shows_a_face_only_afterwards():
    visit = ScriptedVisit("person", 0, stop_seconds=10, turns_round=True, size=2, look=1)
    scene = Scene(Script(60, [visit]))

    def skin_share(time):
        left, top, right, bottom = scene.events[0].box(time)
        head = SceneSample(scene, time, 1280, 720).crop(Box(left, top, right, top + (bottom - top) / 8), 32)
        return (head[..., 0].astype(int) - head[..., 1] > 25).mean()

    assert skin_share(visit.turn_time + 1) > 3 * skin_share(visit.turn_time - 1)


def test_someone_who_crouches_is_lower_for_a_while():
    visit = ScriptedVisit("person", 0, stop_seconds=30, crouches=True)
    script, (down, up) = Script(60, [visit]), visit.crouch_span
    times = (down - 1, (down + up) / 2, up + 1)
    before, low, after = tops = [Scene(script).events[0].box(time).top for time in times]
    assert before == after < low - 0.05
    drawn = [np.nonzero(changed(script, time))[0].min() / HEIGHT for time in times]
    assert drawn == pytest.approx(tops, abs=0.015)

"""The whole summarizer, with real weights and the factory policy, on drawn scenes."""

import numpy as np
import pytest

from benchmarks.drawn import judge
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.scene import Nuisance, Scene, Script, ViewChange, Visit
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summary.summarizer import Summarizer
from edge_summarizer.summary.watcher import Watcher
from edge_summarizer.training.rollout import roll_out, watch


class Spoiled:
    """A sample whose pixels pass through a function."""

    def __init__(self, sample, spoil):
        self.time, self.width, self.height = sample.time, sample.width, sample.height
        self.rgb = lambda width, height: spoil(sample.rgb(width, height), sample.time)


@pytest.fixture(scope="module")
def encoder(model_config):
    return load_encoder(model_config)


@pytest.fixture
def summarize(encoder):
    """The scene, and its picks after the opening view. Every pick is checked for delay on the way."""

    def run(script, per_second=5, spoil=lambda picture, time: picture, **settings):
        scene, summarizer, picks = (
            Scene(script, seed=7),
            Summarizer(encoder, factory_policy(), **settings),
            [],
        )
        for sample in scene.samples(per_second=per_second):
            new = summarizer.push(Spoiled(sample, spoil)).picks
            assert all(sample.time - pick.sample.time <= 6 for pick in new)
            picks += new
        opening, *picks = picks + summarizer.flush().picks
        assert (opening.reason, opening.sample.time) == ("scene", 0)
        return scene, picks

    return run


def assert_all_caught_and_nothing_else(scene, picks):
    result = judge(scene, picks)
    assert (result.missed, result.false_times, result.repeats) == ([], [], 0)


def test_a_quiet_scene_gives_only_the_opening_view_and_never_runs_the_network_again(encoder):
    summarizer = Summarizer(encoder, factory_policy())
    steps = [summarizer.push(sample) for sample in Scene(Script(70)).samples()] + [summarizer.flush()]
    assert [pick.reason for step in steps for pick in step.picks] == ["scene"]
    assert sum(step.embedded for step in steps) == 1
    assert not any(step.activity or step.experiences for step in steps)


@pytest.mark.parametrize(
    "kind", ["foliage", "water", "rain", "noise", "shake", "exposure", "clouds", "dusk", "lights", "infrared"]
)
def test_a_nuisance_gives_no_keyframe_and_hides_no_subject(summarize, kind):
    scene, picks = summarize(Script(30, [Visit("person", 13, seconds=8)], [Nuisance(kind, 5, 25)]))
    assert_all_caught_and_nothing_else(scene, picks)
    assert {pick.reason for pick in picks} == {"activity"}


@pytest.mark.parametrize(
    "visit",
    [
        Visit("person", 4, lane="far", size=0.6),
        Visit("person", 4, contrast=0.3),
        Visit("car", 4, contrast=0.3),
        Visit("car", 4, seconds=0.8),
        Visit("dog", 4),
    ],
    ids=["small", "faint", "faint car", "fast", "dog"],
)
def test_a_hard_subject_is_caught(summarize, visit):
    assert_all_caught_and_nothing_else(*summarize(Script(18, [visit])))


@pytest.mark.parametrize("kind", ["person", "van"])
def test_a_passer_by_gives_one_picture_in_which_they_are_whole(summarize, kind):
    scene, [pick] = summarize(Script(18, [Visit(kind, 3)]))
    box = scene.events[0].box(pick.sample.time)
    assert box.left > 0 and box.right < 1
    assert pick.box == pytest.approx(box, abs=0.06)


@pytest.mark.parametrize("kind", ["person", "car"])
def test_one_who_stops_for_long_is_sent_at_most_on_arriving_and_leaving(summarize, kind):
    scene, picks = summarize(Script(105, [Visit(kind, 3, stop_seconds=85)]))
    assert_all_caught_and_nothing_else(scene, picks)
    assert len(picks) <= 2


def test_someone_is_caught_beside_a_parked_car(summarize):
    visits = [Visit("car", 3, stop_seconds=100), Visit("person", 22, seconds=8)]
    _, picks = summarize(Script(34, visits))
    assert [22 < pick.sample.time < 30 for pick in picks] == [False, True]


def test_a_second_visit_is_a_new_event(summarize):
    visits = [Visit("cyclist", 3, look=1), Visit("cyclist", 14, look=1)]
    assert_all_caught_and_nothing_else(*summarize(Script(22, visits)))


@pytest.mark.parametrize("kind", ["person", "car"])
def test_the_spot_that_a_subject_left_after_start_up_is_not_sent(summarize, kind):
    scene, picks = summarize(Script(35, [Visit(kind, 0, stop_seconds=6, already_there=True)]))
    assert_all_caught_and_nothing_else(scene, picks)


@pytest.mark.parametrize("kind", ["moved", "covered"])
def test_a_lasting_change_of_view_gives_one_scene_keyframe(summarize, kind):
    _, [pick] = summarize(Script(25, view_changes=[ViewChange(kind, 8)]))
    assert pick.reason == "scene" and 8 < pick.sample.time < 12


def test_watching_goes_on_in_the_new_view(summarize):
    _, picks = summarize(Script(25, [Visit("cyclist", 15)], view_changes=[ViewChange("moved", 5)]))
    assert [pick.reason for pick in picks] == ["scene", "activity"]


def test_an_ignored_road_gives_nothing_but_the_lawn_is_still_watched(summarize):
    road = [(0, 0.6), (1, 0.6), (1, 1), (0, 1)]
    _, [pick] = summarize(Script(22, [Visit("car", 3), Visit("person", 9, lane="far")]), ignore=[road])
    assert pick.sample.time > 9


def test_sensitivity_decides_about_a_very_faint_subject(summarize):
    script = Script(16, [Visit("person", 3, contrast=0.15)])
    assert [len(summarize(script, sensitivity=level)[1]) for level in (0, 1)] == [0, 1]


def test_a_camera_with_one_frame_a_second_still_catches_subjects_in_time(summarize):
    visits = [Visit("person", 6), Visit("car", 22), Visit("cyclist", 30)]
    assert_all_caught_and_nothing_else(*summarize(Script(45, visits), per_second=1))


def test_the_next_visitor_at_a_door_is_news_although_the_last_one_waited_there(summarize):
    visits = [
        Visit("person", start, seconds=8, stop_seconds=14, stop_at=0.5, look=look)
        for start, look in ((3, 1), (40, 2))
    ]

    def show_only_the_doorstep(picture, time):
        picture[:, :148], picture[:, 176:] = picture[:1, :148], picture[:1, 176:]
        return picture

    _, picks = summarize(Script(66, visits), spoil=show_only_the_doorstep)
    assert {pick.sample.time > 40 for pick in picks} == {False, True}


@pytest.mark.parametrize("pixels", [30, 80])
def test_a_sideways_turn_is_a_change_of_view(summarize, pixels):
    _, [pick] = summarize(
        Script(14), spoil=lambda picture, time: np.roll(picture, pixels * (time > 6), axis=1)
    )
    assert pick.reason == "scene"


def test_light_in_a_pitch_dark_room_is_no_news_but_the_one_who_comes_with_it_is(summarize):
    script = Script(24, [Visit("person", 16.4, seconds=2.4)])
    _, picks = summarize(script, spoil=lambda picture, time: picture * 0 if 6 <= time < 16 else picture)
    assert [(pick.reason, pick.sample.time > 16) for pick in picks] == [("scene", False), ("activity", True)]


def test_scores_are_the_same_whether_samples_come_one_by_one_or_as_one_batch(encoder):
    samples = list(Scene(Script(16, [Visit("person", 1), Visit("car", 5)])).samples())
    summarizer = Summarizer(encoder, factory_policy())
    steps = [summarizer.push(sample) for sample in samples] + [summarizer.flush()]
    batched = roll_out(factory_policy(), watch(Watcher(encoder), samples))
    assert [score for step in steps for score in step.scores] == batched.scores != []

"""The whole summarizer, with real weights and the factory policy, on drawn scenes."""

import numpy as np
import pytest

from benchmarks.drawn import judge
from benchmarks.watched import watch
from edge_summarizer.models.loading import load_models
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.tools.scene import (
    Nuisance,
    Scene,
    SceneSample,
    Script,
    ScriptedViewChange,
    ScriptedVisit,
)
from edge_summarizer.track.places import Places
from edge_summarizer.watcher import Watcher


class Spoiled:
    """A sample whose pixels pass through a function."""

    def __init__(self, sample, spoil):
        self.time, self.width, self.height = sample.time, sample.width, sample.height
        self.rgb = lambda width, height: spoil(sample.rgb(width, height), sample.time)
        self.region = lambda box, width, height: SceneSample.region(self, box, width, height)
        self.crop = lambda box, side: self.region(box, side, side)


def new_summarizer(models, **settings):
    return Summarizer(Watcher(*models, **settings), factory_policy())


def kinds(picks):
    return [subject.kind for pick in picks for subject in pick.subjects]


@pytest.fixture(scope="module")
def models(model_config):
    return load_models(model_config)


@pytest.fixture
def summarize(models):
    """The scene, and its picks after the opening view. Every pick is checked for delay on the way."""

    def run(script, per_second=5, spoil=lambda picture, time: picture, **settings):
        scene, summarizer, picks = (
            Scene(script, seed=7),
            new_summarizer(models, **settings),
            [],
        )
        for sample in scene.samples(640, 360, per_second):
            new = summarizer.push(Spoiled(sample, spoil)).picks
            assert all(sample.time - pick.sample.time <= (6 if per_second > 0.5 else 7.5) for pick in new)
            picks += new
        opening, *picks = picks + summarizer.flush().picks
        assert (opening.reason, opening.sample.time) == ("scene", 0)
        return scene, picks

    return run


def assert_all_caught_and_nothing_else(scene, picks):
    result = judge(scene, picks)
    assert (result.missed, result.false_times, result.repeats) == ([], [], 0)


def test_a_quiet_scene_gives_only_the_opening_view_and_never_runs_the_network_again(models):
    summarizer = new_summarizer(models)
    pushed = [summarizer.push(sample) for sample in Scene(Script(70)).samples()] + [summarizer.flush()]
    assert [pick.reason for results in pushed for pick in results.picks] == ["scene"]
    assert sum(results.embedded for results in pushed) == 1
    assert not any(results.detected or results.activity or results.trails for results in pushed)


@pytest.mark.parametrize(
    "kind",
    [
        "foliage",
        "water",
        "rain",
        "noise",
        "shake",
        "exposure",
        "clouds",
        "dusk",
        "lights",
        "infrared",
        "drops",
        "headlights",
        "snow",
        "beacon",
    ],
)
def test_a_nuisance_gives_no_keyframe_and_hides_no_subject(summarize, kind):
    scene, picks = summarize(Script(30, [ScriptedVisit("person", 13, seconds=8)], [Nuisance(kind, 5, 25)]))
    assert_all_caught_and_nothing_else(scene, picks)
    assert {pick.reason for pick in picks} == {"activity"}


def test_insects_at_the_lens_hide_no_subject_and_seldom_get_a_picture(summarize):
    scene, picks = summarize(
        Script(30, [ScriptedVisit("person", 13, seconds=8)], [Nuisance("insects", 5, 25)])
    )
    result = judge(scene, picks)
    assert not result.missed and len(result.false_times) <= 1


@pytest.mark.parametrize(
    "visit",
    [
        ScriptedVisit("person", 4, lane="far", size=0.6),
        ScriptedVisit("person", 4, contrast=0.3),
        ScriptedVisit("car", 4, contrast=0.3),
        ScriptedVisit("car", 4, seconds=0.8),
        ScriptedVisit("dog", 4),
    ],
    ids=["small", "faint", "faint car", "fast", "dog"],
)
def test_a_hard_subject_is_caught(summarize, visit):
    assert_all_caught_and_nothing_else(*summarize(Script(18, [visit])))


@pytest.mark.parametrize("kind", ["person", "van"])
def test_a_passer_by_gives_one_picture_in_which_they_are_whole(summarize, kind):
    scene, [pick] = summarize(Script(18, [ScriptedVisit(kind, 3)]))
    box = scene.events[0].box(pick.sample.time)
    assert box.left > 0 and box.right < 1
    assert pick.box == pytest.approx(box, abs=0.06)


@pytest.mark.parametrize("kind", ["person", "car"])
def test_one_who_stops_for_long_is_sent_at_most_on_arriving_and_leaving(summarize, kind):
    scene, picks = summarize(Script(105, [ScriptedVisit(kind, 3, stop_seconds=85)]))
    assert_all_caught_and_nothing_else(scene, picks)
    assert len(picks) <= 2


def test_someone_is_caught_beside_a_parked_car(summarize):
    visits = [ScriptedVisit("car", 3, stop_seconds=100), ScriptedVisit("person", 22, seconds=8)]
    _, picks = summarize(Script(34, visits))
    assert [22 < pick.sample.time < 30 for pick in picks] == [False, True]


def test_a_second_visit_is_a_new_event(summarize):
    visits = [ScriptedVisit("cyclist", 3, look=1), ScriptedVisit("cyclist", 14, look=1)]
    assert_all_caught_and_nothing_else(*summarize(Script(22, visits)))


@pytest.mark.parametrize("kind", ["person", "car"])
def test_the_spot_that_a_subject_left_after_start_up_is_not_sent(summarize, kind):
    scene, picks = summarize(Script(35, [ScriptedVisit(kind, 0, stop_seconds=6, already_there=True)]))
    assert_all_caught_and_nothing_else(scene, picks)


@pytest.mark.parametrize("kind", ["moved", "covered"])
def test_a_lasting_change_of_view_gives_one_scene_keyframe(summarize, kind):
    _, [pick] = summarize(Script(25, view_changes=[ScriptedViewChange(kind, 8)]))
    assert pick.reason == "scene" and 8 < pick.sample.time < 12
    assert pick.change == ("moved" if kind == "moved" else None)


def test_watching_goes_on_in_the_new_view(summarize):
    _, picks = summarize(
        Script(25, [ScriptedVisit("cyclist", 15)], view_changes=[ScriptedViewChange("moved", 5)])
    )
    assert [pick.reason for pick in picks] == ["scene", "activity"]


def test_an_ignored_road_gives_nothing_but_the_lawn_is_still_watched(summarize):
    road = [(0, 0.6), (1, 0.6), (1, 1), (0, 1)]
    _, [pick] = summarize(
        Script(22, [ScriptedVisit("car", 3), ScriptedVisit("person", 9, lane="far")]), ignore=[road]
    )
    assert pick.sample.time > 9


def test_sensitivity_decides_about_a_very_faint_subject(summarize):
    script = Script(16, [ScriptedVisit("person", 3, contrast=0.07)])
    assert [bool(summarize(script, sensitivity=level)[1]) for level in (0, 1)] == [False, True]


@pytest.mark.parametrize("per_second", [1, 0.4])
def test_a_slow_camera_still_catches_subjects_in_time(summarize, per_second):
    visits = [
        ScriptedVisit("person", 11, seconds=16),
        ScriptedVisit("car", 38.5),
        ScriptedVisit("cyclist", 52),
    ]
    assert_all_caught_and_nothing_else(*summarize(Script(65, visits), per_second=per_second))


def test_the_next_visitor_at_a_door_is_news_although_the_last_one_waited_there(summarize):
    visits = [
        ScriptedVisit("person", start, seconds=8, stop_seconds=14, stop_at=0.5, look=look)
        for start, look in ((3, 1), (40, 2))
    ]

    def show_only_the_doorstep(picture, time):
        left, right = (picture.shape[1] * edge // 320 for edge in (148, 176))
        picture[:, :left], picture[:, right:] = picture[:1, :left], picture[:1, right:]
        return picture

    _, picks = summarize(Script(66, visits), spoil=show_only_the_doorstep)
    assert {pick.sample.time > 40 for pick in picks} == {False, True}


@pytest.mark.parametrize("pixels", [30, 80])
def test_a_sideways_turn_is_a_change_of_view(summarize, pixels):
    _, [pick] = summarize(
        Script(14),
        spoil=lambda picture, time: np.roll(picture, pixels * picture.shape[1] // 320 * (time > 6), axis=1),
    )
    assert pick.reason == "scene"


def test_light_in_a_pitch_dark_room_is_no_news_but_the_one_who_comes_with_it_is(summarize):
    script = Script(24, [ScriptedVisit("person", 16.4, seconds=2.4)])
    _, picks = summarize(script, spoil=lambda picture, time: picture * 0 if 6 <= time < 16 else picture)
    assert [(pick.reason, pick.sample.time > 16) for pick in picks] == [("scene", False), ("activity", True)]


def test_picks_are_the_same_whether_samples_come_one_by_one_or_as_one_batch(models):
    samples = list(Scene(Script(16, [ScriptedVisit("person", 1), ScriptedVisit("car", 5)])).samples(640, 360))
    summarizer = new_summarizer(models)
    pushed = [summarizer.push(sample) for sample in samples] + [summarizer.flush()]
    live, batched = (
        [pick for results in pushed for pick in results.picks],
        watch(samples, models).picks(factory_policy()),
    )
    assert [(pick.sample.time, pick.subjects) for pick in live] == [
        (pick.sample.time, pick.subjects) for pick in batched
    ]
    assert sorted(kinds(live)) == ["person", "vehicle"] and not summarizer.waiting


def test_each_subject_has_its_name_its_own_box_and_a_new_id(summarize):
    visits = [
        ScriptedVisit("person", 2, seconds=7),
        ScriptedVisit("van", 4, leftward=True),
        ScriptedVisit("person", 11, seconds=5),
        ScriptedVisit("deer", 17, seconds=6),
    ]
    scene, picks = summarize(Script(26, visits))
    subjects = {subject.id: (subject, pick.sample.time) for pick in picks for subject in pick.subjects}
    assert [subjects[number][0].kind for number in (1, 2, 3, 4)] == ["person", "vehicle", "person", "animal"]
    for event, (_, (subject, time)) in zip(scene.events, sorted(subjects.items()), strict=True):
        assert subject.box.iou(event.box(time)) > 0.5


def test_something_solid_that_has_no_name_is_sent_all_the_same(summarize):
    scene, picks = summarize(Script(16, [ScriptedVisit("cart", 3)]))
    assert_all_caught_and_nothing_else(scene, picks)


def test_a_traveller_is_sent_as_other_when_there_is_no_detector(models):
    samples = Scene(Script(10, [ScriptedVisit("car", 2)])).samples(640, 360)
    assert kinds(watch(samples, models._replace(detector=None)).picks(factory_policy())) == ["other"]


def test_people_who_walk_side_by_side_are_two_subjects(summarize):
    _, picks = summarize(
        Script(
            16,
            [ScriptedVisit("person", 2, size=1.3, look=1), ScriptedVisit("person", 2.65, size=1.3, look=2)],
        )
    )
    assert len({subject.id for pick in picks for subject in pick.subjects}) == 2


def test_someone_who_came_in_the_dark_and_stands_still_is_sent_when_the_light_returns(summarize):
    script = Script(
        26, [ScriptedVisit("person", 7, seconds=4, size=1.5, stop_seconds=30)], [Nuisance("blackout", 5, 16)]
    )
    _, picks = summarize(script)
    assert [pick.is_dark for pick in picks] == [True, False] and kinds(picks) == ["person"]


def test_a_light_that_goes_off_after_each_visitor_gives_two_dark_pictures_and_all_visitors(summarize):
    starts = range(3, 50, 10)
    visits = [ScriptedVisit("person", start, seconds=4, look=start) for start in starts]
    _, picks = summarize(
        Script(53, visits, [Nuisance("blackout", start + 5, start + 10) for start in starts])
    )
    assert sum(pick.is_dark for pick in picks) == 2 and kinds(picks) == ["person"] * 5


@pytest.mark.parametrize("is_taken", [True, False])
def test_the_view_after_a_cover_is_sent_if_something_was_taken(summarize, is_taken):
    def with_box(picture, time):
        if time < 8 or (time >= 12 and not is_taken):
            height, width = picture.shape[:2]
            picture[height // 2 : 2 * height // 3, width // 5 : width // 3] = 200, 40, 160
        return picture if not 5 <= time < 12 else picture * 0

    _, picks = summarize(Script(18), spoil=with_box)
    assert [(pick.reason, pick.is_dark) for pick in picks] == [
        ("scene", True),
        *[("scene", False)] * is_taken,
    ]
    assert [pick.change for pick in picks] == [None, *["taken"] * is_taken]


def test_a_covered_lens_is_a_lasting_state_although_the_clock_ticks(models):
    summarizer, scene = (
        new_summarizer(models),
        Scene(Script(30, view_changes=[ScriptedViewChange("covered", 4, 24)])),
    )
    blind = [sample.time for sample in scene.samples(640, 360) if summarizer.push(sample).is_blind]
    assert blind == pytest.approx(np.arange(6, 23.9, 0.2))


def test_a_change_in_an_ignored_part_is_no_change_of_view(summarize):
    def with_screen(picture, time):
        width = picture.shape[1] * 4 // 5
        picture[:, :width] = picture[::-1, :width] if time > 4 else picture[:, :width]
        return picture

    screen = [(0, 0), (0.8, 0), (0.8, 1), (0, 1)]
    assert [len(summarize(Script(10), spoil=with_screen, ignore=ignore)[1]) for ignore in ([], [screen])] == [
        1,
        0,
    ]


def test_exposure_is_still_matched_when_most_of_the_picture_is_hidden(models):
    def hidden_and_brighter(picture, time):
        picture = (picture * (0.7 if time < 4 else 0.9)).astype(np.uint8)
        picture[:, : picture.shape[1] * 3 // 5] = 0
        return picture

    summarizer = new_summarizer(models, ignore=[[(0, 0), (0.6, 0), (0.6, 1), (0, 1)]])
    pushed = [
        summarizer.push(Spoiled(each, hidden_and_brighter)) for each in Scene(Script(8)).samples(640, 360)
    ]
    assert sum(results.embedded for results in pushed) == 1 and not any(
        results.activity for results in pushed
    )


def test_a_subject_is_sent_again_in_each_new_zone_and_its_passages_are_told(models):
    zones = {"gate": [(0.75, 0), (1, 0), (1, 1), (0.75, 1)], "roof": [(0, 0), (1, 0), (1, 0.1)]}
    summarizer = new_summarizer(models, places=Places(zones))
    pushed = [
        summarizer.push(sample)
        for sample in Scene(Script(22, [ScriptedVisit("person", 2, seconds=14)])).samples(640, 360)
    ]
    assert [
        (each.id, each.zones) for results in pushed for pick in results.picks for each in pick.subjects
    ] == [
        (1, ()),
        (1, ("gate",)),
    ]
    first, *_, last = passages = [each for results in pushed for each in results.passages]
    assert (first.event, last.event, last.subject.kind) == ("arrived", "left", "person") and first.time < 4.5
    assert last.stayed_seconds == pytest.approx(13.5, abs=1.5) and {each.subject.id for each in passages} == {
        1
    }

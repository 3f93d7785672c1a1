"""Who is a subject, and under which id."""

import numpy as np
import pytest

from edge_summarizer.track.places import Places
from tests.support.blocks import GREEN, RED, YELLOW, Block, ColourDetector, Watched, car, picture_of


def walker(time, start=2, speed=30, **looks):
    return Block(speed * (time - start) - 15, **looks)


def test_a_walker_is_one_person_from_soon_after_coming_in():
    watched = Watched(lambda time: [walker(time)], 16)
    [arrived, left] = watched.passages
    assert (arrived.event, arrived.subject.kind, left.subject.id) == ("arrived", "person", arrived.subject.id)
    assert arrived.time < 3.2 and left.stayed_seconds == pytest.approx(11, abs=1)


@pytest.mark.parametrize("thing", [car(150), Block(150, RED)], ids=["parked car", "mannequin"])
def test_what_was_there_all_along_is_no_subject_when_someone_passes_it_or_light_falls_on_it(thing):
    def scene(time):
        picture = picture_of(thing, walker(time, top=80))
        if 16 < time < 19:
            picture[40:130, 120:230] = picture[40:130, 120:230] * 0.7 + 30
        return picture

    assert Watched(scene, 22).kinds == ["person"]


def test_a_parked_car_is_a_subject_from_when_it_drives_off():
    watched = Watched(lambda time: [walker(time, top=120), car(150 + 60 * max(time - 20, 0))], 28)
    assert watched.kinds == ["person", "vehicle"] and watched.left[1].stayed_seconds < 4


@pytest.mark.parametrize("is_seen_at_rest", [True, False])
def test_someone_who_stops_is_still_there_under_the_same_id(is_seen_at_rest):
    detector = ColourDetector()

    def scene(time):
        detector.is_working = is_seen_at_rest or not 13 < time < 60
        passer = walker(time, 30, colour=GREEN, top=10, height=14)
        return [walker(min(time, 7) + max(time - 60, 0)), passer]

    person = next(each for each in Watched(scene, 70, detector=detector).left if each.subject.id == 1)
    assert person.subject.kind == "person" and person.stayed_seconds == pytest.approx(64, abs=1.5)


def test_two_who_cross_keep_their_ids():
    watched = Watched(lambda time: [walker(time), Block(335 - 30 * (time - 2.4), RED, top=76)], 16)
    assert [(each.subject.id, round(each.subject.box.left)) for each in watched.left] == [(1, 1), (2, 0)]


@pytest.mark.parametrize(("colour_after", "ids"), [(YELLOW, 1), (RED, 2)])
def test_one_who_comes_out_from_behind_a_wall_keeps_the_id_only_if_it_is_the_same_person(colour_after, ids):
    def scene(time):
        picture = picture_of(walker(time, colour=YELLOW if time < 7.5 else colour_after))
        picture[50:120, 100:220] = 60
        return picture

    assert Watched(scene, 16).kinds == ["person"] * ids


def test_a_like_car_that_comes_in_where_the_last_one_left_is_another():
    watched = Watched(lambda time: [car(100 * min(time - 2, 9.4 - time) - 50)], 12)
    assert watched.kinds == ["vehicle"] * 2


@pytest.mark.parametrize(("size", "kind"), [((14, 36), "person"), ((30, 16), "other")])
def test_a_traveller_that_the_detector_misses_is_sent_and_is_a_doubtful_person_if_upright(size, kind):
    [left] = Watched(lambda time: [walker(time, colour=GREEN, width=size[0], height=size[1])], 11).left
    assert left.subject.kind == kind and (left.subject.confidence < 0.5) == (kind == "person")


def test_without_a_detector_travellers_are_still_subjects():
    watched = Watched(lambda time: [car(80 * (time - 2) - 50)], 9, detector=False)
    assert watched.kinds == ["other"] and not watched.count("detected")


def test_a_reflection_is_no_subject_and_enters_no_zone():
    pool = Places({"pool": [(0, 0.65), (1, 0.65), (1, 1), (0, 1)]})
    [left] = Watched(lambda time: [walker(time), walker(time, colour=GREEN, top=112)], 16, places=pool).left
    assert left.subject.zones == ()


def test_one_box_that_takes_in_a_shadow_enters_no_zone():
    class Fooled(ColourDetector):
        found = 0

        def __call__(self, picture):
            boxes, scores = super().__call__(picture)
            self.found += len(boxes)
            boxes[:, 3] += (self.found == 2) * (boxes[:, 3] - boxes[:, 1]) * 0.6
            return boxes, scores

    lawn = Places({"lawn": [(0, 0.68), (1, 0.68), (1, 1), (0, 1)]})
    assert [
        each.subject.zones
        for each in Watched(lambda time: [walker(time)], 8, detector=Fooled(), places=lawn).left
    ] == [()]


def test_a_fast_car_enters_every_strip_and_crosses_every_line_on_its_way():
    strips = {
        name: [(x, 0), (x + 0.01, 0), (x + 0.01, 1), (x, 1)]
        for name, x in zip("abc", (0.3, 0.34, 0.7), strict=True)
    }
    places = Places(strips, {"gate": [(0.5, 1), (0.5, 0)]})
    [left] = Watched(lambda time: [car(170 * (time - 2) - 50)], 6, places=places).left
    assert left.subject.zones == ("a", "b", "c")
    assert [(each.line, each.direction) for each in left.subject.crossed] == [("gate", "in")]


@pytest.mark.parametrize("per_second", [1, 0.4])
def test_a_slow_camera_keeps_one_id(per_second):
    assert Watched(lambda time: [walker(time, 10, speed=10)], 50, per_second).kinds == ["person"]


def test_the_ground_alone_never_costs_a_call_and_one_at_rest_costs_none_either():
    watched = Watched(lambda time: [walker(min(time, 15), start=10)], 60)
    assert watched.count("detected", end=10) == watched.count("detected", start=22) == 0
    assert watched.count("detected", 10, 22) and watched.count("embedded", start=1) <= 3


def test_a_crowd_costs_at_most_two_and_a_half_calls_a_second():
    watched = Watched(
        lambda time: [car((140 * time + 130 * lane) % 400 - 50, top=20 + 40 * lane) for lane in range(3)], 24
    )
    assert 40 < watched.count("detected", 4, 24) <= 2.5 * 20 + 5


def test_something_that_sways_in_place_is_shown_to_the_detector_seldom():
    watched = Watched(lambda time: [Block(100 + 4 * np.sin(5 * time), GREEN)] * int(time > 2), 62)
    assert not watched.kinds and 0 < watched.count("detected") < 20


def test_a_host_that_is_behind_calls_the_detector_less_counts_that_and_loses_no_visit():
    def scene(time):
        return [walker(time), car(90 * (time - 6) - 50, top=130), walker(time, 14, colour=RED)]

    idle, behind = (Watched(scene, 28, lag=lambda time, lag=lag: lag) for lag in (0, 1))
    assert idle.kinds == ["person", "vehicle", "person"] and len(behind.kinds) == 3
    assert behind.count("detected") < idle.count("detected") / 4
    assert behind.count("postponed") > idle.count("postponed") == 0


@pytest.mark.parametrize(("speed", "subjects"), [(20, 1), (230, 2)], ids=["a reflection", "a cyclist"])
def test_something_unnamed_beside_a_walker_is_a_subject_only_if_it_is_far_faster(speed, subjects):
    def scene(time):
        beside = Block(170 + speed * (time - 11), GREEN, top=130, width=50, height=30)
        return [walker(time, speed=20, top=10, width=44, height=100), beside]

    assert len(Watched(scene, 14).kinds) == subjects

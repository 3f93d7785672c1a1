"""Things that are left or taken, and tampering, with the real chooser on coloured blocks."""

import numpy as np
import pytest

from benchmarks.watched import watch
from edge_summarizer.messages.message import Header
from edge_summarizer.samples import Box
from edge_summarizer.shipped.checkpoints import factory_policy
from tests.support.blocks import (
    GREEN,
    HEIGHT,
    RED,
    WIDTH,
    YELLOW,
    Block,
    ColourDetector,
    Still,
    car,
    encode,
    picture_of,
)

PARCEL = Block(150, GREEN, top=96, width=14, height=10)


def scene_picks(scene, seconds):
    """Those after the opening view."""
    shown = ((scene(time), time) for time in np.arange(0, seconds, 0.2).round(3))
    samples = (
        Still(each if isinstance(each, np.ndarray) else picture_of(*each), time) for each, time in shown
    )
    picks = watch(samples, (encode, ColourDetector())).picks(factory_policy())
    return [each for each in picks if each.reason == "scene"][1:]


def courier(time):
    """Stands at the parcel's spot from 7.5 to 12 s."""
    return Block(30 * (min(time, 7.5) + max(time - 12, 0) - 2) - 15)


@pytest.mark.parametrize("change", ["left", "taken"])
def test_a_parcel_gives_one_keyframe_within_a_minute_that_frames_it_and_names_who_did_it(change):
    def scene(time):
        parcels = [PARCEL] if (time > 10) == (change == "left") else []
        return (
            [*parcels, courier(time), Block(30 * (time - 15), RED, top=10)]
            if time > 15
            else [*parcels, courier(time)]
        )

    [pick] = scene_picks(scene, 90)
    assert (pick.change, [each.id for each in pick.subjects]) == (change, [1]) and pick.sample.time < 50
    header = Header.of_pick(pick, "door", "2026-05-04T12:00:00Z", 0, (WIDTH, HEIGHT))
    assert (
        header.change == change
        and header.box.iou(Box(150 / WIDTH, 96 / HEIGHT, 164 / WIDTH, 106 / HEIGHT)) > 0.5
    )


def lamp(time):
    picture = picture_of()
    if time > 5:
        picture[60:110, 100:170] = picture[60:110, 100:170] * 1.7
    return picture


@pytest.mark.parametrize(
    "scene",
    [
        lamp,
        lambda time: [car(min(60 * (time - 2) - 50, 150))],
        lambda time: [car(150 + 60 * max(time - 5, 0))],
        lambda time: [courier(min(time, 8))],
        lambda time: [Block(150 + 30 * max(time - 8, 0))],
        lambda time: [PARCEL] * int(5 < time < 15),
    ],
    ids=["light", "parks", "drives off", "sits down", "gets up", "put down for a moment"],
)
def test_nothing_else_that_lasts_is_a_thing(scene):
    assert scene_picks(scene, 50) == []


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ([], [PARCEL], "left"),
        ([PARCEL], [], "taken"),
        ([], [car(150)], None),
        ([car(150)], [], None),
        ([Block(150)], [], None),
    ],
    ids=["parcel left", "parcel taken", "parks", "drives off", "gets up"],
)
def test_any_change_in_the_dark_gets_a_picture_but_only_a_thing_is_left_or_taken(before, after, change):
    picks = scene_picks(lambda time: before if time < 3 else 0 * picture_of() if time < 9 else after, 14)
    assert [(each.is_dark, each.change) for each in picks] == [(True, None), (False, change)]


def test_a_cover_that_passes_for_a_subject_is_told_within_half_a_minute():
    def scene(time):
        holes = np.outer(np.arange(HEIGHT) % 22 > 12, np.arange(WIDTH) % 32 > 18)
        return np.multiply.outer(~holes, YELLOW).astype(np.uint8) if time > 6 else [courier(time)]

    [pick] = scene_picks(scene, 45)
    assert 20 < pick.sample.time < 36

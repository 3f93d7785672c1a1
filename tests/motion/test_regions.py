"""What the motion stage makes of a block."""

import pytest

from edge_summarizer.motion.detector import is_thing
from edge_summarizer.motion.subtractor import Subtractor
from edge_summarizer.samples import WHOLE, Box
from tests.support.blocks import GROUND, Block, picture_of


def follow(pictures, first=GROUND, subjects=(), seconds=0.2):
    subtractor = Subtractor(first, 0, 0.5, ())
    return [subtractor.subtract(each, step * seconds, subjects) for step, each in enumerate(pictures, 1)]


def at(left):
    return picture_of(Block(left))


@pytest.mark.parametrize(("lefts", "expected"), [(range(40, 80, 5), True), ([40, 45, 50, 45] * 3, False)])
def test_going_somewhere_is_travel_and_swaying_is_not(lefts, expected):
    assert follow([GROUND] * 20 + [*map(at, lefts)])[-1].regions[0].travels == expected


def test_a_subject_is_kept_out_of_the_background_and_anything_else_joins_it():
    kept, joined = (follow([GROUND] * 20 + [at(50)] * 45, subjects=boxes)[-1] for boxes in ([WHOLE], []))
    assert len(kept.regions) == 1 and not joined.regions


def test_the_spot_that_something_left_is_vacated_and_counts_as_taken():
    *_, last = [
        each for motion in follow([at(50)] * 30 + [GROUND] * 5, first=at(50)) for each in motion.regions
    ]
    assert last.is_vacated and is_thing(last)


def test_a_patch_that_shows_the_ground_is_light_and_not_a_thing():
    lit = GROUND.copy()
    lit[40:140, 100:200] = lit[40:140, 100:200] * 1.9
    motions = follow([GROUND] * 20 + [lit] * 5)[20:]
    light = next(each for motion in motions for each in motion.regions if each.is_still)
    assert (
        light.is_new_light
        and not is_thing(light)
        and not motions[0].foreground(Box(0.35, 0.3, 0.6, 0.7)).stirs
    )


def test_the_foreground_under_another_subject_is_not_its_own():
    motion = follow([GROUND] * 20 + [at(50)])[-1]
    box = motion.box(motion.regions[0].blob.rect)
    assert motion.foreground(box).is_new and not motion.foreground(box, [box.grown(0.2)]).stirs


def test_a_region_lasts_on_a_camera_with_a_frame_every_two_and_a_half_seconds():
    motions = follow([GROUND] * 9 + [*map(at, range(20, 250, 45))], seconds=2.5)
    assert [len(motion.regions[0].path) for motion in motions[9:]] == [1, 2, 3, 4, 5, 6]

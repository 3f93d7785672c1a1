"""The hand-set rules, on a block that a real gate follows."""

import numpy as np
import pytest

from edge_summarizer.gate import rules
from edge_summarizer.gate.gate import Gate

GROUND = np.kron(
    np.random.default_rng(0).integers(90, 130, (45, 80, 1), np.uint8), np.ones((4, 4, 3), np.uint8)
)


def with_blocks(*lefts, width=12, height=30):
    picture = GROUND.copy()
    for left in lefts:
        picture[70 : 70 + height, left : left + width] = 250, 220, 30
    return picture


def follow(pictures, first=GROUND, kind=None, seconds=0.2):
    """Each observation. With a `kind`, all tracks are taken for such subjects."""
    gate, observations = Gate(first, 0, 0.5, ()), []
    for step, picture in enumerate(pictures, 1):
        observations.append(gate.observe(picture, step * seconds))
        for track in observations[-1].tracks if kind else ():
            track.is_subject, track.kind = True, kind
        gate.learn()
    return observations


def test_a_speck_is_worth_judging_only_when_it_is_seen_again():
    speck = with_blocks(50, width=4, height=4)
    assert [rules.is_worth_judging(*follow([speck] * count)[-1].tracks) for count in (1, 2)] == [False, True]
    assert rules.is_worth_judging(*follow([with_blocks(50)])[-1].tracks)


@pytest.mark.parametrize(("lefts", "expected"), [(range(40, 80, 5), True), ([40, 45, 50, 45] * 3, False)])
def test_going_somewhere_is_travel_and_swaying_is_not(lefts, expected):
    assert rules.has_travelled(follow([GROUND] * 20 + [*map(with_blocks, lefts)])[-1].tracks[0]) == expected


@pytest.mark.parametrize(
    ("lefts", "company", "expected"),
    [
        ([50, 50, 50, 52, 52, 52] * 2, [], True),
        ([50, 52] * 3, [], False),
        ([50, 50, 50, 52, 52, 52] * 2, [110, 170, 230], False),
    ],
    ids=["figure", "too brief", "drops"],
)
def test_staying_takes_two_seconds_some_stirring_and_little_company(lefts, company, expected):
    pictures = [with_blocks(left, *(left + other for other in company)) for left in lefts]
    tracks = follow([GROUND] * 20 + pictures, kind="other")[-1].tracks
    assert any(rules.has_come_to_stay(track, tracks) for track in tracks) == expected


@pytest.mark.parametrize(("kind", "seconds"), [("vehicle", 1.5), ("person", 10)])
def test_a_subject_that_stands_still_becomes_scenery_and_a_vehicle_does_so_soon(kind, seconds):
    [rested] = [seen for seen in follow([with_blocks(50)] * 60, kind=kind) if seen.ended]
    assert rested.time == pytest.approx(0.2 + seconds, abs=0.25) and rules.is_at_rest(*rested.ended)


def test_a_subject_is_kept_out_of_the_background_and_any_other_track_fades():
    kept, faded = (follow([with_blocks(50)] * 45, kind=kind)[-1].tracks for kind in ("person", None))
    assert sum(track.blob.strength for track in faded) < kept[0].blob.strength / 2


def test_the_spot_that_something_left_is_vacated_and_counts_as_taken():
    observations = follow([with_blocks(50)] * 30 + [GROUND] * 5, first=with_blocks(50))
    [track] = [track for seen in observations for track in seen.ended]
    assert rules.is_vacated(track) and rules.is_left_or_taken(track)


def test_a_patch_that_shows_the_ground_is_light_and_not_a_thing():
    lit = GROUND.copy()
    lit[40:140, 100:200] = lit[40:140, 100:200] * 1.9
    track, *_ = [track for seen in follow([lit] * 5) for track in seen.ended]
    assert rules.is_new_light(track) and not rules.is_left_or_taken(track)


def test_a_track_lasts_on_a_camera_with_a_frame_every_two_and_a_half_seconds():
    observations = follow([GROUND] * 9 + [*map(with_blocks, range(20, 250, 45))], seconds=2.5)
    assert [seen.tracks[0].number for seen in observations[9:]] == [1] * 6


def test_subjects_who_meet_keep_their_own_parts_of_the_blob():
    pictures = [with_blocks(100 + 2 * min(step, 9), 148 - 2 * min(step, 9)) for step in range(12)]
    boxes = sorted(
        (track.number, track.blob.rect.width) for track in follow(pictures, kind="other")[-1].tracks
    )
    assert [number for number, _ in boxes] == [1, 2] and all(width < 17 for _, width in boxes)


@pytest.mark.parametrize(("kind", "count"), [("person", 2), ("vehicle", 1)])
def test_two_upright_figures_who_hold_hands_are_parted_if_they_are_people(kind, count):
    pictures = [with_blocks(left, left + 20) for left in range(40, 60, 4)]
    for picture, left in zip(pictures, range(40, 60, 4), strict=True):
        picture[82:87, left : left + 30] = 250, 220, 30
    assert len(follow(pictures, kind=kind)[-1].tracks) == count

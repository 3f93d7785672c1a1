from functools import reduce

import pytest

from edge_summarizer.samples import Box
from edge_summarizer.track.places import Places, Route

GATE = Places(lines={"gate": [(0.2, 0.6), (0.7, 0.6)]})
LAWN = Places({"lawn": [(0.5, 0.5), (0.99, 0.5), (0.99, 0.99), (0.5, 0.99)]})


def route_of(places, *feet):
    return reduce(places.follow, [Box(x - 0.05, y - 0.3, x + 0.05, y) for x, y in feet], Route())


@pytest.mark.parametrize(
    ("heights", "directions"),
    [
        ([0.4, 0.8], ["in"]),
        ([0.8, 0.4], ["out"]),
        ([0.4, 0.8, 0.4], ["in", "out"]),
        ([0.4, 0.59, 0.62, 0.58, 0.63, 0.6, 0.57, 0.8], ["in"]),
        ([0.4, 0.62, 0.58, 0.4], []),
        ([0.59, 0.8], ["in"]),
    ],
    ids=["down", "up", "there and back", "dithers", "turns back", "starts close"],
)
def test_a_line_counts_each_clear_crossing_once(heights, directions):
    crossed = route_of(GATE, *((0.5, y) for y in heights)).crossed
    assert [each.direction for each in crossed] == directions


def test_going_round_the_end_of_a_line_is_no_crossing():
    assert not route_of(GATE, (0.5, 0.4), (0.9, 0.4), (0.9, 0.8), (0.5, 0.8)).crossed


def test_lines_that_one_step_crosses_are_listed_in_its_order():
    places = Places(lines={"far": [(0, 0.7), (1, 0.7)], "near": [(0, 0.5), (1, 0.5)]})
    assert [each.line for each in route_of(places, (0.5, 0.3), (0.5, 0.9)).crossed] == ["near", "far"]


def test_feet_that_the_edge_cuts_off_are_in_a_zone_that_ends_just_short_of_it():
    assert route_of(LAWN, (0.7, 1)).zones == ("lawn",)


def test_a_zone_stays_entered_and_is_left_only_by_a_clear_step():
    at_the_edge, outside = (route_of(LAWN, (0.6, 0.7), (x, 0.7)) for x in (0.48, 0.3))
    assert (at_the_edge.inside, outside.inside, outside.zones) == (("lawn",), (), ("lawn",))

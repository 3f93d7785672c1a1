"""Odd but legitimate input to the core, on coloured blocks."""

from datetime import UTC, datetime

import numpy as np
import pytest

from edge_summarizer.messages.message import Header, SubjectMessage
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.track.places import Places
from edge_summarizer.watcher import Watcher
from tests.support.blocks import (
    BLUE,
    GREEN,
    HEIGHT,
    RED,
    WIDTH,
    YELLOW,
    Block,
    ColourDetector,
    Still,
    Watched,
    car,
    encode,
    picture_of,
)

RIGHT_HALF = [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]


class Careless(ColourDetector):
    """Also gives boxes that are empty, inside out, outside the picture or no numbers at all."""

    BOXES = ([0.5] * 4, [0.6, 0.6, 0.4, 0.4], [1.1, 0, 2, 1], [0.1, np.nan, 0.2, 0.3], [0, 0, np.inf, 0.2])

    def __call__(self, picture):
        boxes, scores = super().__call__(picture)
        odd_scores = [[0.95, 0, 0]] * len(self.BOXES) + [[np.nan, 0, 0]]
        return np.vstack([boxes, self.BOXES, [0.1, 0.1, 0.2, 0.2]]), np.vstack([scores, odd_scores])


def test_boxes_that_mean_nothing_are_passed_over():
    assert Watched(lambda time: [Block(40 * time - 50)], 6, detector=Careless()).kinds == ["person"]


def test_a_subject_who_goes_into_an_ignored_area_has_left_and_one_who_stays_there_never_arrives():
    watched = Watched(
        lambda time: [Block(20 * time - 30), car(330 - 8 * time, top=130)], 16, ignore=[RIGHT_HALF]
    )
    [left] = watched.left
    assert left.subject.kind == "person" and left.subject.box.left < 0.6


@pytest.mark.parametrize("seed", range(4))
def test_every_arrival_has_a_picture_and_one_leaving_whatever_gaps_the_stream_has(seed):
    random = np.random.default_rng(seed)
    places = Places({"right": RIGHT_HALF}, {"middle": RIGHT_HALF[::3]})
    summarizer = Summarizer(Watcher(encode, Careless(), places=places), factory_policy())
    walks = [
        (colour, random.uniform(1, 10), random.uniform(20, 90), random.uniform(1, 8), random.integers(130))
        for colour in (YELLOW, RED, BLUE, GREEN)
    ]
    pushed, skipped = [], 0
    for time in np.arange(0, 20, 0.2):
        if random.random() < 0.02:
            pushed.append(summarizer.flush())
        if random.random() < 0.02:
            skipped += random.choice([2, 30, 100_000])
        blocks = [
            (car if colour == BLUE else Block)(speed * min(time - start, stop) - 50, colour, top)
            for colour, start, speed, stop, top in walks
        ]
        pushed.append(summarizer.push(Still(picture_of(*blocks), time + skipped)))
    pushed.append(summarizer.flush(is_end=True))

    now, ids = datetime.now(UTC), {"arrived": [], "changed": [], "left": []}
    for event, _, subject, stayed in (each for results in pushed for each in results.passages):
        ids[event].append(SubjectMessage.of_passage(event, subject, "door", now, stayed).id)
    headers = [
        Header.of_pick(each, "door", now, 0, (WIDTH, HEIGHT)) for results in pushed for each in results.picks
    ]
    pictured = {each.id for header in headers if header.reason == "activity" for each in header.subjects}
    assert pictured and sorted(ids["arrived"]) == sorted(ids["left"]) == sorted(pictured)

"""What marks do to a camera's later subjects, on coloured blocks."""

from dataclasses import replace

import numpy as np
import pytest

from edge_summarizer.messages.embedding import compact, expand
from edge_summarizer.samples import Box
from edge_summarizer.select import sightings as column
from edge_summarizer.select.owner_marks import OwnerMark, OwnerMarks
from edge_summarizer.select.routine import PastVisit, Routine
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.watcher import Watcher
from tests.support.blocks import BLUE, GREEN, YELLOW, Block, ColourDetector, Still, encode, picture_of
from tests.support.moments import flag, visit

PINK = (250, 130, 250)


def summarize(colour, marks=(), left=100, speed=8, top=70, seconds=4):
    """The picks and the passages of one block that shows itself and moves a little."""
    policy = replace(factory_policy(), routine=Routine([], marks=OwnerMarks(marks)))
    summarizer, pushed = Summarizer(Watcher(encode, ColourDetector()), policy), []
    for time in np.arange(0, seconds + 4, 0.2):
        blocks = [Block(left + speed * (time - 3), colour, top, 24, 24)] if 3 <= time < 3 + seconds else []
        pushed.append(summarizer.push(Still(picture_of(*blocks), float(time))))
    pushed.append(summarizer.flush(is_end=True))
    picks = [pick for results in pushed for pick in results.picks if pick.reason == "activity"]
    return picks, [each for results in pushed for each in results.passages]


def mark_on(colour, verdict, **how):
    pick = summarize(colour, **how)[0][0]
    return OwnerMark(verdict, pick.subjects[0].kind, pick.box, expand([compact(pick.feature)])[0])


@pytest.fixture(scope="module")
def wrong():
    return [mark_on(BLUE, "wrong", seconds=2)]


def test_the_like_of_what_was_wrong_gets_no_picture_and_no_message(wrong):
    assert all(summarize(BLUE, left=104, seconds=2))
    assert summarize(BLUE, wrong, left=104, seconds=2) == ([], [])


@pytest.mark.parametrize(
    "other", [{"colour": YELLOW}, {"colour": BLUE, "top": 10}, {"colour": BLUE, "speed": 40}], ids=str
)
def test_another_thing_in_that_spot_and_its_like_elsewhere_or_on_its_way_are_sent(wrong, other):
    picks, passages = summarize(marks=wrong, **other)
    assert picks and [passages[0].event, passages[-1].event] == ["arrived", "left"]


@pytest.mark.parametrize("verdict", ["wrong", "animal"])
def test_no_mark_silences_or_renames_a_sure_person(verdict):
    picks, passages = summarize(YELLOW, [mark_on(YELLOW, verdict)])
    assert picks and {each.subject.kind for each in passages} == {picks[0].subjects[0].kind} == {"person"}


@pytest.mark.parametrize(("colour", "kind"), [(GREEN, "animal"), (PINK, "other")])
def test_only_the_like_of_a_renamed_subject_gets_its_kind(colour, kind):
    picks, passages = summarize(colour, [mark_on(GREEN, "animal", speed=40)], top=20, speed=40)
    assert picks[0].subjects[0].kind == passages[-1].subject.kind == kind


def test_the_like_of_what_matters_scores_high_and_says_so():
    marks = [mark_on(BLUE, "matters")]
    like, other = (summarize(colour, marks, top=20)[0][0] for colour in (BLUE, YELLOW))
    assert like.score > 0.85 > 0.5 > other.score and like.why == "first picture; like one that you marked"


def test_marks_enter_the_reward():
    def marked(verdict, kind, rows):
        place, half = rows[12, column.PLACE], np.exp(rows[12, column.SIZE]) / 2
        return OwnerMark(verdict, kind, Box(*place - half, *place + half), rows[12, column.LOOK])

    history = [PastVisit(rows) for seed in range(20) for rows in (visit(seed), flag(seed))]
    wrong = OwnerMarks([marked("wrong", "other", flag(98))])
    assert [Routine(history, marks=each).nuisance(flag(99)) for each in (None, wrong)] == [0, 1]
    recurring = [each._replace(minutes=9) for each in history]
    matters = OwnerMarks([marked("matters", "other", flag(98))])
    assert [Routine(recurring, marks=each).nuisance(flag(99)) for each in (None, matters)] == [1, 0]

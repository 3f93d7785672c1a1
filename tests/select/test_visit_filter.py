"""A nuisance that keeps coming back is passed over, on coloured blocks that the detector has no name for."""

from dataclasses import replace

import numpy as np
import pytest

from edge_summarizer.messages.embedding import compact, expand
from edge_summarizer.select.owner_marks import OwnerMark, OwnerMarks
from edge_summarizer.select.routine import PastVisit, Routine
from edge_summarizer.select.sightings import LOOK
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.watcher import Watcher
from tests.support.blocks import GREEN, YELLOW, Block, ColourDetector, Still, encode, picture_of


def watch(routine=None, colour=GREEN, top=70, seconds=1.6, has_detector=True):
    """An upright block slides a little way, as a flag does when it goes limp. Returns all results."""
    policy = replace(factory_policy(), routine=routine)
    summarizer, pushed = Summarizer(Watcher(encode, ColourDetector() if has_detector else None), policy), []
    for time in np.arange(0, seconds + 4, 0.2):
        blocks = [Block(100 + 20 * (time - 3), colour, top)] if 3 <= time < 3 + seconds else []
        pushed.append(summarizer.push(Still(picture_of(*blocks), float(time))))
    return [*pushed, summarizer.flush(is_end=True)]


def told(pushed):
    """The kinds that arrived, and how many pictures of subjects were taken."""
    kinds = [each.subject.kind for results in pushed for each in results.passages if each.event == "arrived"]
    return kinds, sum(each.reason == "activity" for results in pushed for each in results.picks)


def history(minutes, marks=(), has_looks=True):
    [trail] = [each for results in watch() for each in results.trails]
    trail.rows[:, LOOK] *= has_looks
    return Routine([PastVisit(trail.rows, minutes) for _ in range(3)], marks=OwnerMarks(marks))


def test_a_figure_that_keeps_coming_back_gives_no_message_and_no_picture():
    assert told(watch()) == told(watch(history(minutes=1))) == (["person"], 1)
    pushed = watch(history(minutes=9))
    assert told(pushed) == ([], 0)
    assert any("known nuisance" in each.text for results in pushed for each in results.notes)


@pytest.mark.parametrize("other", [{"colour": YELLOW}, {"top": 10}, {"seconds": 5}], ids=str)
def test_a_named_person_there_and_its_like_elsewhere_or_on_its_way_are_told(other):
    assert told(watch(history(minutes=9), **other)) == (["person"], 1)


def test_with_no_detector_a_figure_is_always_told():
    assert told(watch(history(minutes=9), has_detector=False)) == (["person"], 1)


def test_a_nuisance_with_no_look_silences_nothing():
    assert told(watch(history(minutes=9, has_looks=False))) == (["person"], 1)


@pytest.mark.parametrize(("verdict", "kind"), [("matters", "person"), ("animal", "animal")])
def test_a_mark_brings_back_what_was_taken_for_a_nuisance(verdict, kind):
    [pick] = [each for results in watch() for each in results.picks if each.subjects]
    mark = OwnerMark(verdict, "person", pick.box, expand([compact(pick.feature)])[0])
    assert told(watch(history(minutes=9, marks=[mark]))) == ([kind], 1)

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from datetime import time as time_of_day

import pytest

from edge_summarizer.messages.message import NO_SERIES, Status
from edge_summarizer.notify.config import Rule
from edge_summarizer.notify.rules import Route, Rules, last_due, unknown_names
from edge_summarizer.notify.state import State
from tests.support.keyframes import make_keyframe

NOON = datetime(2026, 7, 1, 10, tzinfo=UTC)


@pytest.fixture(autouse=True)
def central_europe():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def state(tmp_path):
    with closing(State(tmp_path)) as state:
        yield state


def rules_of(state, *rules):
    return Rules([Route(Rule(to="unused", **rule), ["phone"]) for rule in rules], state)


def told(state):
    return [alert.text for alert in state.due("phone").values()]


def header(seconds=0, kinds=("person",), **changes):
    return make_keyframe(kinds=kinds, time=NOON + timedelta(seconds=seconds), **changes).header


def status(camera_up=True, frozen=False, blind=False):
    fixed = {"camera": "gate", "series": NO_SERIES, "sequence": 0, "time": NOON, "withheld": 0, "span": None}
    return Status(**fixed, camera_up=camera_up, frozen=frozen, blind=blind)


@pytest.mark.parametrize(
    ("rule", "picture", "is_told"),
    [
        ({}, {}, True),
        ({}, {"reason": "scene", "kinds": []}, False),
        ({}, {"kinds": []}, True),
        ({"kinds": "person"}, {"kinds": []}, False),
        ({"kinds": "person"}, {"kinds": ["vehicle", "person"]}, True),
        ({"kinds": "person"}, {"kinds": ["vehicle"]}, False),
        ({"zones": "gate"}, {}, True),
        ({"zones": "door"}, {}, False),
        ({"cameras": "yard"}, {}, False),
        ({"min_score": 0.5}, {"score": 0.5}, True),
        ({"min_score": 0.5}, {"score": 0.49}, False),
        ({"report": "down"}, {}, False),
        *(
            ({"hours": "22:00-06:00"}, {"seconds": 3600 * hours}, is_told)
            for hours, is_told in ((9.99, False), (10, True), (12, True), (17.99, True), (18, False))
        ),
        ({"hours": "12:00-24:00"}, {"seconds": -1}, False),
        ({"hours": "08:00-09:00, 12:00-24:00"}, {"seconds": 12 * 3600 - 1}, True),
    ],
)
def test_a_rule_lets_through_what_it_names(state, rule, picture, is_told):
    rules_of(state, rule).on_picture(1, header(**picture), is_held=False)
    assert len(told(state)) == is_told


def test_kind_and_zone_must_be_those_of_one_subject(state):
    both = header(kinds=["person", "vehicle"])
    outside = both.subjects[0].model_copy(update={"zones": ()})
    both = both.model_copy(update={"subjects": (outside, both.subjects[1])})
    rules_of(state, {"kinds": "person", "zones": "gate"}).on_picture(1, both, is_held=False)
    assert told(state) == []


def test_a_cool_down_outlasts_a_restart_and_hides_no_other_kind_or_camera(state):
    pictures = [
        header(0),
        header(59),
        header(59, ["animal"]),
        header(59, camera="yard"),
        header(60),
        header(-900),
    ]
    for row, each in enumerate(pictures, 1):
        rules_of(state, {}, {"min_score": 0.1}).on_picture(row, each, is_held=False)
    assert [alert.picture for alert in state.due("phone").values()] == [1, 3, 4, 5, 6]


def test_lasting_trouble_is_told_once_and_so_is_its_end(state):
    rules, now_s = rules_of(state, {"report": "down, blind"}), 0

    def spend(seconds, health):
        nonlocal now_s
        for now_s in range(now_s + 10, now_s + seconds + 1, 10):  # noqa: B020
            rules.on_health("gate", health, NOON.timestamp(), now_s)

    spend(290, status(camera_up=False))
    spend(60, status())
    assert told(state) == []
    for _ in range(10):  # it comes up for a moment now and then
        spend(100, status(camera_up=False))
        spend(10, status())
    rules = rules_of(state, {"report": "down, blind"})
    spend(400, None)
    assert told(state) == ["down: it sends no pictures"]
    spend(400, status(blind=True))
    spend(60, status())
    assert told(state)[1:] == ["back up", "blind: covered, or too dark to see", "can see again"]


def test_an_unknown_name_is_named_beside_the_known_ones():
    rules = [Rule(to="x", zones=["gate"]), Rule(to="x", cameras=["yard", "yrad"], zones=["gate"])]
    assert unknown_names(rules, {"front": ["gate"], "yard": []}) == [
        "rules[1].cameras: unknown camera 'yrad'. There are 'front', 'yard'",
        "rules[1].zones: unknown zone 'gate'. There is none",
    ]


@pytest.mark.parametrize(
    "start", [datetime(2026, 3, 27, 12, tzinfo=UTC), datetime(2026, 10, 23, 12, tzinfo=UTC)]
)
def test_a_digest_is_due_once_a_day_when_the_clocks_change(start):
    moments = {last_due(time_of_day(2, 30), start.timestamp() + 600 * step) for step in range(4 * 144)}
    assert len(moments) == 5

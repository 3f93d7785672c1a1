"""The rules, on simulated clocks."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from datetime import time as time_of_day

import pytest

from edge_summarizer.messages.message import NO_SERIES, Status
from edge_summarizer.messages.modes import ModeHistory
from edge_summarizer.notify.config import Rule
from edge_summarizer.notify.digest import last_day
from edge_summarizer.notify.name_check import unknown_names
from edge_summarizer.notify.outages import Outages, faults_of
from edge_summarizer.notify.routes import AlertRoute, EventSource
from edge_summarizer.notify.rules import PICTURE_WAIT_SECONDS, Rules
from edge_summarizer.notify.state import AlertState
from edge_summarizer.notify.wording import batch_words
from edge_summarizer.samples import Box
from tests.support.alerts import message
from tests.support.keyframes import make_keyframe

pytestmark = pytest.mark.usefixtures("central_europe")

NOON = datetime(2026, 7, 1, 10, tzinfo=UTC)  # A Wednesday.
GATE_IN, GATE_OUT = ({"line": "gate", "direction": each} for each in ("in", "out"))


def at(seconds):
    return NOON + timedelta(seconds=seconds)


class Site:
    """One address. Seconds count from noon, on the cameras' clock and on the running clock alike."""

    def __init__(self, state, *rules):
        self.state, self.modes, self.numbers = state, ModeHistory(), iter(range(1, 1000))
        self._routes = [AlertRoute(Rule(to="unused", **rule), ["phone"]) for rule in rules]
        self.restart()

    def restart(self):
        self.rules = Rules(self._routes, self.state)
        self.outages = Outages(self._routes, self.state, self.rules.with_suspect)

    def origin(self, name="gate"):
        return EventSource(name, name, frozenset([name]), lambda time: self.modes.mode_at(time, 2e9))

    def arm(self, seconds, mode, length_seconds=None):
        self.modes = self.modes.with_change(mode, at(seconds).timestamp(), length_seconds, "arm")

    def picture(self, seconds=0, number=1, kinds=("person",), **changes):
        changes = {"sequence": next(self.numbers), "time": at(seconds)} | changes
        header = make_keyframe(kinds=kinds, first_id=number, **changes).header
        self.rules.on_picture(self.origin(header.camera), header, seconds)

    def subject(self, seconds, event="arrived", number=1, since=None, **fields):
        sent = message(event, number, at(seconds), arrived=at(seconds if since is None else since), **fields)
        self.rules.on_subject(self.origin(), sent, seconds)
        return sent.visit

    def present(self, seconds, *visits):
        self.rules.on_present(self.origin(), NO_SERIES, list(visits), at(seconds).timestamp(), seconds)

    def caught_up(self, arrived, left, number=1, **fields):
        visit = message("left", number, at(left), arrived=at(arrived), **fields).visit
        self.rules.on_past_visits(self.origin(), NO_SERIES, [visit], left)
        self.state.release()

    def health(self, seconds, health):
        self.outages.on_health(self.origin(), faults_of(health), at(seconds).timestamp(), seconds)

    def take(self, seconds=1e6):
        """The alerts that are due, which count as sent."""
        alerts = self.state.alerts(self.state.due("phone", seconds))
        self.state.remove(alerts)
        return list(alerts.values())

    def told(self, seconds=1e6):
        return [alert.kind + alert.text for alert in self.take(seconds)]


@pytest.fixture
def site_of(tmp_path):
    with closing(AlertState(tmp_path)) as state:
        yield lambda *rules: Site(state, *rules)


def status(camera_up=True, frozen=False, **fields):
    fixed = {"camera": "gate", "series": NO_SERIES, "sequence": 0, "time": NOON, "withheld": 0, "span": None}
    return Status(**fixed, camera_up=camera_up, frozen=frozen, **fields)


@pytest.mark.parametrize(
    ("rule", "picture", "is_told"),
    [
        ({}, {}, True),
        ({}, {"reason": "scene", "kinds": []}, False),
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
        ({"days": "Wednesday"}, {}, True),
        ({"days": "sat, sun"}, {}, False),
        ({"days": "wed"}, {"seconds": 12 * 3600}, False),
        ({"days": "wed", "hours": "22:00-06:00"}, {"seconds": 14 * 3600}, True),
        ({"days": "wed", "hours": "22:00-06:00"}, {"seconds": -10 * 3600}, False),
        ({"modes": "home"}, {}, False),
        *(
            ({"report": report}, {"reason": "scene", "kinds": [], "change": change}, report == change)
            for report in ("subjects", "moved", "left", "taken")
            for change in ("moved", "left", "taken")
        ),
    ],
)
def test_a_rule_lets_through_what_it_names(site_of, rule, picture, is_told):
    (site := site_of(rule)).picture(**picture)
    assert len(site.told()) == is_told


def test_kind_and_zone_must_be_those_of_one_subject(site_of):
    site = site_of({"kinds": "person", "zones": "gate"})
    site.subject(0, number=1)
    site.subject(0, number=2, kind="vehicle", zones=["gate"])
    assert site.told() == []


def test_a_subject_is_told_once_however_often_it_is_heard_of_and_waits_for_its_picture(site_of):
    site = site_of({"cooldown_seconds": 0}, {"kinds": "person"})
    visit = site.subject(0)
    assert site.take(1) == []
    site.picture(4)
    assert [(each.subject, each.sequence) for each in site.take(4)] == [(1, 1)]
    site.restart()
    site.present(100, visit)
    site.picture(200)
    site.subject(300, "left", since=0)
    site.caught_up(0, 300)
    assert site.take() == []


def test_a_picture_that_is_withheld_or_never_comes_does_not_silence_a_rule(site_of):
    site = site_of({"cooldown_seconds": 0})
    site.subject(0, number=1)
    site.picture(3, number=1, sequence=0)
    assert [(each.subject, each.sequence) for each in site.take(3)] == [(1, None)]
    site.subject(10, number=2)
    assert [each.subject for each in site.take(10 + PICTURE_WAIT_SECONDS)] == [2]
    site.caught_up(30, 40, number=3)
    assert [each.subject for each in site.take(40)] == [3]


def test_a_rule_with_a_least_score_waits_for_the_keyframe_even_a_withheld_one(site_of):
    site = site_of({"min_score": 0.8})
    site.subject(0)
    site.picture(3, score=0.5)
    assert site.told() == []
    site.picture(9, score=0.9, sequence=0)
    assert site.told(9) == ["person in gate"]


def test_those_who_come_within_a_cooldown_are_told_together_when_it_ends(site_of):
    site, sent = site_of({}), {}
    for seconds in range(200):
        if seconds in (0, 20, 40, 59, 70, 119, 185):
            site.picture(seconds, number=seconds)
            site.restart()
        if alerts := site.take(seconds):
            sent[seconds] = [each.subject for each in alerts], batch_words(alerts, "", None)[0]
    assert sent == {
        0: ([0], "gate: person in gate"),
        60: ([20, 40, 59], "gate: person (3) in gate"),
        120: ([70, 119], "gate: person (2) in gate"),
        185: ([185], "gate: person in gate"),
    }


def test_those_who_come_while_an_alert_waits_for_its_picture_join_it(site_of):
    site = site_of({})
    site.subject(0, number=1)
    site.subject(1, number=2)
    site.picture(4, number=1)
    assert [each.subject for each in site.take(4)] == [1, 2]


def test_a_cooldown_delays_no_other_kind_or_camera_and_no_clock_that_was_put_back(site_of):
    site = site_of({}, {"min_score": 0.1})
    site.picture(0, 1)
    site.picture(59, 2)
    site.picture(59, 3, ["animal"])
    site.picture(59, 4, camera="yard")
    site.picture(-900, 5)
    assert [each.subject for each in site.take(59)] == [1, 3, 4, 5]


def test_one_rules_cooldown_does_not_delay_another_rules_alert(site_of):
    site = site_of({}, {"zones": "gate"})
    site.subject(0, "left", number=1)
    assert site.told(0) == ["person"]
    site.picture(10, number=2)
    assert (site.told(10), site.told()) == (["person in gate"], [])


def test_a_withheld_change_of_view_is_told_at_once_and_not_again_with_its_late_picture(site_of):
    site, moved = site_of({"report": "moved"}), {"kinds": [], "reason": "scene", "change": "moved"}
    for seconds, changes in ((0, {"sequence": 0}), (600, {}), (900, {})):
        site.picture(seconds, **moved, **changes)
    assert [each.time - NOON.timestamp() for each in site.take()] == [0, 900]


def test_an_event_is_judged_by_the_mode_at_its_own_time(site_of):
    site = site_of({"cooldown_seconds": 0})
    site.arm(100, "off", 100)
    site.arm(300, "off")
    for number, seconds in enumerate([99, 101, 199, 201, 301]):
        site.picture(seconds, number)
        site.caught_up(seconds, seconds + 5, 10 + number)
    assert [each.subject for each in site.take()] == [0, 10, 3, 13]


def test_who_came_while_the_site_was_off_is_told_only_for_what_they_do_later(site_of):
    site = site_of({})
    site.arm(0, "off", 60)
    visit = site.subject(10)
    site.picture(15)
    site.present(70, visit)
    site.picture(55)
    assert site.take() == []
    site.subject(80, "changed", since=10, zones=["door"])
    assert [(each.text, each.sequence) for each in site.take()] == [(" in door", None)]


def test_a_zone_that_may_have_been_entered_while_the_site_was_off_is_not_told_later(site_of):
    site = site_of({"zones": "door"})
    site.arm(10, "off")
    site.caught_up(0, 20, zones=["door"])
    assert site.told() == []


def test_off_silences_a_parcel_but_no_camera_that_is_down_blind_or_moved(site_of):
    site = site_of({"report": "down, blind, moved, left", "modes": "away", "after_seconds": 0})
    site.arm(-1, "off")
    for change in ("left", "moved"):
        site.picture(0, kinds=[], reason="scene", change=change)
    site.health(1, status(blind=True))
    site.health(2, None)
    assert [text.partition(":")[0] for text in site.told()] == ["moved", "blind", "down"]


@pytest.mark.parametrize(
    ("rule", "crossed", "told"),
    [
        ({"lines": "gate"}, [], []),
        ({"lines": "gate"}, [GATE_OUT], ["person crossed gate (out)"]),
        ({"lines": "fence"}, [GATE_IN], []),
        ({"lines": "gate", "direction": "in"}, [GATE_OUT], []),
        ({"direction": "in"}, [GATE_IN, GATE_OUT], ["person crossed gate (in)"]),
        ({"lines": "gate", "direction": "in"}, [GATE_OUT, {"line": "fence", "direction": "in"}], []),
    ],
)
def test_a_line_rule_needs_a_crossing_of_that_line_in_that_direction(site_of, rule, crossed, told):
    site = site_of(rule)
    site.subject(0)
    site.subject(2, "changed", since=0, crossed=crossed)
    assert site.told() == told


def test_a_stay_is_told_while_it_lasts_with_the_subjects_picture(site_of):
    site = site_of({"min_stay_seconds": 30})
    staying, passing = site.subject(0, number=1), site.subject(0, number=2)
    site.picture(4, number=1)
    site.present(29, staying, passing)
    site.subject(29, "left", number=2, since=0)
    assert site.take(29) == []
    site.present(30, staying)
    assert [(each.subject, each.text, each.sequence) for each in site.take(30)] == [(1, " stayed 30 s", 1)]
    site.present(90, staying)
    site.caught_up(100, 129, number=3)
    site.caught_up(200, 230, number=4)
    assert [each.subject for each in site.take()] == [4]


def test_a_stay_in_a_zone_counts_only_the_time_in_that_zone(site_of):
    site = site_of({"min_stay_seconds": 30, "zones": "door"})
    site.subject(0)
    site.subject(40, "changed", since=0, zones=["door"], inside=["door"])
    site.present(100, site.subject(50, "changed", since=0, zones=["door"], inside=[]))
    back = site.subject(110, "changed", since=0, zones=["door"], inside=["door"])
    site.present(139, back)
    assert site.told() == []
    site.present(140, back)
    assert site.told() == ["person stayed 30 s in door"]


def test_lasting_trouble_is_told_once_and_so_is_its_end(site_of):
    site, now_seconds = site_of({"report": "down, blind"}), 0

    def spend(seconds, health):
        nonlocal now_seconds
        for now_seconds in range(now_seconds + 10, now_seconds + seconds + 1, 10):  # noqa: B020
            site.health(now_seconds, health)

    spend(290, status(camera_up=False))
    spend(60, status())
    assert site.told() == []
    for _ in range(10):  # it comes up for a moment now and then
        spend(100, status(camera_up=False))
        spend(10, status())
    site.restart()
    spend(400, None)
    assert site.told() == ["down: it sends no pictures"]
    spend(400, status(blind=True))
    spend(60, status())
    assert site.told() == ["back up", "blind: covered, or too dark to see", "can see again"]


@pytest.mark.parametrize(
    ("box", "later_seconds", "is_suspect"),
    [
        (Box(0.2, 0.1, 0.7, 1), 5, True),
        (Box(0.2, 0.1, 0.7, 1), 60, False),
        (Box(0.2, 0.1, 0.3, 0.3), 5, False),
    ],
)
def test_a_cover_or_a_turn_after_a_person_came_close_is_told_soon_with_their_picture(
    site_of, box, later_seconds, is_suspect
):
    site = site_of({"report": "blind, moved"})
    site.picture(0)
    site.subject(1, "left", since=0, box=box)
    for seconds in range(later_seconds, later_seconds + 20):
        site.health(seconds, status(blind=True))
    site.picture(later_seconds, kinds=[], reason="scene", change="moved")
    expected = [("health", 1), ("view", 1)] if is_suspect else [("view", 2)]
    assert [(each.what, each.sequence) for each in site.take()] == expected


def test_an_unknown_name_is_named_beside_the_known_ones():
    rules = [Rule(to="x", zones="gate", lines="fense"), Rule(to="x", cameras=["yard", "yrad"], zones="gate")]
    assert unknown_names(rules, {"front": status(zones=["gate"], lines=["fence"]), "yard": status()}) == [
        "rules[0].lines: unknown line 'fense'. There is only 'fence'",
        "rules[1].cameras: unknown camera 'yrad'. There are 'front', 'yard'",
        "rules[1].zones: unknown zone 'gate'. There is none",
    ]


@pytest.mark.parametrize("at", [time_of_day(2, 30), time_of_day(7)])
@pytest.mark.parametrize(
    ("start", "odd_hours"),
    [(datetime(2026, 3, 27, 12, tzinfo=UTC), 23), (datetime(2026, 10, 23, 12, tzinfo=UTC), 25)],
)
def test_each_digest_begins_where_the_last_ended_when_the_clocks_change(at, start, odd_hours):
    days = sorted({last_day(at, start.timestamp() + 600 * step) for step in range(4 * 144)})
    assert [since for since, _ in days[1:]] == [until for _, until in days[:-1]]
    assert sorted((until - since) / 3600 for since, until in days) == sorted([24] * 4 + [odd_hours])

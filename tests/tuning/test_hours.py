"""A simulated month in which summer time begins. Walkers come from 8 to 18 local time, except on Sundays."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from PIL import Image

from edge_summarizer.cli import cli
from edge_summarizer.select.results import Trail
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history import forget
from edge_summarizer.tuning.idle import open_history
from edge_summarizer.tuning.recall import served_policy
from tests.support.keyframes import fill_folder, make_jpeg, make_keyframe
from tests.support.moments import picks_of, visit, yard_view

FIRST = datetime(2026, 3, 2, tzinfo=UTC)
WRONG_CLOCKS = [datetime(1970, 1, 2, 2, tzinfo=UTC), datetime(2099, 1, 1, 2, tzinfo=UTC)]
ROUTINE = "first picture; routine here"


@pytest.fixture(scope="module", autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def has_walkers(when):
    local = when.astimezone()
    return 8 <= local.hour < 18 and local.weekday() != 6


def taught(state_dir, hours, kept_days=90):
    folder = LearningFolder(state_dir)
    with closing(open_history(folder, seed=0)) as history:
        history.recognise(yard_view(), 0)
        for number, when in enumerate(hours):
            history.note_watching(3600.0 * number, when)
            for minute in (10, 30, 50) if has_walkers(when) or when in WRONG_CLOCKS else ():
                trail = Trail(3600.0 * number + 60 * minute, visit(60 * number + minute), number)
                history.add(trail, when + timedelta(minutes=minute))
            history.expire(3600.0 * number, 3600.0 * (number - 24 * kept_days))
    return served_policy(folder, "any")


def days(count):
    return [FIRST + timedelta(hours=hour) for hour in range(24 * count)]


@pytest.fixture(scope="module")
def month(tmp_path_factory, in_berlin):
    return taught(tmp_path_factory.mktemp("month"), days(15) + WRONG_CLOCKS + days(30)[15 * 24 :])


def walker_at(policy, when):
    return picks_of(policy, [visit(1)], began=datetime.fromisoformat(when).timestamp())[0]


@pytest.mark.parametrize(
    ("when", "why"),
    [
        ("2026-04-01 14:00", ROUTINE),
        ("2026-04-01 03:00", "first picture; unusual for this hour"),
        ("2026-04-04 14:00", ROUTINE),
        ("2026-04-05 14:00", "first picture; unusual for this day of the week"),
    ],
)
def test_the_same_walker_is_unusual_only_at_night_or_on_a_sunday(month, when, why):
    pick = walker_at(month, when)
    assert pick.why == why and (pick.score < 0.4 if why == ROUTINE else pick.score > 0.8)


def test_the_hours_follow_the_wall_clock_into_summer_time(tmp_path):
    winter = taught(tmp_path, days(10))
    whys = [walker_at(winter, f"2026-04-01 {hour}:30").why for hour in ("06", "07", "18", "19")]
    assert [each == ROUTINE for each in whys] == [False, True, True, False]


@pytest.mark.parametrize("when", WRONG_CLOCKS)
def test_a_wrong_clock_makes_nobody_unusual(month, when):
    assert walker_at(month, when.isoformat()).why == ROUTINE


def test_a_recording_with_no_date_has_no_unusual_hour(month):
    assert picks_of(month, [visit(1)])[0].why == ROUTINE


def test_policy_says_who_comes_where_and_when_and_draws_their_paths(tmp_path):
    taught(tmp_path, days(5))
    fill_folder(tmp_path, [make_keyframe(jpeg=make_jpeg(size=(40, 30)), reason="scene")])
    printed = (
        CliRunner().invoke(cli, ["policy", str(tmp_path), "--paths", str(tmp_path / "paths.png")]).stdout
    )
    assert printed.splitlines()[:3] == [
        "The camera knows its routine from 150 visits, and scores what breaks it higher.",
        "It can tell an unusual hour, and after 2 weeks an unusual day of the week.",
        "Routine here: people (150), mostly at the centre, 100% of them going right. "
        "They mostly come from 8:00 to 18:00.",
    ]
    with Image.open(tmp_path / "paths.png") as drawn:
        on_the_path, beside_it = drawn.getpixel((480, 520)), drawn.getpixel((480, 200))
        assert (
            drawn.size == (960, 720) and on_the_path[0] > 230 and on_the_path[2] < 40 and beside_it[0] < 180
        )


def test_an_hour_that_was_never_watched_is_not_unusual(tmp_path):
    by_day = taught(tmp_path, [each for each in days(10) if has_walkers(each)])
    assert walker_at(by_day, "2026-03-12 03:00").why == ROUTINE


def test_days_whose_visits_have_expired_do_not_count_as_empty(tmp_path):
    assert walker_at(taught(tmp_path, days(23), kept_days=4), "2026-03-25 14:00").why == ROUTINE


def test_days_that_were_erased_do_not_count_as_empty(tmp_path):
    taught(tmp_path, days(23))
    forget(tmp_path, FIRST, FIRST + timedelta(days=17))
    assert walker_at(served_policy(LearningFolder(tmp_path), "any"), "2026-03-25 14:00").why == ROUTINE


def test_policy_says_why_a_camera_has_no_visits(tmp_path):
    config = tmp_path / "gate.yaml"
    for is_enabled in (False, True):
        config.write_text(
            f"camera: {{url: rtsp://127.0.0.1/unused}}\nstate_dir: .\nfinetune: {{enabled: {is_enabled}}}"
        )
        said = CliRunner().invoke(cli, ["policy", str(config)]).stdout
        assert "It has 0 in all" in said and ("finetune.enabled: false" in said) != is_enabled
    assert "finetune.enabled: true" in CliRunner().invoke(cli, ["policy", str(tmp_path)]).stdout

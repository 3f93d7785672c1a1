import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from edge_summarizer.select.results import Trail
from edge_summarizer.select.routine import Routine
from edge_summarizer.store.damage import damage_count
from edge_summarizer.tuning import history as history_module
from edge_summarizer.tuning.folder import FORMAT, LearningFolder, NewerFormat
from edge_summarizer.tuning.history import DAY_SECONDS, forget
from edge_summarizer.tuning.history_file import read_visits
from edge_summarizer.tuning.idle import open_history
from tests.support.keyframes import spoil_inode
from tests.support.moments import flag, trails, visit, yard_view


@pytest.fixture
def folder(tmp_path):
    return LearningFolder(tmp_path)


@pytest.fixture
def history(folder):
    with closing(open_history(folder, seed=0)) as history:
        history.recognise(yard_view(), 0)
        yield history


def add(history, its_trails):
    for trail in its_trails:
        history.add(trail, None)


def memories(folder, view=1):
    return read_visits(folder.visits_file, view)[0]


def test_a_busy_camera_keeps_a_bounded_sample_that_spans_weeks_and_favours_the_recent(
    history, folder, monkeypatch
):
    monkeypatch.setitem(history_module.POOL_SIZES, "protected", 100)
    rows = visit(steps=2)
    add(
        history,
        [
            Trail(hour * 1800.0, rows + np.eye(2, rows.shape[1], 7) * (hour // 48), 1)
            for hour in range(48 * 56)
        ],
    )
    days = np.array([each.rows[0, 7] for each in memories(folder)])
    assert len(days) == 100 and len(set(days)) > 25
    assert (days >= 42).sum() > 3 * (days < 28).sum() > 0


def test_nuisances_cannot_push_subjects_out(history, folder, monkeypatch):
    monkeypatch.setitem(history_module.POOL_SIZES, "unnamed", 5)
    add(history, trails([visit(), *map(flag, range(50))]))
    assert history.visits == 6 and memories(folder)[0].rows[0, 8] == 1


def test_a_quiet_camera_forgets_last_season(history, folder):
    add(history, trails([visit()]))
    history.recognise(yard_view(), 100 * DAY_SECONDS)
    assert memories(folder) == []


def test_a_moved_camera_starts_again_and_one_moved_back_remembers(history, folder):
    add(history, trails(map(visit, range(3))))
    assert (history.recognise(yard_view(shift=60), 100), history.visits) == (True, 0)
    with closing(open_history(folder)) as restarted:
        assert (restarted.recognise(yard_view(), 0), restarted.visits) == (False, 3)


@pytest.mark.parametrize(
    ("every_seconds", "share"), [(30, 1), (DAY_SECONDS, 0)], ids=["flag", "daily intruder"]
)
def test_repetition_makes_a_nuisance_only_of_what_comes_all_the_time(history, folder, every_seconds, share):
    add(history, trails(map(flag, range(40)), every_seconds))
    assert Routine(memories(folder)).nuisance(flag(99)) == share


def test_visits_in_view_together_are_one_event_but_endless_traffic_is_many(history, folder):
    add(history, [Trail(float(time), visit(), 1) for time in (0, 2, 30, *range(60, 120, 2))])
    events = [each.event for each in memories(folder)]
    assert events[:4] == [1, 1, 2, 3] and events[-1] == 7


def test_forget_erases_the_visits_of_that_time_from_the_file(history, folder, tmp_path):
    noon = datetime(2026, 6, 1, 12, tzinfo=UTC)
    for number, trail in enumerate(trails(map(visit, range(3)))):
        history.add(trail, noon + timedelta(minutes=number))
    assert forget(tmp_path, noon + timedelta(seconds=62), noon + timedelta(seconds=63)) == 1
    stored = b"".join(file.read_bytes() for file in folder.path.iterdir())
    assert [history_module.pack(visit(seed))[:300] in stored for seed in range(3)] == [True, False, True]


def test_a_history_from_a_newer_release_is_refused(history, folder):
    with closing(sqlite3.connect(folder.visits_file)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(NewerFormat, match="newer release"):
        open_history(folder)


@pytest.mark.parametrize(
    "change",
    [
        "clock = 1e300",
        "clock = 'x'",
        "event = 'x'",
        "first = first + 86400",
        "pool = CAST(x'ff' AS TEXT)",
        "rows = CAST(x'0040' || substr(rows, 3) AS BLOB)",
    ],
)
def test_a_bad_row_costs_one_visit_and_is_counted(history, folder, tmp_path, change):
    for trail in trails(map(visit, range(3))):
        history.add(trail, datetime.now(UTC))
    first, _, last = (each.rows for each in memories(folder))
    history.close()
    with closing(history_module.connect(folder.visits_file)) as db:
        db.execute(f"UPDATE memories SET {change} WHERE id = 2")
    assert len(memories(folder)) == 2
    with closing(open_history(folder)) as restarted:
        assert (restarted.recognise(yard_view(), 0), restarted.visits) == (False, 2)
    assert np.array_equal([each.rows for each in memories(folder)], [first, last])
    assert damage_count(tmp_path) == 1


def test_the_visits_on_both_sides_of_a_bad_page_are_saved(history, folder):
    add(history, trails(visit(seed, steps=5) for seed in range(60)))
    history.close()
    content = bytearray(folder.visits_file.read_bytes())
    page = content.index(history_module.pack(visit(30, steps=5))) // 4096 * 4096
    content[page : page + 4096] = bytes(4096)
    folder.visits_file.write_bytes(content)
    with closing(open_history(folder)) as restarted:
        assert not restarted.recognise(yard_view(), 0) and 45 < restarted.visits < 60


def test_a_history_that_cannot_even_be_looked_at_begins_again(history, folder, tmp_path):
    history.close()
    spoil_inode(folder.visits_file)
    with closing(open_history(folder)) as restarted:
        assert restarted.recognise(yard_view(), 0) and damage_count(tmp_path) == 1


def test_one_long_stay_in_pieces_is_not_a_nuisance_that_comes_back(history, folder):
    add(history, [Trail(30.0 * piece, flag(piece), subject=7) for piece in range(40)])
    assert Routine(memories(folder)).nuisance(flag(99)) == 0


def test_brief_views_do_not_push_out_the_one_with_the_history(history):
    add(history, trails(map(visit, range(3))))
    assert all(history.recognise(yard_view(shift), 100 + shift) for shift in (60, 120, 180))
    assert (history.recognise(yard_view(), 400), history.visits) == (False, 3)


def test_the_history_is_closed_to_other_users(history, folder):
    add(history, trails([visit()]))
    assert [file.stat().st_mode & 0o007 for file in folder.path.glob("visits*")] == [0, 0, 0]

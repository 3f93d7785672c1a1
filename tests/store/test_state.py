"""The state folder across restarts, crashes, clock steps and full disks."""

import os
import resource
import shutil
import sqlite3
import stat
import tempfile
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.budget import simulated_day
from benchmarks.kills import run_kills
from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Subscriber
from edge_summarizer.errors import UserError
from edge_summarizer.store import ledger
from edge_summarizer.store.index import read_index
from edge_summarizer.store.recorder import Recorder
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.store.store import picture_path
from tests.support.keyframes import MinuteAgo, SimulatedClocks, make_config, make_jpeg, make_keyframe

DAY_SECONDS = 86400
NOW = datetime.now(UTC)
YEAR = timedelta(days=365)


def open_state(config, clocks=None):
    clocks = clocks or SimulatedClocks()
    recorder = StateRecorder(config, clocks)
    recorder.clocks = clocks
    return recorder


def record(recorder, seed=0, later_seconds=0, **changes):
    if later_seconds:
        recorder.clocks.passed_seconds += later_seconds
    header = recorder.record(make_keyframe(seed, **changes), recorder.clock.now_seconds())
    recorder.prune()
    return header


def stored(folder):
    with read_index(folder) as index:
        rows = index.execute("SELECT sequence, path FROM keyframes ORDER BY id").fetchall()
    assert {folder / row["path"] for row in rows} == set(folder.rglob("*.jpg"))
    return [row["sequence"] for row in rows]


def test_series_and_numbers_survive_a_restart_but_not_a_wipe(tmp_path):
    config = make_config(tmp_path / "state")
    headers = []
    for wipe in (False, True, False):
        with open_state(config) as recorder:
            headers.append(record(recorder))
        if wipe:
            shutil.rmtree(config.state_dir)
    assert [header.sequence for header in headers] == [1, 2, 1]
    assert headers[0].series == headers[1].series != headers[2].series


def test_a_copied_folder_begins_a_new_series(tmp_path):
    with StateRecorder(make_config(tmp_path / "state"), MinuteAgo()) as recorder:
        first = record(recorder)
    shutil.copytree(tmp_path / "state", tmp_path / "copy")
    with StateRecorder(make_config(tmp_path / "copy")) as recorder:
        assert record(recorder).series != first.series


def test_the_folder_of_a_renamed_camera_is_named_and_one_move_brings_it_back(tmp_path, caplog):
    with StateRecorder(make_config(tmp_path / "gate")) as recorder:
        first = record(recorder)
    with Outbox(make_config(tmp_path / "yard", "yard")):
        caplog.clear()
        StateRecorder(make_config(tmp_path / "drive", "drive")).close()
        assert f"No camera has used {tmp_path / 'gate'} " in caplog.text and "yard" not in caplog.text
        shutil.rmtree(tmp_path / "drive")
        (tmp_path / "gate").rename(tmp_path / "drive")
        caplog.clear()
        with Outbox(make_config(tmp_path / "drive", "drive")), Subscriber([tmp_path / "drive"]) as subscriber:
            assert subscriber.receive(60).header == first
    assert "No camera" not in caplog.text


@pytest.mark.parametrize("name", [".000002.jpg.partial", "000002.jpg", "withheld-000001.jpg"])
def test_a_picture_that_a_kill_left_unfinished_is_deleted_at_the_next_start(tmp_path, name):
    with open_state(make_config(tmp_path)) as recorder:
        (tmp_path / picture_path(record(recorder))).with_name(name).write_bytes(make_jpeg(2))
    open_state(make_config(tmp_path)).close()
    assert [path.name for path in tmp_path.glob("pictures/*/*")] == ["000001.jpg"]


def test_a_second_writer_is_refused(tmp_path):
    with open_state(make_config(tmp_path)), pytest.raises(UserError, match="in use by another"):
        open_state(make_config(tmp_path))


def test_nothing_is_open_to_others(tmp_path):
    before = os.umask(0)
    try:
        with open_state(make_config(tmp_path / "state")) as recorder:
            record(recorder)
            assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o750, 0o640}
    finally:
        os.umask(before)


@pytest.mark.parametrize("boot", ["same", "another"])
def test_the_budget_holds_across_restarts_and_clock_steps(tmp_path, boot):
    config, clocks = make_config(tmp_path, budget={"keyframes_per_hour": 2}), SimulatedClocks()
    for time in (NOW, NOW + YEAR, NOW - YEAR, NOW + YEAR):
        clocks.start = time
        with open_state(config, clocks) as recorder:
            record(recorder, time=time, reason="scene")
        if boot == "another":
            clocks.boots, clocks.passed_seconds = clocks.boots + 1, clocks.passed_seconds + DAY_SECONDS
    with open_state(config, clocks) as recorder:
        record(recorder, later_seconds=3700)
    assert stored(tmp_path) == [1, 2, None, None, 3]


def test_early_pictures_get_half_of_the_budget_and_count_across_a_restart(tmp_path):
    config, clocks = make_config(tmp_path, budget={"keyframes_per_hour": 4}), SimulatedClocks()
    recorder = open_state(config, clocks)
    assert [recorder.admit_early(1000, 0) for _ in range(3)] == [True, True, False]
    recorder.store.close()
    with open_state(config, clocks) as recorder:
        assert [record(recorder, reason="scene") is not None for _ in range(3)] == [True, True, False]


def test_a_restart_changes_no_decision_of_the_budget(tmp_path):
    day = simulated_day(120, seed=0, seconds=3600)

    def decisions(folder, lives):
        config, clocks, sent = make_config(folder, budget={"keyframes_per_hour": 12}), SimulatedClocks(), []
        for life in lives:
            with open_state(config, clocks) as recorder:
                for clocks.passed_seconds, score, _, _ in life:
                    sent.append(record(recorder, score=score) is not None)
        return sent

    unbroken = decisions(tmp_path / "a", [day])
    assert (
        decisions(tmp_path / "b", [day[start : start + 10] for start in range(0, len(day), 10)]) == unbroken
    )
    assert 8 <= sum(unbroken) <= 12


def test_a_crash_between_index_and_ledger_loses_neither_number_nor_budget(tmp_path):
    config = make_config(tmp_path, budget={"keyframes_per_hour": 2})
    with open_state(config) as recorder:
        earlier = (tmp_path / "ledger").read_bytes()
        record(recorder, reason="scene")
    (tmp_path / "ledger").write_bytes(earlier)
    with open_state(config) as recorder:
        assert record(recorder, reason="scene").sequence == 2
        assert record(recorder, reason="scene") is None


@pytest.mark.parametrize("slot", [0, 1])
def test_a_torn_ledger_write_keeps_the_series(tmp_path, slot):
    with open_state(make_config(tmp_path)) as recorder:
        first = record(recorder)
    with (tmp_path / "ledger").open("r+b") as file:
        file.seek(slot * ledger.SLOT_BYTES + 40)
        file.write(b"torn")
    with open_state(make_config(tmp_path)) as recorder:
        second = record(recorder)
    assert (second.series, second.sequence) == (first.series, 2)


def test_retention_goes_by_time_passed_not_by_the_date(tmp_path):
    with open_state(make_config(tmp_path)) as recorder:
        record(recorder, time=NOW + YEAR)
        record(recorder, time=NOW - YEAR, later_seconds=20 * DAY_SECONDS)
        record(recorder, time=NOW + YEAR, later_seconds=9 * DAY_SECONDS)
        assert stored(tmp_path) == [1, 2, 3]
        record(recorder, later_seconds=2 * DAY_SECONDS)
        assert stored(tmp_path) == [2, 3, 4]


def test_retention_by_size_removes_the_oldest_and_reuses_no_number(tmp_path):
    config = make_config(tmp_path, retention={"size": 35_000})
    for step in range(6):
        with open_state(config) as recorder:
            record(recorder, jpeg=bytes(10_000), time=NOW - step * YEAR)
            assert recorder.store.stored_bytes <= 35_000
    assert stored(tmp_path) == [4, 5, 6]
    with open_state(config) as recorder:
        recorder.clocks.passed_seconds += 40 * DAY_SECONDS
        recorder.prune()
    assert stored(tmp_path) == []
    with open_state(config, recorder.clocks) as recorder:
        assert record(recorder).sequence == 7


def test_the_timeline_of_pruned_pictures_goes_with_them(tmp_path):
    with open_state(make_config(tmp_path, retention={"size": 15_000})) as recorder:
        for hour in range(3):
            recorder.observe("quiet", NOW + timedelta(hours=hour), recorder.clock.now_seconds() + hour * 3600)
        for hours in (1.5, 1):
            record(recorder, jpeg=bytes(10_000), later_seconds=hours * 3600)
        with read_index(tmp_path) as index:
            assert [row["number"] for row in index.execute("SELECT number FROM spans")] == [2, 3]


def test_what_others_wrote_is_never_pruned_or_overwritten(tmp_path):
    for seed in (1, 2):
        with Recorder(tmp_path, "gate", BudgetConfig()) as recorder:
            assert recorder.record(make_keyframe(seed), 0).sequence == 1
    (tmp_path / "learning").mkdir()
    with open_state(make_config(tmp_path, retention={"size": 1000})) as recorder:
        record(recorder, 3, later_seconds=99 * DAY_SECONDS)
    assert {path.read_bytes() for path in tmp_path.rglob("*.jpg")} == {make_jpeg(1), make_jpeg(2)}
    assert (tmp_path / "learning").is_dir()


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "size", [2 * ledger.SLOT_BYTES, 0], ids=["no file can grow", "nothing can be written"]
)
def test_no_number_is_reused_when_the_disk_fails(tmp_path, size):
    config = make_config(tmp_path)
    with open_state(config) as recorder:
        headers = [record(recorder)]
    with files_limited_to(size):
        for _ in range(2):
            with open_state(config) as failing:
                headers += [record(failing), record(failing)]
    with open_state(config) as recorder:
        headers.append(record(recorder))
    assert (failing.unstored, failing.is_failing) == (2, True)
    assert len({(header.series, header.sequence) for header in headers}) == 6
    assert stored(tmp_path) == ([1, 6] if size else [1, 2])


@given(st.lists(st.tuples(st.sampled_from(["stop", "crash", "no writes"]), st.integers(1, 2500)), max_size=6))
@settings(max_examples=8)
def test_no_subject_id_is_reused_in_a_series(lives):
    given_out = []
    with tempfile.TemporaryDirectory() as folder:
        # Nothing stays in the index, so only the ledger can know.
        config = make_config(Path(folder), retention={"size": 1000})
        for ending, core_id in [("stop", 1), *lives, ("stop", 1)]:
            with files_limited_to(0) if ending == "no writes" else nullcontext():
                recorder = open_state(config)
                first = record(recorder, kinds=["person"], first_id=core_id)
                again = record(recorder, kinds=["person"], first_id=core_id)
                assert first.subjects == again.subjects
                unpictured = recorder.subject_id(2 * core_id)
                given_out += [(first.series, first.subjects[0].id), (recorder.series, unpictured)]
                recorder.store.close() if ending == "crash" else recorder.close()
    for series in {series for series, _ in given_out}:
        ids = [number for its_series, number in given_out if its_series == series]
        assert ids == sorted(set(ids))


def test_a_newer_index_is_refused_by_name(tmp_path):
    open_state(make_config(tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as index:
        index.execute("PRAGMA user_version = 1000")
    with pytest.raises(UserError, match="newer release"):
        open_state(make_config(tmp_path))


def test_random_kills_lose_nothing(tmp_path):
    result = run_kills(tmp_path, kills=4, seed=1)
    assert result.published > 0
    assert result.faults == []

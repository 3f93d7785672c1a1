"""`forget`, as its user runs it."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from prometheus_client import CollectorRegistry

from edge_summarizer.cli import cli
from edge_summarizer.clips.segments import new_segment
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Subscriber
from edge_summarizer.errors import UserError
from edge_summarizer.files import write_whole
from edge_summarizer.messages.message import ListedSubject, SubjectMessage
from edge_summarizer.review.sheet import write_contact_sheet
from edge_summarizer.select.results import Results, Trail
from edge_summarizer.select.visit_filter import VisitFilter
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.index import read_index
from edge_summarizer.store.store import picture_path
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history_file import pack, read_visits
from edge_summarizer.tuning.idle import IdleTuning, open_history
from edge_summarizer.tuning.metrics import TuningMetrics
from tests.support.keyframes import (
    SimulatedClocks,
    fill_folder,
    make_config,
    make_jpeg,
    make_keyframe,
    make_subject,
    wait_for,
)
from tests.support.links import announce, send, take
from tests.support.moments import trails, visit, yard_view


@pytest.fixture(autouse=True)
def berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def day_of_keyframes():
    """At 14:00:30, 14:01:30 and so on. Subject 7 is in the second and third."""
    start = datetime.fromisoformat("2026-05-04T14:00:30+02:00")
    return [
        make_keyframe(seed, time=start + timedelta(minutes=seed), kinds=["person"] * count, first_id=first)
        for seed, (first, count) in enumerate([(1, 1), (7, 1), (6, 2), (8, 1)])
    ]


def forget(*arguments, answer="y"):
    return CliRunner().invoke(cli, ["forget", *map(str, arguments)], input=answer, catch_exceptions=False)


def left(folder):
    with read_catalog(folder) as catalog:
        return [int(each.header.media_time) for each in catalog.pictures(catalog.ids_of_series(None))]


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--since", "2026-05-04 14:01", "--until", "2026-05-04 14:02"], [0, 3]),
        (["--from", "2026-05-04T12:02:30Z"], [0, 1]),
        (["--until", "2026-05-04 14:01:29"], [1, 2, 3]),
        (["--until", "2026-05-04 9:00"], [0, 1, 2, 3]),
        (["--until", "2026-05-04"], []),
        (["--subject", "7"], [0, 3]),
        ([], []),
    ],
)
def test_what_is_chosen_goes_and_other_cameras_stay(tmp_path, options, expected):
    fill_folder(tmp_path, day_of_keyframes(), withheld=[2])
    fill_folder(tmp_path, day_of_keyframes(), camera="yard")
    assert "Copies elsewhere" in forget(tmp_path, "--camera", "gate", *options).output
    assert left(tmp_path) == [*expected, 0, 1, 2, 3]
    assert len(list(tmp_path.rglob("*.jpg"))) == len(list(tmp_path.rglob("*.json"))) == len(expected) + 4


@pytest.mark.parametrize("answer", ["n", "\n", ""])
def test_it_shows_what_will_go_and_needs_a_yes(tmp_path, answer):
    fill_folder(tmp_path, day_of_keyframes())
    result = forget(tmp_path, "--subject", 7, answer=answer)
    assert "2 pictures of 'gate', from 2026-05-04 14:01:30 to 2026-05-04 14:02:30" in result.output
    assert (result.exit_code, left(tmp_path)) == (1, [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Say what"),
        (["--subject", "7"], "Several series"),
        (["--camera", "gaet"], "There are: .*'gate'"),
        (["--since", "04/05/2026"], "not a time"),
        (["--camera", "gate", "--since", ""], "not a time"),
        (["--since", "2026-05-05", "--until", "2026-05-04"], "later than"),
    ],
)
def test_an_unclear_wish_erases_nothing(tmp_path, options, cause):
    for camera in ("gate", "yard"):
        fill_folder(tmp_path, day_of_keyframes(), camera=camera)
    with pytest.raises(UserError, match=cause):
        forget(tmp_path, "--yes", *options)
    assert len(left(tmp_path)) == 8


def test_beside_a_running_daemon_no_byte_remains_and_subscribers_get_a_gap(tmp_path):
    keyframes, clocks = day_of_keyframes(), SimulatedClocks()
    with Outbox(make_config(tmp_path), clocks) as outbox:
        announce(outbox)
        for keyframe in keyframes:
            header = keyframe.header
            times = {"time": header.time, "arrived": header.time, "stayed_seconds": 0}
            subject = ListedSubject.model_dump(header.subjects[0])
            outbox.announce(
                SubjectMessage(camera="gate", series=header.series, event="left", **times, **subject)
            )
            outbox.send(keyframe)
        before = outbox.counts.store_bytes
        assert forget(tmp_path, "--subject", 7).exit_code == 0
        content = all_bytes(tmp_path)
        for seed, keyframe in enumerate(keyframes):
            assert (
                (keyframe.header.feature.encode() in content)
                == (make_jpeg(seed) in content)
                == (seed in (0, 3))
            )
        with read_index(tmp_path) as index:
            assert [row["id"] for row in index.execute("SELECT id FROM visits")] == [1, 6, 8]
        clocks.passed_seconds += 61
        announce(outbox)
        assert outbox.counts.store_bytes == pytest.approx(before / 2, abs=5)
        send(outbox, [4])
        with Subscriber([tmp_path]) as subscriber:
            assert take(subscriber, 4) == [1, (2, 3), 4, 5]
        assert (outbox.counts.damaged, outbox.counts.store_failing) == (0, False)


def test_a_subscriber_does_not_fetch_again_what_its_folder_forgot(tmp_path):
    state, inbox = tmp_path / "state", tmp_path / "inbox"
    with Outbox(make_config(state)) as outbox:
        for seeds in ([1, 2], [3]):
            send(outbox, seeds)
            with Subscriber([state], folder=inbox) as subscriber:
                assert take(subscriber, len(seeds)) == seeds
                forget(inbox, "--camera", "gate")
    assert left(inbox) == []


@pytest.mark.parametrize(
    ("options", "kept"),
    [(["--subject", 7], 2), (["--since", "2026-05-04 14:03"], 3), (["--camera", "gate"], 0)],
)
def test_learning_forgets_the_visits_of_that_time(tmp_path, options, kept):
    keyframes, learning = day_of_keyframes(), LearningFolder(tmp_path)
    fill_folder(tmp_path, keyframes)
    with closing(open_history(learning)) as history:
        history.recognise(yard_view(), 0)
        for keyframe, trail in zip(keyframes, trails(map(visit, range(4))), strict=True):
            history.add(trail, keyframe.header.time - timedelta(seconds=1))
        assert "what learning kept" in forget(tmp_path, *options).output
    assert len(read_visits(learning.visits_file, 1)[0]) == len(left(tmp_path)) == kept


def test_damaged_learning_is_named_and_keeps_no_picture(tmp_path):
    fill_folder(tmp_path, day_of_keyframes())
    (tmp_path / "learning").mkdir()
    LearningFolder(tmp_path).visits_file.write_bytes(b"rot" * 1000)
    with pytest.raises(UserError, match=r"delete .*learning"):
        forget(tmp_path, "--camera", "gate")
    assert left(tmp_path) == []


def test_an_index_that_was_set_aside_goes_too(tmp_path):
    keyframes = day_of_keyframes()
    fill_folder(tmp_path, keyframes)
    with (tmp_path / "index.sqlite").open("r+b") as index:
        index.write(b"rot")
    fill_folder(tmp_path)
    assert "damaged-index.sqlite, all of it" in forget(tmp_path, "--subject", 1).output
    assert keyframes[0].header.feature.encode() not in all_bytes(tmp_path)
    assert left(tmp_path) == [1, 2, 3]


@pytest.mark.parametrize(
    "harm",
    [
        """header = replace(header, '"id":7', '"id":9')""",
        "header = replace(header, '2026', '2027')",
        "path = 'rot'",
        "sequence = sequence + 100",
    ],
)
@pytest.mark.parametrize(
    "options", [["--subject", 7], ["--since", "2026-05-04 14:01", "--to", "2026-05-04 14:02"]]
)
def test_a_damaged_row_does_not_save_its_picture(tmp_path, harm, options):
    keyframes = day_of_keyframes()
    fill_folder(tmp_path, keyframes)
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as index, index:
        index.execute(f"UPDATE keyframes SET {harm} WHERE sequence IN (2, 3)")
    forget(tmp_path, *options)
    content = all_bytes(tmp_path)
    assert [each.header.feature.encode() in content for each in keyframes] == [True, False, False, True]
    assert [make_jpeg(seed) in content for seed in range(4)] == [True, False, False, True]


def test_a_subject_of_a_released_folder_can_be_forgotten(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "released/bad8f5d/state", tmp_path / "old")

    def subjects():
        with read_index(folder) as index:
            return {row[0] for row in index.execute("SELECT subject FROM contents WHERE subject NOT NULL")}

    before = subjects()
    forget(folder, "--subject", max(before))
    assert subjects() == before - {max(before)} != set()


def test_a_released_folder_can_forget(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "released/received", tmp_path / "old")
    assert "Erased 3 pictures" in forget(folder, "--since", "2000-01-01").output
    assert left(folder) == list(folder.rglob("*.jpg")) == []


def test_contact_sheets_go_with_a_picture_that_they_may_show(tmp_path):
    fill_folder(tmp_path, day_of_keyframes())
    sheets = [write_contact_sheet(tmp_path) for _ in range(2)]
    own = shutil.copy(sheets[0], tmp_path / "contact-sheet-for-the-police.jpg")
    forget(tmp_path, "--subject", 99)
    assert all(each.exists() for each in sheets)
    output = forget(tmp_path, "--subject", 8).output
    assert "contact-sheet-2.jpg, all of it" in output and "Erased 1 picture." in output
    assert list(tmp_path.glob("*.jpg")) == [own]


class Watching:
    """A daemon's outbox and learning. Its subjects are timed in seconds before now."""

    def __init__(self, folder, **sections):
        config, self.clocks = make_config(folder, **sections), SimulatedClocks()
        self.outbox, self.learning = Outbox(config, self.clocks), LearningFolder(folder)
        metrics = TuningMetrics(CollectorRegistry(), "gate")
        self.tuning = IdleTuning(config, "resnet", metrics, recorder=self.outbox.recorder)
        motion = SimpleNamespace(view=yard_view())
        self.summarizer = Summarizer(
            SimpleNamespace(motion=motion, visit_filter=VisitFilter()), factory_policy()
        )
        self.wait(0)

    def wait(self, seconds):
        self.clocks.passed_seconds += seconds
        self.outbox.report(camera_up=True, frozen=False, activity=False)
        self.tuning.tick(self.summarizer, self.clocks.passed_seconds)

    def learn(self, subject, *seconds_ago):
        found = [Trail(-float(each), visit(each), subject) for each in seconds_ago]
        self.tuning.note(Results(trails=found), self.clocks.passed_seconds, 0)

    def learned(self):
        return len(read_visits(self.learning.visits_file, 1)[0])

    def visits(self):
        with read_index(self.learning.path.parent) as index:
            return [row["id"] for row in index.execute("SELECT id FROM visits")]

    def close(self):
        self.tuning.close()
        self.outbox.close()


def test_all_of_a_subjects_stay_goes_from_learning_and_not_only_the_time_between_its_pictures(tmp_path):
    with closing(Watching(tmp_path)) as camera:
        camera.outbox.announce(make_subject("left", 7, stayed=84))
        camera.outbox.send(make_keyframe(kinds=["person"], first_id=7))
        camera.learn(6, 200)
        camera.learn(7, 84, 54, 24)
        forget(tmp_path, "--subject", 7)
        assert camera.learned() == 1


@pytest.mark.parametrize("options", [["--subject", 7], ["--camera", "gate"]])
def test_the_visit_of_someone_who_is_still_in_view_does_not_come_back(tmp_path, options):
    with closing(Watching(tmp_path)) as camera:
        camera.outbox.announce(make_subject("arrived", 7, stayed=20))
        assert "still in view" in forget(tmp_path, *options).output
        camera.learn(7, 20, 0)
        camera.learn(None, 10)
        camera.learn(8, 0)
        for number in (7, 8):
            camera.outbox.announce(make_subject("left", number, stayed=1))
        assert (camera.visits(), camera.learned()) == ([8], 1)


def test_the_outlines_of_the_view_go_and_its_history_stays(tmp_path):
    outlines = pack(yard_view().known)[4000:4200]
    with closing(Watching(tmp_path)) as camera:
        camera.learn(6, 2000)
        camera.outbox.announce(make_subject("left", 7, stayed=60))
        assert outlines in all_bytes(tmp_path)
        forget(tmp_path, "--subject", 7)
        assert outlines not in all_bytes(tmp_path)
    with closing(open_history(camera.learning)) as history:
        assert (history.recognise(yard_view(), 0), history.visits) == (False, 1)


@pytest.mark.parametrize(("limit", "days"), [({"days": 2}, 1.5), ({"size": 4000}, 0.01)])
def test_learning_keeps_no_visit_for_longer_than_the_index(tmp_path, limit, days):
    with closing(Watching(tmp_path, retention=limit)) as camera:
        for number in (1, 2, 3, 4):
            camera.wait(days * 86400)
            camera.outbox.announce(make_subject("left", number))
            camera.outbox.send(make_keyframe(number))
            camera.learn(number, number)
            camera.wait(60)
        assert camera.learned() == len(camera.visits()) < 4
        assert pack(visit(1))[:300] not in all_bytes(tmp_path)


def test_early_pictures_and_video_go_too(tmp_path):
    with Outbox(make_config(tmp_path)) as outbox:
        outbox.announce(
            make_subject("arrived", 7),
            lambda _: make_keyframe(7, kinds=["person"], first_id=7, series=outbox.status.series),
        )
        segment = new_segment(tmp_path, outbox.status.series, time.time() - 5, time.time() + 5, 0)
        write_whole(segment.path, b"video")
        assert make_jpeg(7) in all_bytes(tmp_path)
        assert "1 piece of video" in forget(tmp_path, "--subject", 7).output
        assert make_jpeg(7) not in all_bytes(tmp_path) and not segment.path.exists()


def test_a_draft_and_the_remains_of_pruned_rows_go_even_if_nothing_matches(tmp_path):
    with Outbox(make_config(tmp_path, retention={"size": 4000})) as outbox:
        sent = send(outbox, range(40))
        (tmp_path / picture_path(sent[-1])).with_name(".000041.jpg.partial").write_bytes(make_jpeg(41))
        assert "Nothing here matches" in forget(tmp_path, "--until", "2020-01-01").output
        content = all_bytes(tmp_path)
    assert [each for each in sent if each.feature.encode() in content] == sent[-2:]
    assert make_jpeg(41) not in content


def test_a_picture_whose_header_is_lost_goes_with_a_subject_who_was_there(tmp_path):
    with Outbox(make_config(tmp_path)) as outbox:
        outbox.announce(make_subject("left", 7, stayed=5))
        orphan = (tmp_path / picture_path(send(outbox, [1])[0])).with_name("000002.jpg")
    orphan.write_bytes(make_jpeg(2))
    forget(tmp_path, "--subject", 7)
    assert [path.name for path in tmp_path.rglob("*.jpg")] == ["000001.jpg"]


def test_a_reader_of_an_idle_folder_keeps_its_view_while_rows_are_erased(tmp_path):
    fill_folder(
        tmp_path, (make_keyframe(seed, kinds=["person"], first_id=seed // 100) for seed in range(300))
    )
    command = [sys.executable, "-m", "edge_summarizer", "forget", tmp_path, "--subject", "0", "--yes"]
    with read_index(tmp_path) as index:
        rows = index.execute("SELECT id, header FROM keyframes")
        first = rows.fetchone()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(
            lambda: (tmp_path / "index.sqlite-wal").stat().st_size > 200_000 or process.poll() is not None
        )
        assert [row["id"] for row in (first, *rows)] == list(range(1, 301))
    assert process.wait() == 0 and len(left(tmp_path)) == 200

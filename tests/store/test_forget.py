"""`forget`, as its user runs it."""

import shutil
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Subscriber
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import ListedSubject, SubjectMessage
from edge_summarizer.review.sheet import write_contact_sheet
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.index import read_index
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history import read_memories
from edge_summarizer.tuning.idle import open_history
from tests.support.keyframes import SimulatedClocks, fill_folder, make_config, make_jpeg, make_keyframe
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
        clocks.passed_s += 61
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
    assert len(read_memories(learning.visits_file, 1)[0]) == len(left(tmp_path)) == kept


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

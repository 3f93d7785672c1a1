"""A disk that rots, turns read-only or is emptied, as the daemon's subscribers see it."""

import errno
import os
import shutil
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import zmq

from benchmarks.corruptions import run_corruptions
from edge_summarizer import files
from edge_summarizer.delivery import outbox as outbox_module
from edge_summarizer.delivery.local import find_sockets
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Keyframe, Subscriber
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.monitoring.health import Health
from edge_summarizer.store import store as store_module
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.index import read_index
from edge_summarizer.store.period import Period
from edge_summarizer.store.store import picture_path
from tests.support.keyframes import (
    SimulatedClocks,
    fill_folder,
    make_config,
    make_keyframe,
    spoil_inode,
    wait_for,
)
from tests.support.links import announce, send, take, wait_until_live

RELEASED = Path(__file__).parents[1] / "released"
EVER = Period("gate", 0, 2**33)


@pytest.fixture
def config(tmp_path):
    return make_config(tmp_path / "state", publish={"endpoint": None})


def execute(folder, statement):
    with closing(sqlite3.connect(folder / "index.sqlite")) as index, index:
        return index.execute(statement).fetchall()


def headers_in(folder):
    with read_catalog(folder) as catalog:
        return [picture.header for picture in catalog.pictures(catalog.ids_of_series(None))]


SPOILERS = {
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "unreadable": lambda path: path.unlink() or path.mkdir(),
    "gone": Path.unlink,
    "one byte": lambda path: path.write_bytes(path.read_bytes().replace(b"JFIF", b"JFIG")),
}


@pytest.mark.parametrize("harm", SPOILERS)
def test_a_bad_picture_costs_one_keyframe_and_is_logged_and_counted_once(config, harm, caplog):
    with Outbox(config) as outbox:
        SPOILERS[harm](config.state_dir / picture_path(send(outbox, range(3))[1]))
        for _ in range(2):
            with Subscriber([config.state_dir]) as subscriber:
                assert take(subscriber, 3) == [1, (2, 2), 3]
        assert outbox.counts.damaged == caplog.text.count("000002.jpg") == 1


@pytest.mark.parametrize(
    "change",
    [
        "header = replace(header, '\"score\":1', '\"score\":0')",
        "header = substr(header, 2)",
        "header = CAST(x'7bff' AS TEXT)",
        "path = replace(path, '02.jpg', '03.jpg')",
        "clock_s = 1e300",
    ],
)
def test_a_bad_row_is_left_out_by_readers_and_mended_by_the_running_daemon(config, change):
    with Outbox(config) as outbox:
        sent = send(outbox, range(3))
        execute(config.state_dir, f"UPDATE keyframes SET {change} WHERE id = 2")
        with read_catalog(config.state_dir) as catalog:
            assert list(catalog.headers(catalog.contents(EVER).ids.tolist()).values()) == [sent[0], sent[2]]
        with Subscriber([config.state_dir]) as subscriber:
            assert take(subscriber, 3) == [1, 2, 3]
        assert outbox.counts.damaged == 1
    assert headers_in(config.state_dir) == sent


@pytest.mark.parametrize("change", ["start = 1e300", "end = 'x'", "state = 'quiep'", "withheld = -1"])
def test_a_bad_span_costs_that_span(config, tmp_path, change):
    with Outbox(config) as outbox:
        for _ in range(4):
            announce(outbox)
        execute(config.state_dir, f"UPDATE spans SET {change} WHERE number = 2")
        with Subscriber([config.state_dir], folder=tmp_path / "inbox") as subscriber:
            wait_for(lambda: subscriber.receive(0.1) or execute(tmp_path / "inbox", "SELECT 1 FROM spans"))
        assert execute(tmp_path / "inbox", "SELECT number FROM spans") == [(1,), (3,), (4,)]
        assert outbox.counts.damaged == 1


def test_a_damaged_index_is_set_aside_and_a_subscribers_folder_goes_on(tmp_path):
    fill_folder(tmp_path, map(make_keyframe, range(3)), withheld=[1])
    before = headers_in(tmp_path)
    (tmp_path / "index.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(UserError, match="rebuilds it"):
        headers_in(tmp_path)
    fill_folder(tmp_path)
    assert headers_in(tmp_path) == before
    assert (tmp_path / "damaged-index.sqlite").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize("is_migrated", [True, False])
@pytest.mark.parametrize("zeroed", [4096, None], ids=["its first page", "all of it"])
def test_the_releases_pictures_outlive_their_index(tmp_path, zeroed, is_migrated):
    folder = shutil.copytree(RELEASED / "state", tmp_path / "state")
    if is_migrated:
        Outbox(make_config(folder)).close()
    before = [header for header in headers_in(folder) if header.sequence]
    content = (folder / "index.sqlite").read_bytes()
    (folder / "index.sqlite").write_bytes(bytes(zeroed or len(content)) + content[zeroed or len(content) :])
    (folder / picture_path(before[1])).write_bytes((folder / picture_path(before[1])).read_bytes()[:-40])
    with Outbox(make_config(folder)), Subscriber([folder]) as subscriber:
        events = [subscriber.receive(60) for _ in range(4)]
    received = [each.header for each in events if isinstance(each, Keyframe)]
    assert [(each.camera, each.sequence) for each in received] == [(before[0].camera, n) for n in (1, 3, 4)]
    if is_migrated:
        assert received == [before[0], *before[2:]]
    else:
        assert all(each.recovered for each in received)
    assert len(headers_in(folder)) == 5


@contextmanager
def read_only(folder, monkeypatch):
    """Modes do not bind root, and a mount takes privileges, so each way of writing is made to fail."""

    def refusing(real, is_write=lambda *arguments: True):
        def call(path, *arguments, **options):
            if os.path.realpath(path).startswith(str(folder)) and is_write(*arguments):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS))
            return real(path, *arguments, **options)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refusing(os.open, lambda flags, *_: flags & (os.O_WRONLY | os.O_RDWR)))
        patch.setattr(Path, "open", refusing(Path.open, lambda mode="r", *_: mode != "rb" and mode != "r"))
        for name in ("mkdir", "unlink"):
            patch.setattr(os, name, refusing(getattr(os, name)))
        yield


@pytest.mark.parametrize("past", ["none", "sound", "damaged"])
def test_on_a_read_only_disk_keyframes_go_out_and_storing_resumes_by_itself(config, monkeypatch, past):
    clocks, folder = SimulatedClocks(), config.state_dir
    if past != "none":
        with Outbox(config, clocks) as outbox:
            send(outbox, [1, 2])
    if past == "damaged":
        (folder / "index.sqlite").write_bytes(b"rot" * 1000)
    with read_only(folder, monkeypatch):
        outbox = Outbox(config, clocks)
        subscriber = Subscriber([folder])
    with outbox, subscriber:
        with read_only(folder, monkeypatch):
            assert past == "none" or take(subscriber, 2) == [1, 2]
            wait_until_live(outbox, subscriber)
            (sent,) = send(outbox, [3])
            assert take(subscriber, 1) == [sent.sequence]
            assert (outbox.counts.unstored, outbox.counts.store_failing) == (1, True)
        clocks.passed_seconds += 15
        announce(outbox)
        assert not outbox.counts.store_failing
        assert find_sockets(folder) == folder
        assert send(outbox, [4])[0] in headers_in(folder)


def test_the_store_counts_as_failing_until_a_picture_would_fit(config, monkeypatch):
    clocks = SimulatedClocks()
    with Outbox(config, clocks) as outbox:
        for room, is_failing in ((100, True), (10**6, False)):
            monkeypatch.setattr(
                store_module,
                "write_whole",
                lambda path, data, room=room: (
                    files.write_whole(path, data) if len(data) < room else Path("/dev/full").write_bytes(data)
                ),
            )
            if is_failing:
                send(outbox, [1])
            clocks.passed_seconds += 15
            announce(outbox)
            assert outbox.counts.store_failing == is_failing


@pytest.mark.parametrize("pattern", ["*", "index.sqlite", "index.sqlite-*", "."])
def test_what_is_stored_after_files_were_deleted_is_indexed_and_pruned(tmp_path, pattern):
    folder = tmp_path / "state"
    config = make_config(folder, publish={"endpoint": None}, retention={"size": 5500})
    with Outbox(config) as outbox:
        send(outbox, range(2))
        for path in [folder] if pattern == "." else list(folder.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        sent = send(outbox, range(2, 4))
        assert headers_in(folder)[-2:] == sent
        sent += send(outbox, range(4, 7))
        announce(outbox)
        assert set(folder.rglob("*.jpg")) == {folder / picture_path(each) for each in sent[-3:]}
        with Subscriber([folder]) as subscriber:
            assert take(subscriber, 4) == [(1, 4), 5, 6, 7]
        with pytest.raises(UserError, match="in use by another"):
            Outbox(config)


def test_a_picture_that_cannot_be_deleted_stops_no_pruning_and_is_tried_again(tmp_path):
    clocks = SimulatedClocks()
    with Outbox(make_config(tmp_path, retention={"size": 4000}), clocks) as outbox:
        stuck = tmp_path / picture_path(send(outbox, [1])[0])
        SPOILERS["unreadable"](stuck)
        send(outbox, range(5))
        assert [header.sequence for header in headers_in(tmp_path)] == [1, 5, 6]
        assert (outbox.counts.damaged, outbox.counts.store_failing) == (1, False)
        stuck.rmdir()
        clocks.passed_seconds += 3700
        announce(outbox)
        assert [header.sequence for header in headers_in(tmp_path)] == [5, 6]


def test_a_path_that_sqlite_cannot_open_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="longer than 470"):
        Outbox(make_config(tmp_path / ("x" * 250) / ("y" * 250)))


def test_a_thread_that_dies_fails_the_probe_and_ends_the_main_loop(config, monkeypatch, caplog):
    monkeypatch.setattr(outbox_module, "answer", lambda *_: 1 / 0)
    health = Health()
    with health.watching_threads(), Outbox(config), zmq.Context() as context:
        health.beat("Watching")
        with context.socket(zmq.REQ) as client:
            client.connect(f"ipc://{config.state_dir}/socket.catch-up")
            client.send(b"{}")
            wait_for(lambda: "catch-up" not in {thread.name for thread in threading.enumerate()})
    assert not health.is_alive and "ZeroDivisionError" in caplog.text
    with pytest.raises(UserError, match="catch-up thread died"):
        health.beat("Watching")


@pytest.mark.parametrize(
    "pattern",
    [
        "index.sqlite",
        "index.sqlite-wal",
        "index.sqlite-shm",
        "ledger",
        "lock",
        "socket*",
        "headers/*/*1.json",
    ],
)
def test_a_file_that_cannot_even_be_looked_at_costs_no_keyframe(config, pattern):
    folder = config.state_dir
    with Outbox(config) as outbox:
        send(outbox, range(2))
    for name in ("index.sqlite-wal", "index.sqlite-shm", "socket", "socket.catch-up"):
        (folder / name).touch()
    for path in list(folder.glob(pattern)):
        spoil_inode(path)
    with Outbox(config) as outbox, Subscriber([folder]) as subscriber:
        assert take(subscriber, 2) == [1, 2]
        assert send(outbox, [2])[0] == headers_in(folder)[2]
        assert not outbox.counts.store_failing and find_sockets(folder) == folder


@pytest.mark.parametrize("kind", ["headers", "pictures"])
def test_a_lost_folder_of_an_earlier_series_stops_no_rebuild(tmp_path, kind):
    lost = fill_folder(tmp_path, [make_keyframe(1)])
    fill_folder(tmp_path, [make_keyframe(2)])
    before = headers_in(tmp_path)
    spoil_inode(tmp_path / kind / f"gate-{lost}")
    (tmp_path / "index.sqlite").unlink()
    fill_folder(tmp_path)
    assert before[1] in headers_in(tmp_path)


def test_random_damage_costs_no_intact_keyframe(tmp_path, model_config):
    faults, tallies = run_corruptions(tmp_path, range(25), processes=2)
    assert faults == []
    assert tallies["The index"]["counted"] > 2
    with read_index(tmp_path / "killed") as index:
        assert index.execute("SELECT count(*) FROM keyframes").fetchone()[0] == 12

"""The sockets in the state folder: who finds them, and who may use them."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import zmq
from prometheus_client import CollectorRegistry

from edge_summarizer.delivery.keys import KeyPair, show_key
from edge_summarizer.delivery.local import fallback_folder, find_sockets
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Header, Subscriber
from edge_summarizer.errors import UserError
from edge_summarizer.monitoring import server
from edge_summarizer.monitoring.health import Health
from tests.support.daemons import COMMAND, fetch
from tests.support.keyframes import make_config
from tests.support.links import announce, send, take, wait_until_live
from tests.support.rtsp import free_port

GROUP, OTHER = 64001, 64002


def default_config(folder, name="gate"):
    return make_config(folder, name, {"endpoint": None})


def listening_ports():
    return {each.laddr for each in psutil.Process().net_connections("tcp") if each.status == "LISTEN"}


def test_two_cameras_need_no_port_however_long_and_odd_their_folders(tmp_path):
    folders = [tmp_path / ("é, " * 30) / ("x" * 200) / name for name in ("gate", "yard")]
    before = listening_ports()
    with ExitStack() as stack:
        outboxes = [stack.enter_context(Outbox(default_config(each, each.name))) for each in folders]
        assert listening_ports() <= before
        sent = {header for outbox in outboxes for header in send(outbox, [1])}
        command = [*COMMAND, "subscribe", *folders, "--json", "--out", tmp_path / "inbox"]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        assert {Header.model_validate_json(process.stdout.readline()) for _ in sent} == sent
    assert not any(path.is_socket() for path in tmp_path.rglob("*"))


def test_a_subscriber_waits_for_the_folder_and_follows_it_when_it_is_made_again(tmp_path):
    config = default_config(tmp_path / "state")
    with Subscriber([str(config.state_dir)]) as subscriber:
        for seed in (1, 2):
            with Outbox(config) as outbox:
                send(outbox, [seed])
                assert take(subscriber, 1) == [1]
            shutil.rmtree(config.state_dir)


def test_deleted_sockets_come_back_and_their_subscribers_stay(tmp_path):
    with Outbox(default_config(tmp_path)) as outbox, Subscriber([tmp_path]) as early:
        wait_until_live(outbox, early)
        (tmp_path / "socket").unlink()
        announce(outbox)
        send(outbox, [1])
        with Subscriber([tmp_path]) as late:
            assert take(early, 1) == take(late, 1) == [1]
            wait_until_live(outbox, late)


def test_the_folder_needs_no_key_where_the_network_does(tmp_path):
    public = show_key(KeyPair.create(tmp_path / "key").public)
    config = make_config(tmp_path, publish={"secret_key_file": tmp_path / "key", "allowed_keys": [public]})
    with Outbox(config) as outbox, Subscriber([tmp_path]) as subscriber:
        send(outbox, [1])
        assert take(subscriber, 1) == [1]


def can_connect(path, group):
    script = (
        f"import os, socket; os.setgroups([]); os.setgid({group}); os.setuid({OTHER})"
        f"; exit(socket.socket(socket.AF_UNIX).connect_ex('{path}'))"
    )
    return subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("holds_sockets", [True, False])
def test_only_the_owner_and_the_folders_group_may_connect_even_to_an_open_folder(holds_sockets):
    is_root, umask = os.geteuid() == 0, os.umask(0)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        stack.callback(os.umask, umask)
        (folder := Path(name)).chmod(0o755)
        os.chown(folder, -1, GROUP if is_root else -1)
        for each in () if holds_sockets else ("socket", "socket.catch-up"):
            (folder / each).mkdir()
        with Outbox(default_config(folder)) as outbox, Subscriber([folder]) as subscriber:
            send(outbox, [1])
            assert take(subscriber, 1) == [1]
            place = find_sockets(folder)
            assert place == (folder if holds_sockets else fallback_folder(folder))
            for path in (place / "socket", place / "socket.catch-up"):
                assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (
                    0o660,
                    folder.stat().st_gid,
                )
                if is_root:
                    assert (can_connect(path, GROUP), can_connect(path, OTHER)) == (True, False)
        assert not fallback_folder(folder).exists()


def test_the_group_may_connect_where_chown_is_forbidden_as_under_the_shipped_unit(tmp_path, monkeypatch):
    def forbidden(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "chown", forbidden)
    with Outbox(default_config(tmp_path)):
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("socket*")] == [0o660] * 2


def test_another_process_cannot_go_round_the_folder_to_zeromq(tmp_path):
    script = (
        "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect('\\0' + sys.argv[1])"
        "; exit(len(s.recv(1)))"
    )
    with Outbox(default_config(tmp_path)) as outbox:
        name = outbox._sockets.live.getsockopt_string(zmq.LAST_ENDPOINT).removeprefix("ipc://@")
        assert subprocess.run([sys.executable, "-c", script, name], timeout=60).returncode == 0


@pytest.mark.parametrize(
    ("source", "cause"), [("gate", "Nor is it a camera's"), ("./file", "Not a directory")]
)
def test_a_source_that_is_neither_is_named(tmp_path, monkeypatch, source, cause):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    with pytest.raises(UserError, match=cause):
        Subscriber([source])


def test_a_second_camera_takes_the_next_metrics_port_unless_it_names_one(monkeypatch):
    first, second = addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    monkeypatch.setattr(server, "DEFAULT_ADDRESSES", addresses)
    parts = CollectorRegistry(), Health()
    with server.serving(None, *parts), server.serving(None, *parts):
        assert fetch(first, "/healthz") == fetch(second, "/healthz") == (200, "ok\n")
        with pytest.raises(UserError, match="already in use"), server.serving(first, *parts):
            pass

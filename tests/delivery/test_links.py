"""Outbox and subscribers over real sockets."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import zmq

from edge_summarizer.addresses import Endpoint
from edge_summarizer.delivery import link
from edge_summarizer.delivery.keys import KeyPair, show_key
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Source, Subscriber
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.messages.message import Header
from edge_summarizer.store import store
from edge_summarizer.store.index import read_index
from tests.support.keyframes import (
    free_endpoint,
    make_config,
    make_jpeg,
    make_keyframe,
    wait_for,
)
from tests.support.links import announce, send, take, wait_until_live

COMMAND = [sys.executable, "-m", "edge_summarizer"]


@pytest.fixture
def config(tmp_path):
    return make_config(tmp_path / "state")


@pytest.fixture
def connect():
    context, sockets = zmq.Context(), []

    def connect(kind, endpoint, **options):
        sockets.append(client := context.socket(kind))
        for name, value in {"rcvtimeo": 60_000, **options}.items():
            setattr(client, name, value)
        client.connect(endpoint)
        return client

    yield connect
    context.destroy(linger=0)


def catch_up_of(config):
    return Endpoint.parse(config.publish.endpoint).next().address


def test_a_plain_subscriber_gets_status_and_keyframes_but_nothing_withheld(tmp_path, connect):
    config = make_config(tmp_path, budget={"keyframes_per_hour": 3})
    with Outbox(config) as outbox:
        client = connect(zmq.SUB, config.publish.endpoint, subscribe=b"")
        wait_for(lambda: announce(outbox) or client.poll(50))
        for seed, score in enumerate([1, 0.31, 1]):
            outbox.send(make_keyframe(seed, score=score))
        outbox.report(camera_up=True, frozen=True, activity=False)
        messages = [client.recv_multipart()]
        while not json.loads(messages[-1][1]).get("frozen"):
            messages.append(client.recv_multipart())
        with Subscriber([config.publish.endpoint]) as late:
            assert take(late, 2) == [1, 2]
        assert outbox.counts.withheld == 1
    assert [frames[2] for frames in messages if frames[0] == b"keyframe/gate/"] == [
        make_jpeg(0),
        make_jpeg(2),
    ]
    assert messages[-1][0] == b"status/gate/"
    assert json.loads(messages[-1][1]).items() >= {"sequence": 2, "camera_up": True, "withheld": 1}.items()


def test_the_scripts_in_the_manual_work(tmp_path_factory, monkeypatch):
    tmp_path, home = tmp_path_factory.mktemp("scripts"), tmp_path_factory.mktemp("h")
    monkeypatch.setenv("HOME", str(home))
    config = make_config(home / ".local/state/edge-summarizer/gate", publish={"endpoint": None})
    manual = (Path(__file__).parents[2] / "docs/protocol.md").read_text()
    plain, typed = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[:2]
    assert len(plain.splitlines()) <= 10
    assert plain in (Path(__file__).parents[2] / "README.md").read_text()
    with Outbox(config) as outbox, ExitStack() as stack:
        for script in (plain, typed):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path))
            stack.callback(process.kill)
        for pattern in ("*.jpg", "received/pictures/*/*.jpg"):
            wait_for(lambda p=pattern: len(list(tmp_path.glob(p))) > 1 or not send(outbox, [7]))
            assert make_jpeg(7) in {path.read_bytes() for path in tmp_path.glob(pattern)}


def test_late_slow_and_restarted_subscribers_get_everything_once(config, tmp_path):
    arguments = {"sources": [config.publish.endpoint], "folder": tmp_path / "inbox"}
    with Outbox(config) as outbox:
        send(outbox, range(5))
        with Subscriber(**arguments) as subscriber:
            assert take(subscriber, 3) == [1, 2, 3]
        with Subscriber(**arguments) as subscriber:
            assert take(subscriber, 2) == [4, 5]
            send(outbox, range(60))
            assert take(subscriber, 60, outbox) == list(range(6, 66))
    assert len(list(tmp_path.glob("inbox/pictures/*/*.jpg"))) == 65


def test_a_subscriber_outlives_restarts_a_rename_and_a_wipe(config, tmp_path):
    renamed = make_config(config.state_dir, "door", {"endpoint": config.publish.endpoint})
    with Outbox(config) as outbox:
        send(outbox, [1, 2])
    with Subscriber([config.publish.endpoint], folder=tmp_path / "inbox") as subscriber:
        for seed, expected in ((3, [1, 2, 1]), (4, [2]), (5, [1])):
            if seed == 5:
                shutil.rmtree(config.state_dir)
            with Outbox(renamed) as outbox:
                send(outbox, [seed])
                assert take(subscriber, len(expected)) == expected
    pictures = sorted(path.read_bytes() for path in tmp_path.glob("inbox/pictures/*/*.jpg"))
    assert pictures == sorted(make_jpeg(seed) for seed in range(1, 6))


def test_what_retention_removed_is_a_gap(tmp_path):
    config = make_config(tmp_path, retention={"size": 4000})
    with Outbox(config) as outbox:
        send(outbox, range(5))
        with Subscriber([config.publish.endpoint]) as subscriber:
            assert take(subscriber, 3) == [(1, 3), 4, 5]


def test_on_a_full_disk_keyframes_go_out_live_and_are_a_gap_later(config, monkeypatch):
    with Outbox(config) as outbox, Subscriber([config.publish.endpoint]) as present:
        wait_until_live(outbox, present)
        with monkeypatch.context() as patch:
            patch.setattr(store, "write_whole", lambda path, content: Path("/dev/full").write_bytes(content))
            send(outbox, [1, 2])
            assert take(present, 2) == [1, 2]
            assert (outbox.counts.unstored, outbox.counts.store_failing) == (2, True)
        send(outbox, [3])
        assert not outbox.counts.store_failing
        with Subscriber([config.publish.endpoint]) as late:
            assert take(late, 2) == [(1, 2), 3]


def test_starting_from_now_or_from_a_given_number(config, tmp_path):
    arguments = {"sources": [config.publish.endpoint], "folder": tmp_path / "inbox", "from_now": True}
    with Outbox(config) as outbox:
        send(outbox, range(3))
        with Subscriber(**arguments) as subscriber:
            wait_until_live(outbox, subscriber)
            send(outbox, [4])
            assert take(subscriber, 1) == [4]
        send(outbox, [5])
        with Subscriber(**arguments) as resumed:
            assert take(resumed, 1) == [5]
        with Subscriber([config.publish.endpoint], after={outbox.status.series: 2}) as subscriber:
            assert take(subscriber, 3) == [3, 4, 5]


@contextmanager
def relay(target, is_cut):
    """While cut, it keeps connections open and throws their bytes away, like a dead mobile link."""
    listener = socket.create_server(("127.0.0.1", 0))

    def pump(source, sink):
        with suppress(OSError), source:
            is_broken = False
            while data := source.recv(65536):
                is_broken |= is_cut.is_set()
                if not is_broken:
                    sink.sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                near = listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", int(target.rpartition(":")[2])))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    with listener:
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def test_a_link_that_goes_silent_is_made_again(config, monkeypatch, caplog):
    monkeypatch.setattr(link, "TIMEOUT_SECONDS", 1.0)
    is_cut = threading.Event()
    with (
        Outbox(config) as outbox,
        relay(config.publish.endpoint, is_cut) as live,
        relay(catch_up_of(config), is_cut) as catch_up,
        Subscriber([Source(live, catch_up)]) as subscriber,
    ):
        wait_until_live(outbox, subscriber)
        is_cut.set()
        send(outbox, range(4))
        caplog.clear()
        wait_for(lambda: subscriber.receive(0.1) is None and "no answer" in caplog.text)
        is_cut.clear()
        assert take(subscriber, 4) == [1, 2, 3, 4]


@pytest.mark.parametrize("disk", [[], ["--full-disk"]])
def test_a_subscriber_that_never_reads_costs_little_and_delays_nobody(tmp_path, disk):
    options = ["--sizes", "3000000", "--count", "30", *disk]
    command = [sys.executable, "-m", "benchmarks.stuck_subscriber", tmp_path, *options]
    result = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert result["healthy_received"] == 30
    assert result["grown_mb"] < 20


def test_bad_requests_do_not_stop_catch_up(config, connect):
    with Outbox(config) as outbox:
        send(outbox, [1])
        client = connect(zmq.DEALER, catch_up_of(config))
        for frames in ([b"", b"nonsense"], [b"{}"] * 9):
            client.send_multipart(frames)
            assert "bad request" in json.loads(client.recv_multipart()[-1])["error"]
        monitor = client.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        client.send_multipart([b"", b" " * 100_000 + b"{}"])
        assert monitor.poll(60_000)
        assert not client.poll(0)
        client.disable_monitor()
        plain = connect(zmq.REQ, catch_up_of(config))
        plain.send_json({"series": outbox.status.series, "after": 0})
        assert plain.recv_multipart()[2] == make_jpeg(1)


@pytest.mark.parametrize("transport", ["tcp", "folder"])
@pytest.mark.parametrize("size", [0, 800])
def test_a_request_of_200_000_frames_is_cut_off_before_it_takes_memory(config, transport, size, caplog):
    address = catch_up_of(config) if transport == "tcp" else f"ipc://{config.state_dir}/socket.catch-up"
    client = (
        "import zmq; s = zmq.Context().socket(zmq.DEALER); cut = s.get_monitor_socket(zmq.EVENT_DISCONNECTED)"
        f"; s.connect('{address}'); s.send_multipart([bytes({size})] * 200_000); cut.recv(); s.close(0)"
    )
    with Outbox(config) as outbox:
        send(outbox, [1])
        before = psutil.Process().memory_info().rss
        subprocess.run([sys.executable, "-c", client], check=True, timeout=120)
        assert psutil.Process().memory_info().rss - before < 5e6
        with Subscriber([config.state_dir]) as subscriber:
            assert take(subscriber, 1) == [1]
    assert "Cut off a peer" in caplog.text


@pytest.mark.parametrize("name", ["../../escaped", "/", "..", "a\0b\n", "Einfahrt Süd", "x" * 255])
def test_a_camera_name_cannot_lead_out_of_the_folder(tmp_path, name):
    config = make_config(tmp_path / "state")
    # Our own config refuses such names, but another sender may not.
    config = config.model_copy(update={"camera": config.camera.model_copy(update={"name": name})})
    inbox = tmp_path / "a/b/inbox"
    with Outbox(config) as outbox, Subscriber([config.publish.endpoint], folder=inbox) as subscriber:
        send(outbox, [1])
        take(subscriber, 1)
    assert len(list(tmp_path.rglob("*.jpg"))) == 2
    assert len(list(inbox.glob("pictures/*/000001.jpg"))) == 1
    with read_index(inbox) as index:
        assert index.execute("SELECT camera FROM keyframes").fetchone()["camera"] == name


def test_a_header_with_a_path_for_a_series_is_ignored(tmp_path, caplog):
    header = make_keyframe(sequence=1).header.model_dump(mode="json")
    frames = [b"keyframe/gate/", json.dumps(header | {"series": "/../../x"}).encode(), make_jpeg()]
    endpoint = free_endpoint()
    with zmq.Context() as context, context.socket(zmq.PUB) as publisher:
        publisher.linger = 0
        publisher.bind(endpoint)
        with Subscriber([endpoint], folder=tmp_path / "inbox") as subscriber:
            wait_for(
                lambda: (
                    publisher.send_multipart(frames) or subscriber.receive(0.1) or "not valid" in caplog.text
                )
            )
    assert not list(tmp_path.rglob("*.jpg"))


def test_only_listed_keys_get_anything_from_either_socket(tmp_path, connect, caplog):
    camera, friend, stranger = (KeyPair.create(tmp_path / name) for name in ("camera", "friend", "stranger"))
    publish = {"secret_key_file": tmp_path / "camera", "allowed_keys": [show_key(friend.public)]}
    config = make_config(tmp_path / "state", publish=publish)
    source = Source(config.publish.endpoint, server_key=show_key(camera.public))
    curve = {
        "curve_serverkey": camera.public,
        "curve_publickey": stranger.public,
        "curve_secretkey": stranger.secret,
    }
    with Outbox(config) as outbox:
        send(outbox, [1])
        outsiders = [connect(zmq.SUB, source.endpoint, subscribe=b"", **keys) for keys in ({}, curve)]
        for keys in ({}, curve):
            outsiders.append(connect(zmq.DEALER, catch_up_of(config), **keys))
            with suppress(zmq.Again):
                outsiders[-1].send(b"{}", zmq.NOBLOCK)
        with Subscriber([source], secret_key_file=tmp_path / "stranger") as refused:
            wait_for(lambda: refused.receive(0.1) is None and "our key was refused" in caplog.text)
        with Subscriber([source], secret_key_file=tmp_path / "friend") as subscriber:
            assert take(subscriber, 1) == [1]
            wait_until_live(outbox, subscriber)
            outbox.send(make_keyframe(2, jpeg=bytes(600_000)))
            assert wait_for(lambda: subscriber.receive(0.1)).jpeg == bytes(600_000)
        assert not any(outsider.poll(100) for outsider in outsiders)
    assert show_key(stranger.public) in caplog.text


@pytest.mark.parametrize(
    ("publish", "cause"),
    [
        ({"endpoint": "tcp://0.0.0.0:5555"}, "whole network"),
        ({"endpoint": "tcp://*:5555"}, "whole network"),
        ({"endpoint": "tcp://[::]:5555"}, "whole network"),
        ({"endpoint": "tcp://127.0.0.1.example:5555"}, "whole network"),
        ({"catch_up_endpoint": "tcp://eth0:5556"}, "whole network"),
        ({"secret_key_file": "camera.key"}, "Set both"),
        ({"allowed_keys": ["0" * 64]}, "Set both"),
        ({"secret_key_file": "missing.key", "allowed_keys": ["0" * 64]}, "Cannot read the key file"),
        ({"endpoint": "5555"}, "not an endpoint"),
        ({"endpoint": "tcp://127.0.0.1:70000"}, "not an endpoint"),
    ],
)
def test_unsafe_or_wrong_settings_are_refused_before_anything_is_bound(tmp_path, publish, cause):
    config = make_config(tmp_path / "state")
    with pytest.raises(ConfigError, match=cause):
        Outbox(config.model_copy(update={"publish": type(config.publish)(**publish)}))
    assert not config.state_dir.exists()


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_an_endpoint_in_use_is_named_and_stays_with_its_owner(tmp_path, monkeypatch, transport):
    monkeypatch.chdir(tmp_path)
    publish = {"endpoint": free_endpoint() if transport == "tcp" else "ipc://gate"}
    with Outbox(make_config(tmp_path / "a", publish=publish)) as outbox:
        with pytest.raises(UserError, match="already in use"):
            Outbox(make_config(tmp_path / "b", publish=publish))
        send(outbox, [1])
        with Subscriber([publish["endpoint"]]) as subscriber:
            assert take(subscriber, 1) == [1]
    Outbox(make_config(tmp_path / "b", publish=publish)).close()


def test_the_commands_receive_two_encrypted_cameras_without_the_model_libraries(tmp_path):
    mine = subprocess.check_output([*COMMAND, "keys", tmp_path / "mine"], text=True).strip()
    assert (tmp_path / "mine").stat().st_mode & 0o077 == 0
    command = [*COMMAND, "subscribe", "--out", tmp_path / "inbox", "--json", "--key", tmp_path / "mine"]
    with ExitStack() as stack:
        sent = []
        for name in ("cam1", "cam10"):
            public = show_key(KeyPair.create(tmp_path / f"{name}.key").public)
            config = make_config(
                tmp_path / name, name, {"secret_key_file": tmp_path / f"{name}.key", "allowed_keys": [mine]}
            )
            sent += send(stack.enter_context(Outbox(config)), [1, 2])
            command += [config.publish.endpoint, "--server-key", public]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        watchdog = threading.Timer(90, process.kill)
        watchdog.start()
        stack.callback(watchdog.cancel)
        assert {Header.model_validate_json(process.stdout.readline()) for _ in sent} == set(sent)
        assert not re.search("torch|onnxruntime", Path(f"/proc/{process.pid}/maps").read_text())
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0

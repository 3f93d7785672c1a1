"""The real `notify` and a real Mosquitto, as Home Assistant and an office see them."""

import io
import json
import subprocess
from contextlib import ExitStack, closing

import pytest
from PIL import Image

from edge_summarizer.delivery.broker import Broker, Connection
from edge_summarizer.delivery.subscriber import Keyframe, Status, Subscriber
from edge_summarizer.notify import trial
from edge_summarizer.notify.mqtt.home_assistant import Layout, discovery
from edge_summarizer.review.cameras import read_cameras
from edge_summarizer.store.index import read_index
from tests.support.alerts import early, message, noisy_jpeg
from tests.support.daemons import COMMAND, run_command
from tests.support.keyframes import make_jpeg, make_keyframe, make_subject, wait_for
from tests.support.site import Listener, Mosquitto, Notify, Process, running_camera, shipped_mosquitto

OPEN = "listener PORT 127.0.0.1\nallow_anonymous true"


def entities(listener):
    """What Home Assistant would show, by name."""
    last = listener.last
    configs = [json.loads(body) for topic, body in last.items() if topic.endswith("/config") and body]
    return {
        each["name"]: last.get(each.get("state_topic") or each["topic"])
        if all(last.get(needed["topic"]) == b"online" for needed in each["availability"])
        else "unavailable"
        for each in configs
    }


def switched_on(listener):
    return {name for name, state in entities(listener).items() if state == b"ON"}


def test_entities_appear_follow_the_camera_and_never_stick_on(tmp_path, broker):
    notify = Notify(tmp_path, cameras=["gate"], mqtt={"url": broker.url, "site": "home"})
    zone, here = "a/b #1", {"Up", "Occupancy", "Person occupancy"}
    with Listener(broker) as listener:
        with running_camera(tmp_path / "gate", "Tor+Hof", [zone]) as camera, notify:
            camera.send(make_keyframe(0))
            notify.wait_for(lambda: entities(listener).get("Latest picture") == make_jpeg(0))
            assert (len(entities(listener)), switched_on(listener)) == (14, {"Up"})
            camera.announce(make_subject("arrived"))
            notify.wait_for(lambda: switched_on(listener) == here)
            camera.announce(make_subject("changed", zones=[zone]))
            camera.send(make_keyframe(1))
            notify.wait_for(lambda: entities(listener)["Latest picture"] == make_jpeg(1))
            notify.wait_for(
                lambda: switched_on(listener) == here | {f"{zone} occupancy", f"{zone} person occupancy"}
            )
            assert listener.last["edge-summarizer/home/Tor%2BHof/zones/a%2Fb %231/person"] == b"ON"
            assert json.loads(listener.last["edge-summarizer/home/Tor%2BHof/subject"])["event"] == "changed"
        wait_for(lambda: set(entities(listener).values()) == {"unavailable"})

        # Both were cut off with a person in view, and the zone has gone from the config.
        with running_camera(tmp_path / "gate", "Tor+Hof") as camera, notify:
            camera.health["blind"] = True
            notify.wait_for(lambda: switched_on(listener) == {"Up", "Blind"} and len(entities(listener)) == 9)
            assert listener.last["edge-summarizer/home/Tor%2BHof/zones/a%2Fb %231/person"] == b""
            camera.announce(make_subject("arrived"))
            notify.wait_for(lambda: "Occupancy" in switched_on(listener))
            camera.health["camera_up"] = False
            notify.wait_for(lambda: not switched_on(listener))
            listener.last = {}
            listener.client.publish("homeassistant/status", "online")
            notify.wait_for(lambda: len(listener.last) > 16)


@pytest.mark.parametrize("zone", ["Anna's door, #2 <b>", "In/Out {{ 1 }}", "\N{THAI CHARACTER PO PLA}ระตู"])
def test_a_zones_name_is_any_text(tmp_path, broker, hook, zone):
    notify = Notify(
        tmp_path, cameras=["gate"], mqtt={"url": broker.url}, rules=[{"to": hook.url, "zones": zone}]
    )
    with running_camera(tmp_path / "gate", zones=[zone]) as camera, Listener(broker) as listener, notify:
        notify.wait_for_cameras()
        camera.announce(make_subject("arrived", zones=[zone]), early(0))
        notify.wait_for(lambda: hook.posts and f"{zone} person occupancy" in switched_on(listener))
    assert hook.titles == [f"gate: person in {zone}"]


def test_crossings_are_counted_by_line_direction_and_kind_and_fire_a_rule(tmp_path, broker, hook):
    going_in, going_out = ({"line": "drive", "direction": each} for each in ("in", "out"))
    rule = {"to": hook.url, "lines": "drive", "direction": "out"}
    notify = Notify(tmp_path, cameras=["gate"], mqtt={"url": broker.url}, rules=[rule])
    with running_camera(tmp_path / "gate", lines=["drive"]) as camera, Listener(broker) as listener, notify:
        notify.wait_for(lambda: entities(listener).get("drive in") == b"0")
        camera.announce(message("arrived", 1, crossed=[going_in]))
        camera.announce(message("changed", 1, crossed=[going_in, going_out]), early(0))
        camera.announce(message("left", 1, crossed=[going_in, going_out]))
        camera.announce(message("arrived", 2, kind="vehicle", crossed=[going_in]))
        ones = ("drive person in", "drive vehicle in", "drive out", "drive person out")
        expected = {"drive in": b"2"} | dict.fromkeys(ones, b"1")

        def counts():
            return {
                name: state for name, state in entities(listener).items() if "drive" in name and state != b"0"
            }

        # Each entity has a message of its own.
        notify.wait_for(lambda: hook.posts and counts() == expected)
    assert hook.titles == ["gate: person crossed drive (out)"]


def contents(folder):
    """All that `view` shows, but for the end of the span that is still growing."""
    with read_index(folder) as index:
        rows = index.execute("SELECT header, path FROM keyframes ORDER BY id").fetchall()
        others = ("SELECT number, state, start FROM spans", "SELECT id, kind, arrived, left FROM visits")
        tables = [list(map(tuple, index.execute(query))) for query in others]
    return [(json.loads(header), path, (folder / path).read_bytes()) for header, path in rows], tables


def test_an_office_gets_the_cameras_own_folder_whatever_is_killed(tmp_path, broker):
    notify, office = Notify(tmp_path, cameras=["gate"], mqtt={"url": broker.url}), tmp_path / "office"
    numbers, seeds = [], iter(range(100))

    def send():
        for _ in range(3):
            seed = next(seeds)
            camera.announce(make_subject("left", seed + 1))
            camera.send(make_keyframe(seed, jpeg=make_jpeg(seed) + b"\n" * 200_000))

    def is_level():
        if isinstance(event := subscriber.receive(0.1), Keyframe):
            numbers.append(event.header.sequence)
        return numbers and contents(office) == contents(tmp_path / "gate")

    with running_camera(tmp_path / "gate") as camera, Subscriber([broker.url], folder=office) as subscriber:
        send()
        with notify:
            notify.wait_for(is_level)
            with Listener(broker) as listener:
                send()
                notify.wait_for(is_level)
                # The retained one and three more: no picture crossed the uplink twice.
                assert sum(len(payload) > 200_000 for _, payload in listener.heard) == 4
            for each in (broker, notify):
                each.kill()
                send()
                each.start()
                notify.wait_for(is_level)
    assert numbers == list(range(1, 13))


def test_a_picture_above_the_brokers_limit_is_shown_smaller_and_reaches_an_office_whole(tmp_path):
    large, topic = noisy_jpeg((800, 600)), "edge-summarizer/farm/gate/picture"
    assert len(large) > 300_000
    with Mosquitto(tmp_path, f"{OPEN}\nmax_packet_size 100000") as broker, Listener(broker) as listener:
        notify = Notify(tmp_path, cameras=["gate"], mqtt={"url": broker.url, "site": "farm"})
        with running_camera(tmp_path / "gate") as camera, notify, Subscriber([broker.url]) as office:
            notify.wait_for(lambda: "edge-summarizer/farm/gate/status" in listener.last)
            for jpeg in (large, make_jpeg(1)):
                camera.send(make_keyframe(jpeg=jpeg))
                assert wait_for(lambda: getattr(office.receive(0.1), "jpeg", None)) == jpeg
            notify.wait_for(lambda: listener.last.get(topic) == make_jpeg(1))
    first = next(payload for each, payload in listener.heard if each == topic)
    assert Image.open(io.BytesIO(first)).width < 800 and "connection was lost" not in notify.log


def test_a_broker_that_comes_back_with_a_lower_limit_is_not_sent_the_same_packet_for_ever(tmp_path, broker):
    with closing(Connection(Broker.parse(broker.url), ["echo"])) as connection:
        wait_for(lambda: connection.is_up)
        broker.kill()
        connection.publish("large", bytes(50_000), qos=1)
        with (tmp_path / "mosquitto.conf").open("a") as settings:
            settings.write("max_packet_size 10000\n")
        broker.start()
        wait_for(
            lambda: (
                list(connection.events()) is None or (connection.is_up and not connection.unconfirmed_bytes)
            )
        )
        wait_for(
            lambda: connection.publish("echo", b"hello") or ("echo", b"hello", False) in connection.events()
        )


def test_cameras_of_one_name_at_two_sites_stay_apart(tmp_path, broker):
    a, b = (
        Notify(tmp_path / site, cameras=["gate"], mqtt={"url": broker.url, "site": site}) for site in "ab"
    )
    with running_camera(tmp_path / "a/gate") as first, running_camera(tmp_path / "b/gate") as second, a, b:
        first.send(make_keyframe(0))
        second.send(make_keyframe(1))
        for url, count in ((broker.url, 2), (f"{broker.url}/b", 1)):
            with Subscriber([url], folder=tmp_path / str(count)) as subscriber:
                got = set()
                while len(got) < count:
                    event = subscriber.receive(90)
                    got |= set() if isinstance(event, Status) else {(event.header.camera, event.jpeg)}
        assert got == {("gate", make_jpeg(1))}
    assert [camera.name for camera in read_cameras(tmp_path / "2")] == ["gate", "gate (2)"]


@pytest.fixture
def shipped_broker(tmp_path):
    with shipped_mosquitto(tmp_path) as broker:
        yield broker


def test_the_shipped_broker_takes_a_site_and_an_office_over_tls(tmp_path, shipped_broker):
    at, ca = f"127.0.0.1:{shipped_broker.port}", tmp_path / "certs/broker.crt"
    mqtt = {"url": f"mqtts://farm@{at}", "password_file": "farm.password", "ca_file": str(ca)}
    login = ["--password-file", tmp_path / "office.password", "--ca-file", ca]
    command = [*COMMAND, "subscribe", f"mqtts://office@{at}", *login, "--out", tmp_path / "office"]
    with (
        running_camera(tmp_path / "gate") as camera,
        Notify(tmp_path, cameras=["gate"], mqtt=mqtt) as notify,
        Process(command, tmp_path / "office.log") as office,
    ):
        camera.send(make_keyframe(0))
        office.wait_for(lambda: "000001.jpg" in office.log)
        assert "SECRET" not in notify.log + office.log
        assert "site 'farm'" in run_command("notify", "--test", notify.path, check=True).stdout


def test_the_shipped_acl_keeps_a_site_to_its_own_entities_and_opens_one_sites_mode(tmp_path):
    broker = shipped_mosquitto(tmp_path)
    passwords = tmp_path / "edge-summarizer.passwd"
    subprocess.run(
        ["mosquitto_passwd", "-b", passwords, "homeassistant", "SECRET of homeassistant"], check=True
    )
    own, other = (next(iter(discovery(site, "gate", Layout()))) for site in ("farm", "mill"))
    commands = [f"edge-summarizer/{site}/mode/set" for site in ("farm", "mill")]
    with broker, ExitStack() as stack:

        def login(user, topics):
            url, ca = f"mqtts://127.0.0.1:{broker.port}", tmp_path / "certs/broker.crt"
            connection = Connection(Broker.parse(url, user, f"SECRET of {user}", ca), topics)
            stack.callback(connection.close)
            wait_for(lambda: connection.is_up)
            return connection

        users = {user: login(user, ["#"]) for user in ("homeassistant", "farm", "office")}
        wait_for(
            lambda: users["farm"].publish(own, b"") or (own, b"", False) in users["homeassistant"].events()
        )
        for user, connection in users.items():
            for topic in [own, other, *commands]:
                connection.publish(topic, user.encode(), qos=1)
            wait_for(lambda connection=connection: not connection.unconfirmed_bytes)
        users["farm"].publish(own, b"end")
        heard = set()
        wait_for(
            lambda: (
                heard.update(each[:2] for each in users["homeassistant"].events()) or (own, b"end") in heard
            )
        )
    assert {each for each in heard if each[1] in (b"farm", b"office")} == {
        (own, b"farm"),
        (commands[0], b"farm"),
    }
    assert [(command, b"homeassistant") in heard for command in commands] == [True, False]


@pytest.mark.parametrize(
    ("url", "password", "has_ca", "words"),
    [
        ("mqtts://farm@", "wrong", True, "the broker refused us"),
        ("mqtts://farm@", "SECRET of farm", False, "certificate is not trusted"),
        ("mqtt://farm@", "SECRET of farm", False, "write mqtts://"),
        ("mqtts://office@", "SECRET of office", True, "its ACL does not let us use edge-summarizer/farm/#"),
    ],
)
def test_a_broker_that_will_not_have_us_is_explained(
    tmp_path, shipped_broker, monkeypatch, url, password, has_ca, words
):
    monkeypatch.setattr(trial, "BROKER_SECONDS", 3 if "ACL" in words else 60)
    ca = tmp_path / "certs/broker.crt" if has_ca else None
    finding = trial.try_broker(
        Broker.parse(f"{url}127.0.0.1:{shipped_broker.port}", None, password, ca), "farm"
    )
    assert not finding.is_good and words in finding.text

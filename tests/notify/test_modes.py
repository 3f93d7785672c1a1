"""`arm`, the command topic, and a site that falls silent."""

import re
import threading
from contextlib import ExitStack
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.errors import UserError
from edge_summarizer.messages.modes import ModeHistory
from edge_summarizer.notify import heartbeat
from edge_summarizer.notify.config import NotifyConfig
from edge_summarizer.notify.modes import Modes, parse_duration
from edge_summarizer.notify.service import NotifyService
from tests.support.alerts import message, person, shows, turn_until
from tests.support.site import Listener, Notify, running_camera


def arm(notify, *arguments):
    result = CliRunner().invoke(
        cli, ["arm", *arguments, "--config", str(notify.path)], catch_exceptions=False
    )
    return result.stdout.strip()


def test_a_limited_change_ends_in_the_last_lasting_mode():
    history = ModeHistory().with_change("home", 10, None, "").with_change("off", 20, 100, "")
    history = history.with_change("away", 30, 10, "")
    assert [history.mode_at(time, 1000) for time in (0, 10, 20, 30, 40)] == [
        "away",
        "home",
        "off",
        "away",
        "home",
    ]
    assert history.latest(1).mode_at(25, 1000) == "off"


def test_a_clock_that_is_put_back_undoes_no_change_and_stretches_none():
    ahead = ModeHistory().with_change("home", 1e6, None, "")
    assert ahead.mode_at(0, now=0) == ahead.with_change("off", 1e6, 60, "").mode_at(0, now=0) == "home"


def test_lengths_of_time_as_people_type_them():
    assert list(map(parse_duration, ["2h", "1h30m", "90 s", "1.5 Hours", "3d"])) == [
        7200,
        5400,
        90,
        5400,
        259200,
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["disarmed"], "away, home or off"),
        (["--for", "2h"], "needs a mode"),
        *((["off", "--for", length], "like 90s") for length in ("2", "0s", "-1h", "soon", "9999d", "")),
    ],
)
def test_a_bad_command_is_refused_and_changes_nothing(tmp_path, arguments, words):
    notify = Notify(tmp_path, rules=[{"to": "json://127.0.0.1:1"}])
    with pytest.raises(UserError, match=words):
        arm(notify, *arguments)
    assert arm(notify) == "away"


def test_two_writers_lose_no_change_and_a_deleted_file_comes_back(tmp_path):
    first, second = Modes(tmp_path), Modes(tmp_path)
    first.set("home", None, "arm")
    second.set("off", None, "MQTT")
    first.save()
    second.save()
    (tmp_path / "modes.json").unlink()
    second.read()
    second.save()
    (later := Modes(tmp_path)).read()
    assert [change.mode for change in later.history.changes] == ["home", "off"]


def test_arm_works_with_and_without_notify_and_nothing_from_a_disarmed_time_is_sent_later(tmp_path, hook):
    notify = Notify(tmp_path, cameras=["gate"], rules=[{"to": hook.url, "cooldown_seconds": 0}])
    with running_camera(tmp_path / "gate") as camera:
        with notify:
            notify.wait_for_cameras()
            assert arm(notify, "off", "--for", "2h").endswith(", then away")
            camera.send(person(0))
            notify.wait_for(lambda: "The mode was set to off until" in notify.log)
        camera.announce(message("left", 2))
        camera.send(person(1))
        assert arm(notify, "HOME") == "home"
        camera.send(person(2))
        assert arm(notify, "off") == arm(notify) == "off"
        with notify:
            notify.wait_for(lambda: hook.posts)
            assert 'mode{mode="off"} 1' in notify.metrics
            arm(notify, "away")
            camera.send(person(3))
            notify.wait_for(lambda: len(hook.posts) == 2)
    assert shows(hook.jpeg(0), 2) and shows(hook.jpeg(1), 3)
    assert re.findall(r"set to (\w+)", notify.log)[-4:] == ["off", "home", "off", "away"]


def test_the_command_topic_sets_the_mode_unless_it_is_retained(tmp_path, broker):
    notify = Notify(tmp_path, cameras=["gate"], mqtt={"url": broker.url, "site": "farm"})
    topic = "edge-summarizer/farm/mode"
    with running_camera(tmp_path / "gate"), Listener(broker) as listener:
        listener.client.publish(f"{topic}/set", "off", qos=1, retain=True).wait_for_publish()
        with notify:
            notify.wait_for(lambda: listener.last.get(topic) == b"away" and "Ignored" in notify.log)
            for command, retain in (("off", True), ("nonsense", False), (b"\xff 1h", False), ("home", False)):
                listener.client.publish(f"{topic}/set", command, retain=retain)
            notify.wait_for(lambda: listener.last[topic] == b"home")
            assert notify.log.count("Ignored a command") == 4 and arm(notify) == "home"
            listener.client.publish(f"{topic}/set", "off 1s")
            notify.wait_for(lambda: "The mode is home" in notify.log and listener.last[topic] == b"home")
    assert [payload for each, payload in listener.heard if each == topic] == [
        b"away",
        b"home",
        b"off",
        b"home",
    ]
    assert "set to home, by MQTT" in notify.log


def test_an_office_judges_each_site_by_its_own_mode_and_reports_one_that_falls_silent(tmp_path, broker, hook):
    a, b = (
        Notify(tmp_path / site, cameras=["gate"], mqtt={"url": broker.url, "site": site}) for site in "ab"
    )
    rule = {
        "to": hook.url,
        "cameras": "gate",
        "report": "subjects, down",
        "cooldown_seconds": 0,
        "after_seconds": 3,
    }
    office = Notify(tmp_path / "office", cameras=[broker.url], rules=[rule])
    arm(office, "off")
    arm(b, "off")
    with running_camera(tmp_path / "a/gate") as first, running_camera(tmp_path / "b/gate") as second, a, b:
        a.wait_for_cameras()
        b.wait_for_cameras()
        with office:
            office.wait_for_cameras(2)
            second.send(person(0))
            first.send(person(1))
            office.wait_for(
                lambda: hook.posts and 'waiting{address="rules[0].to (JSON)"} 0' in office.metrics
            )
        second.send(person(2))
        arm(b, "away")
        second.send(person(3, time=datetime.now(UTC)))
        with office:
            office.wait_for(lambda: len(hook.posts) == 2)
            a.kill()
            office.wait_for(lambda: len(hook.posts) == 3)
            a.start()
            office.wait_for(lambda: len(hook.posts) == 4)
    assert hook.titles == [
        "a/gate: person in gate",
        "b/gate: person in gate",
        "site a: down: it has fallen silent",
        "site a: back up",
    ]
    assert shows(hook.jpeg(0), 1) and shows(hook.jpeg(1), 3)


def test_the_heartbeat_stops_while_a_camera_is_down(tmp_path, monkeypatch, caplog):
    pings = []

    class Monitor(BaseHTTPRequestHandler):
        def do_GET(self):
            pings.append(self.path)
            self.send_response_only(200)
            self.end_headers()

    monkeypatch.setattr(heartbeat, "EVERY_SECONDS", 0)
    with ExitStack() as stack:
        monitor = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Monitor))
        threading.Thread(target=monitor.serve_forever, args=[0.05], daemon=True).start()
        stack.callback(monitor.shutdown)
        camera = stack.enter_context(running_camera(tmp_path / "gate"))
        camera.health["camera_up"] = False
        camera.report(**camera.health)
        url = f"http://127.0.0.1:{monitor.server_port}/SECRET"
        config = NotifyConfig(cameras=[str(tmp_path / "gate")], heartbeat=url, state_dir=tmp_path / "notify")
        service = NotifyService(config, stack)
        turn_until(service, lambda: "held back, as 'gate' is down" in caplog.text)
        assert pings == []
        camera.health["camera_up"] = True
        turn_until(service, lambda: len(pings) > 1)
    assert pings[0] == "/SECRET" and "SECRET" not in caplog.text
    assert heartbeat.ping(url) == "the server could not be reached"

"""Early pictures, from a camera's folder to an alert."""

import io
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import zmq
from PIL import Image

from edge_summarizer.delivery import early as early_module
from edge_summarizer.delivery.early import MOST_PICTURES, UNSTORED_SECONDS, EarlyPictures
from edge_summarizer.notify import outages, rules
from edge_summarizer.notify.config import NotifyConfig
from edge_summarizer.notify.service import NotifyService
from edge_summarizer.store.erasure import Unwanted
from tests.support.alerts import early, message, person, shows, turn_until
from tests.support.daemons import Daemon, run_command, write_config
from tests.support.site import Listener, Notify, running_camera


def test_an_alert_goes_with_the_picture_of_its_moment_and_the_keyframe_gives_no_second(
    tmp_path, hook, monkeypatch
):
    monkeypatch.setattr(rules, "PICTURE_WAIT_SECONDS", 1e6)
    rule = {"to": hook.url, "zones": "gate", "cooldown_seconds": 0}
    config = NotifyConfig(cameras=[str(tmp_path / "gate")], rules=[rule], state_dir=tmp_path / "notify")
    with running_camera(tmp_path / "gate", zones=["gate"]) as camera, ExitStack() as stack:
        service = NotifyService(config, stack)
        turn_until(service, lambda: service.sources.answered)
        camera.announce(message("arrived"), early(10))
        camera.announce(message("changed", zones=["gate"]), early(11))
        camera.announce(message("changed", zones=["gate"], inside=[]), early(12))
        turn_until(service, lambda: hook.posts)
        camera.send(person(0))
        assert list((tmp_path / "gate/early").iterdir()) == []
        camera.send(person(1))
        turn_until(service, lambda: len(hook.posts) == 2)
    assert shows(hook.jpeg(0), 11) and shows(hook.jpeg(1), 1)


def test_a_real_daemons_subject_is_told_and_its_early_picture_keeps_the_hidden_area_and_is_forgotten(
    tmp_path, hook, passing_car, model_config, serve
):
    hidden = [[0, 0], [0.2, 0], [0.2, 0.2], [0, 0.2]]
    config = write_config(
        tmp_path, {"url": serve(passing_car[0]).url()}, model_config, picture={"hide": [hidden]}
    )
    notify = Notify(tmp_path, cameras=["state/"], rules=[{"to": hook.url, "cooldown_seconds": 0}])
    with notify, Daemon(config) as daemon:
        daemon.wait_for(lambda: hook.posts and list(tmp_path.glob("state/early/[0-9a-f]*")))
        daemon.process.kill()
    (path, *_) = tmp_path.glob("state/early/[0-9a-f]*")
    jpeg = path.read_bytes().partition(b"\n")[2]
    assert np.asarray(Image.open(io.BytesIO(jpeg)))[:50, :100].std(axis=(0, 1)).max() < 2
    assert Image.open(io.BytesIO(hook.jpeg(0))).size == (640, 360)
    run_command("forget", tmp_path / "state", "--subject", path.name.partition("-")[2], "--yes", check=True)
    assert not path.exists()


def test_a_real_daemons_crossing_fires_the_rule_for_its_direction(tmp_path, hook, passing_car, model_config):
    clip, event = passing_car
    # Looking down the picture, a car that goes right passes from right to left.
    assert event.box(event.start).left < event.box(event.end).left
    config = write_config(
        tmp_path, {"url": str(clip)}, model_config, select={"lines": {"drive": [[0.5, 0], [0.5, 1]]}}
    )
    rules = [{"to": hook.url, "lines": "drive", "direction": each} for each in ("in", "out")]
    with Notify(tmp_path, cameras=["state/"], rules=rules) as notify:
        notify.wait_for(lambda: notify.metrics)
        with Daemon(config) as daemon:
            daemon.wait_for(lambda: hook.posts and daemon.metric("line_crossings_total") == 1)
    assert hook.titles == ["gate: vehicle crossed drive (out)"] and hook.posts[0]["attachments"]


def test_whoever_covers_the_lens_is_shown_even_if_no_keyframe_was_chosen(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(outages, "TAMPERING_SECONDS", 0)
    monkeypatch.setattr(outages, "SUSPECT_PICTURE_SECONDS", 1e6)
    rule = {"to": hook.url, "report": "blind"}
    config = NotifyConfig(cameras=[str(tmp_path / "gate")], rules=[rule], state_dir=tmp_path / "notify")
    with running_camera(tmp_path / "gate") as camera, ExitStack() as stack:
        service = NotifyService(config, stack)
        turn_until(service, lambda: service.sources.answered)
        camera.announce(message("arrived", box=(0.1, 0, 0.9, 1)), early(10))
        camera.health["blind"] = True
        turn_until(service, lambda: hook.posts)
    assert "A person was close to the lens" in hook.posts[0]["message"] and shows(hook.jpeg(0), 10)


def test_it_outlasts_a_restart_of_the_daemon_while_notify_is_down(tmp_path, hook):
    notify = Notify(tmp_path, cameras=["gate"], rules=[{"to": hook.url}])
    with running_camera(tmp_path / "gate") as camera:
        with notify:
            notify.wait_for_cameras()
            notify.process.terminate()
            notify.process.wait()
        camera.announce(message("arrived"), early(10))
        camera.announce(message("left"))
    with running_camera(tmp_path / "gate"), notify:
        notify.wait_for(lambda: hook.posts)
    assert hook.titles == ["gate: person"] and shows(hook.jpeg(0), 10)


def test_it_crosses_a_broker_only_for_a_rule_that_wants_it(tmp_path, broker, hook):
    site = Notify(tmp_path, cameras=["gate"], mqtt={"url": broker.url, "site": "farm"})
    office = Notify(tmp_path / "office", cameras=[broker.url], rules=[{"to": hook.url, "kinds": "person"}])
    with running_camera(tmp_path / "gate") as camera, Listener(broker) as listener, site, office:
        office.wait_for_cameras()
        camera.announce(message("arrived", 1, kind="vehicle"), early(10))
        camera.announce(message("arrived", 2), early(11))
        office.wait_for(lambda: hook.posts)
    assert shows(hook.jpeg(0), 11)
    assert sum(b"\xff\xd8" in payload for _, payload in listener.heard) == 1


@pytest.mark.parametrize(
    ("budget", "frames"), [({}, 3), ({"keyframes_per_hour": 9}, 3), ({"keyframes_per_hour": 1}, 1)]
)
def test_a_plain_request_gets_it_but_never_beyond_a_budget(tmp_path, budget, frames):
    with (
        running_camera(tmp_path, budget=budget) as camera,
        zmq.Context() as context,
        context.socket(zmq.REQ) as client,
    ):
        assert camera.send(person(5))
        camera.announce(message("arrived", 1), early(10))
        client.connect(f"ipc://{tmp_path}/socket.catch-up")
        for subject, count in ((1, frames), (2, 1)):
            client.send_json({"series": camera.status.series, "subject": subject})
            assert len(client.recv_multipart()) == count


def picture(number, **fields):
    return early(number)(message("arrived", number, **fields))


def kept(pictures, numbers):
    return [number for number in numbers if pictures.get("0" * 16, number)]


def test_early_pictures_are_bounded_in_number_size_and_age(tmp_path):
    pictures, numbers = EarlyPictures(tmp_path, 1e9), range(MOST_PICTURES + 2)
    for number in numbers:
        pictures.add(picture(number), clock_s=number)
    pictures.prune(oldest_seconds=0, now_seconds=1000)
    assert kept(pictures, numbers) == [*numbers[2:]]
    pictures.prune(oldest_seconds=MOST_PICTURES - 5, now_seconds=1000)
    assert kept(pictures, numbers) == [*numbers[-7:]]
    (smaller := EarlyPictures(tmp_path, 50 * len(picture(0).jpeg))).prune(oldest_seconds=0, now_seconds=1000)
    assert kept(smaller, numbers) == [*numbers[-2:]] and len(list(tmp_path.glob("early/*"))) == 2


def test_a_picture_of_what_someone_left_does_not_replace_their_own(tmp_path):
    (pictures := EarlyPictures(tmp_path, 1e9)).add(picture(1), clock_s=0)
    pictures.replace_by(person(0, reason="scene", change="left").header)
    assert kept(pictures, [1]) == [1]
    pictures.replace_by(person(0).header)
    assert kept(pictures, [1]) == []


def test_on_a_full_disk_it_waits_in_memory_for_a_moment(tmp_path, monkeypatch):
    monkeypatch.setattr(
        early_module, "write_whole", lambda _, content: Path("/dev/full").write_bytes(content)
    )
    (pictures := EarlyPictures(tmp_path, 1e9)).add(picture(1), clock_s=0)
    pictures.prune(oldest_seconds=-1e6, now_seconds=1)
    assert kept(pictures, [1]) == [1]
    pictures.prune(oldest_seconds=-1e6, now_seconds=UNSTORED_SECONDS + 1)
    assert kept(pictures, [1]) == []


def test_it_is_erased_by_subject_or_by_time_while_the_daemon_runs(tmp_path):
    pictures, now = EarlyPictures(tmp_path, 1e9), datetime.now(UTC)
    for number in range(3):
        pictures.add(picture(number, time=now + timedelta(hours=number)), clock_s=0)
    (tmp_path / "early/.half.partial").write_bytes(picture(3).jpeg)
    assert early_module.describe(tmp_path, Unwanted(subject=1)) == ["1 early picture, kept for alerts"]
    early_module.erase(tmp_path, Unwanted(subject=1))
    early_module.erase(tmp_path, Unwanted(until=now))
    assert kept(pictures, range(3)) == [2] and len(list((tmp_path / "early").iterdir())) == 1

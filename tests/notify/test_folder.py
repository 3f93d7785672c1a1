"""The folder of `notify` when it is full, deleted, damaged, of the last release, or told to forget."""

import json
import shutil
import subprocess
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from edge_summarizer.notify import erasure
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.config import CopiesConfig, NotifyConfig
from edge_summarizer.notify.copies import Copies
from edge_summarizer.notify.notifications import compose
from edge_summarizer.notify.service import NotifyService
from edge_summarizer.notify.state import AlertState
from edge_summarizer.store.erasure import Unwanted
from tests.support.alerts import person, shows, turn_until
from tests.support.daemons import run_command
from tests.support.site import Listener, Notify, running_camera

RELEASED = Path(__file__).parent / "released/state"


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2m", "small", folder], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_alerts_go_on_with_their_pictures_on_a_full_disk_and_none_is_repeated_after_it(tmp_path, disk, hook):
    rules = [{"to": hook.url, "cooldown_seconds": 0}]
    notify = Notify(tmp_path, cameras=["gate"], rules=rules, state_dir=str(disk / "notify"))

    def tell(seed):
        notify.wait_for_cameras()
        camera.send(person(seed))
        notify.wait_for(
            lambda: len(hook.posts) > seed and 'waiting{address="rules[0].to (JSON)"} 0' in notify.metrics
        )

    with running_camera(tmp_path / "gate") as camera:
        with notify:
            tell(0)
            notify.process.terminate()
            notify.process.wait()
        fill(disk)
        with notify:
            tell(1)
            assert 'failing{address="state_dir"} 1' in notify.metrics
            (disk / "filler").unlink()
            notify.wait_for(lambda: "is being written again" in notify.log)
            fill(disk)
            tell(2)
            (disk / "filler").unlink()
            notify.process.terminate()
            assert notify.process.wait() == 0
        with notify:
            tell(3)
    assert [shows(hook.jpeg(place), place) for place in range(len(hook.posts))] == [True] * 4


def test_what_is_forgotten_during_a_full_disk_does_not_come_back(disk):
    with closing(AlertState(disk)) as state:
        state.add("phone", Alert("subjects", "gate", "gate", 5, "forgotten", 0, 5, subject=1))
        fill(disk)
        state.add("phone", Alert("subjects", "gate", "gate", 5, "kept", 0, 5, subject=2))
        assert state.is_failing
        (disk / "filler").unlink()
        erasure.erase(disk, Unwanted(subject=1))
        state.save()
    with closing(AlertState(disk)) as state:
        assert [each.text for each in state.alerts(state.due("phone", 0)).values()] == ["kept"]


@pytest.mark.parametrize("harm", ["deleted while it runs", "damaged while it is stopped"])
def test_harm_to_the_folder_repeats_no_alert(tmp_path, hook, harm):
    folder, rule = tmp_path / "notify", {"to": hook.url, "cooldown_seconds": 0}
    config = NotifyConfig(cameras=[str(tmp_path / "gate")], rules=[rule], state_dir=folder)
    with running_camera(tmp_path / "gate") as camera:
        for run in range(2):
            with ExitStack() as stack:
                service = NotifyService(config, stack)
                turn_until(service, lambda service=service: service.sources.answered)
                for seed in (2 * run, 2 * run + 1):
                    if seed == 1 and "deleted" in harm:
                        shutil.rmtree(folder, ignore_errors=True)
                    camera.send(person(seed))
                    turn_until(service, lambda seed=seed: len(hook.posts) > seed)
            if "damaged" in harm:
                (folder / "notify.sqlite").write_bytes(b"damage" * 2000)
    assert [shows(hook.jpeg(place), place) for place in range(len(hook.posts))] == [True] * 4


def test_the_alerts_that_the_release_left_waiting_are_kept_with_their_pictures(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "notify")
    with closing(AlertState(folder)) as state, closing(Copies(folder, CopiesConfig(days=1e5))) as copies:
        ((address, _),) = state.counts().items()
        told = [compose(copies, None, [each]) for each in state.alerts(state.due(address, 0)).values()]
        assert list(state.recall_all("position/").values()) == [2]
    assert [each.title for each in told] == ["gate: person in gate", "gate: vehicle in gate"]
    assert shows(told[0].jpeg, 0) and shows(told[1].jpeg, 1)


def test_the_entities_that_the_release_announced_move_and_keep_their_ids(tmp_path, broker):
    shutil.copytree(RELEASED, tmp_path / "state-of-notify")
    # As bad8f5d announced the picture of `gate` at `farm`.
    old = "homeassistant/camera/edge_summarizer_b7b777de18de/650e9fed1739/config"
    notify = Notify(tmp_path, cameras=["gate"], mqtt={"url": broker.url, "site": "farm"})
    with Listener(broker) as listener, notify:
        new = "homeassistant/camera/farm/edge_summarizer_b7b777de18de_650e9fed1739/config"
        notify.wait_for(lambda: new in listener.last)
    assert listener.last[old] == b""
    assert json.loads(listener.last[new])["unique_id"] == "edge_summarizer_b7b777de18de_650e9fed1739"


@pytest.mark.parametrize("is_running", [True, False])
def test_a_forgotten_alert_is_not_sent_and_leaves_no_bytes(tmp_path, hook, is_running):
    notify = Notify(tmp_path, cameras=["gate"], rules=[{"to": hook.url, "cooldown_seconds": 0}])
    folder, hook.status = tmp_path / "state-of-notify", 503
    with running_camera(tmp_path / "gate") as camera, notify:
        notify.wait_for_cameras()
        camera.send(person(0))
        time = camera.send(make_unicorn()).time
        notify.wait_for(lambda: 'waiting{address="rules[0].to (JSON)"} 2' in notify.metrics)
        if not is_running:
            notify.kill()
        assert erasure.describe(folder, Unwanted(since=time, until=time)) == ["1 alert, not yet sent"]
        assert erasure.describe(folder, Unwanted(camera="yard")) == []
        erasure.erase(folder, Unwanted(subject=2))
        assert not any(b"unicorn" in path.read_bytes() for path in folder.glob("notify.sqlite*"))
        if not is_running:
            notify.start().wait_for_cameras()
        hook.status = 200
        camera.send(person(2))
        notify.wait_for(
            lambda: len(hook.posts) > 1 and 'waiting{address="rules[0].to (JSON)"} 0' in notify.metrics
        )
    assert hook.titles == ["gate: person in gate"] * 2


@pytest.mark.parametrize(
    "unwanted", [Unwanted(subject=1), Unwanted(camera="gate")], ids=["subject", "camera"]
)
def test_an_alert_about_a_covered_lens_is_forgotten_only_if_it_shows_someone(tmp_path, unwanted):
    blind = Alert("health", "gate", "gate", 20, "blind", 20, 10)
    with closing(AlertState(tmp_path)) as state:
        state.add("phone", blind)
        state.add("phone", blind._replace(series="0" * 16, subject=1, pictured=5))
        erasure.erase(tmp_path, unwanted)
        assert list(state.alerts(state.due("phone", 0)).values()) == [blind]


def make_unicorn():
    keyframe = person(1, time=datetime.now(UTC))
    subjects = (keyframe.header.subjects[0].model_copy(update={"kind": "unicorn"}),)
    return type(keyframe)(keyframe.header.model_copy(update={"subjects": subjects}), keyframe.jpeg)


@pytest.mark.parametrize("where", ["gate", "state-of-notify"])
def test_a_forgotten_picture_leaves_the_broker_and_stays_away(tmp_path, broker, where):
    notify = Notify(tmp_path, cameras=["gate"], mqtt={"url": broker.url, "site": "farm"})
    topic = "edge-summarizer/farm/gate/picture"
    with running_camera(tmp_path / "gate") as camera, Listener(broker) as listener, notify:
        notify.wait_for_cameras()
        camera.send(person(0))
        notify.wait_for(lambda: listener.last.get(topic))
        if where == "gate":
            run_command("forget", tmp_path / where, "--subject", 1, "--yes", check=True)
        else:
            erasure.erase(tmp_path / where, Unwanted(subject=1))
        notify.wait_for(lambda: listener.last[topic] == b"")
        notify.kill()
        listener.heard.clear()
        notify.start().wait_for(lambda: any(each.endswith("/status") for each, _ in listener.heard))
        camera.send(person(1))
        notify.wait_for(lambda: listener.last[topic])
    assert {payload for each, payload in listener.heard if each == topic} <= {b"", person(1).jpeg}

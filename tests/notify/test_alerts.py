"""The real `notify`, from a camera's socket to a webhook and a mail server."""

import io
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from edge_summarizer.notify import cameras as cameras_module
from edge_summarizer.notify import sources
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.config import NotifyConfig
from edge_summarizer.notify.drawing import marked
from edge_summarizer.notify.service import NotifyService
from edge_summarizer.notify.state import AlertState
from edge_summarizer.notify.wording import page_link
from edge_summarizer.review.app import create_app
from edge_summarizer.samples import Box
from tests.support.alerts import message, person, shows, turn_until
from tests.support.daemons import run_command
from tests.support.keyframes import make_keyframe
from tests.support.ntfy import Ntfy
from tests.support.site import MailServer, Notify, Webhook, running_camera


def test_a_picture_arrives_at_once_past_a_dead_address_with_no_backlog_and_no_secret(tmp_path, hook):
    name = "<b>Tor & Hof #1 ü"
    with running_camera(tmp_path / "gate", name) as camera, Webhook() as dead, MailServer() as mail:
        dead.is_answering.clear()
        dead.status = 503
        camera.send(person(0))
        rule = {"to": [f"{dead.url}/SECRET", hook.url, mail.url], "kinds": ["person"]}
        with Notify(tmp_path, cameras=["gate"], rules=[rule]) as notify:
            notify.wait_for_cameras()
            camera.send(make_keyframe(1, kinds=["vehicle"], first_id=2))
            camera.send(person(2))
            notify.wait_for(lambda: hook.posts and mail.mails and dead.tries)
            assert "HTTP status" not in notify.log
            dead.is_answering.set()
            notify.wait_for(lambda: 'failing{address="rules[0].to[0] (JSON)"} 1' in notify.metrics)
            assert 'waiting{address="rules[0].to[0] (JSON)"} 1' in notify.metrics
            assert "HTTP status 503" in notify.log and "SECRET" not in notify.log + notify.metrics
            dead.status = 200
            notify.wait_for(lambda: dead.posts)
            notify.process.terminate()
            assert notify.process.wait(60) == 0
    assert hook.titles == dead.titles == [mail.mails[0]["Subject"]] == [f"{name}: person in gate"]
    assert hook.jpeg(0) == next(mail.mails[0].iter_attachments()).get_content()
    assert shows(hook.jpeg(0), 2)
    assert "<b>" not in mail.mails[0].get_body("html").get_content()


def test_what_came_during_an_outage_is_one_summary(tmp_path, hook):
    notify = Notify(tmp_path, cameras=["gate", "yard"], rules=[{"to": hook.url, "cooldown_seconds": 0}])
    with running_camera(tmp_path / "gate") as gate, running_camera(tmp_path / "yard", "yard") as yard:
        hook.status = 500
        with notify:
            notify.wait_for_cameras(2)
            gate.send(person(0))
            notify.wait_for(lambda: hook.tries)
        for seed in range(1, 30):
            (gate if seed % 10 else yard).send(person(seed))
        hook.status = 200
        with notify:
            notify.wait_for(lambda: hook.posts)
            yard.send(person(30))
            notify.wait_for(lambda: len(hook.posts) == 2)
    assert hook.titles[0].startswith("30 alerts, from ")
    assert hook.posts[0]["message"].splitlines() == ["gate: 28 x person in gate", "yard: 2 x person in gate"]
    assert Image.open(io.BytesIO(hook.jpeg(0))).width > 1000
    assert shows(hook.jpeg(1), 30)


def test_a_camera_that_appears_on_the_host_is_followed_and_its_silence_told(tmp_path, hook, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(sources, "SERVICE_FOLDERS", tmp_path / "none")
    rule = {"to": hook.url, "report": "down", "after_seconds": 0}
    with ExitStack() as stack:
        service = NotifyService(NotifyConfig(rules=[rule], state_dir=tmp_path / "notify"), stack)
        with running_camera(tmp_path / "edge-summarizer/gate"):
            turn_until(service, lambda: service.sources.answered)
        with monkeypatch.context() as patch:
            patch.setattr(cameras_module, "SILENT_SECONDS", 0)
            turn_until(service, lambda: hook.posts)
        with running_camera(tmp_path / "edge-summarizer/gate"):
            turn_until(service, lambda: len(hook.posts) == 2)
    assert hook.titles == ["gate: down: its daemon does not answer", "gate: back up"]
    assert str(tmp_path / "edge-summarizer/gate") in hook.posts[0]["message"]


def test_a_camera_whose_folder_moves_with_its_name_is_not_called_down(tmp_path, hook, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(sources, "SERVICE_FOLDERS", tmp_path / "none")
    old, new = (tmp_path / "edge-summarizer" / name for name in ("gate", "door"))
    with ExitStack() as stack:
        service = NotifyService(NotifyConfig(rules=[{"to": hook.url}], state_dir=tmp_path / "notify"), stack)
        with running_camera(old) as camera:
            turn_until(service, lambda: service.sources.answered)
            camera.send(person(0))
            turn_until(service, lambda: hook.posts)
        with running_camera(old.rename(new), "door") as camera:
            turn_until(service, lambda: "door" in service.sources.answered)
            camera.send(person(1))
            turn_until(service, lambda: len(hook.posts) == 2)
        assert [each.name for each in service.sources.cameras] == ["door"]
    assert hook.titles == ["gate: person in gate", "door: person in gate"]


def test_the_budget_caps_the_pictures_but_everyone_is_told_also_after_an_outage(tmp_path, hook):
    def visit(seed):
        camera.announce(message("arrived", seed + 1, zones=["gate"]))
        is_sent = bool(camera.send(person(seed)))
        camera.announce(message("left", seed + 1, zones=["gate"]))
        return is_sent

    notify = Notify(
        tmp_path, cameras=["gate"], rules=[{"to": hook.url, "zones": "gate", "cooldown_seconds": 0}]
    )
    with running_camera(tmp_path / "gate", zones=["gate"], budget={"keyframes_per_hour": 3}) as camera:
        camera.announce(message("left", 100, zones=["gate"]))
        with notify:
            notify.wait_for_cameras()
            sent = []
            for seed in range(6):
                sent.append(visit(seed))
                notify.wait_for(lambda: len(hook.posts) == len(sent))
            notify.wait_for(lambda: 'waiting{address="rules[0].to (JSON)"} 0' in notify.metrics)
        assert not visit(6)
        with notify:
            notify.wait_for(lambda: len(hook.posts) >= 7)
    assert hook.titles == ["gate: person in gate"] * 7
    assert [bool(post["attachments"]) for post in hook.posts] == [*sent, False] and 0 < sum(sent) <= 3


def test_a_loiterer_reaches_a_phone_in_plain_words_with_a_link_to_the_visit(tmp_path):
    with (
        Ntfy(tmp_path, takes_attachments=True) as ntfy,
        running_camera(tmp_path / "gate", "a&b", ["gate"]) as camera,
    ):
        rule = {"to": ntfy.url, "zones": "gate", "min_stay_seconds": 2}
        with Notify(tmp_path, cameras=["gate"], rules=[rule], page_url="https://farm.example.com/") as notify:
            notify.wait_for_cameras()
            camera.announce(message("arrived", zones=["gate"]))
            camera.send(person(0, why="first picture"))
            notify.wait_for(lambda: "sent" in notify.log)
        (alert,) = ntfy.messages
        assert shows(ntfy.attachment(0), 0)
    assert alert["title"] == "a&b: person stayed 2 s in gate"
    _, *sentences, link = alert["message"].splitlines()
    assert sentences == ["A person has stayed for 2 s in gate.", "Why this picture: first picture."]
    page = create_app([tmp_path / "gate"]).test_client().get(link.removeprefix("https://farm.example.com"))
    assert page.status_code == 200 and link.endswith(f"/visit/{camera.status.series}/1")


def test_a_parcel_is_told_with_a_frame_around_it_and_not_around_whoever_left_it(tmp_path, hook):
    rule = {"to": hook.url, "report": "moved, left, taken"}
    config = NotifyConfig(cameras=[str(tmp_path / "gate")], rules=[rule], state_dir=tmp_path / "notify")
    with running_camera(tmp_path / "gate") as camera, ExitStack() as stack:
        service = NotifyService(config, stack)
        turn_until(service, lambda: service.sources.answered)
        camera.send(person(0, reason="scene", change="left", box=Box(0.5, 0.5, 0.8, 0.9)))
        turn_until(service, lambda: hook.posts)
    pixels = np.asarray(Image.open(io.BytesIO(hook.jpeg(0))).convert("L"), int)
    is_drawn_on = np.abs(pixels - pixels[0, -1]) > 20
    assert hook.titles == ["gate: something was left"]
    assert is_drawn_on[120, 158] and not is_drawn_on[:, :140].any()


def test_the_link_for_several_visits_marks_their_pictures(tmp_path):
    with running_camera(tmp_path, "a&b") as camera:
        times = [camera.send(person(seed)).time.timestamp() for seed in range(2)]
    alerts = [Alert("subjects", "a&b", "a&b", t, "", 0, t, subject=n) for n, t in enumerate(times, 1)]
    assert create_app([tmp_path]).test_client().get(page_link("/", alerts)).text.count(' marked"') == 2


@pytest.mark.parametrize(
    ("box", "has_close_up"), [(Box(0.1, 0.1, 0.15, 0.2), True), (Box(0.1, 0.1, 0.3, 0.6), False)]
)
def test_the_subject_is_framed_and_a_small_one_is_shown_large_in_the_far_corner(box, has_close_up):
    image = Image.new("RGB", (3840, 2160))
    image.paste("red", [round(edge * side) for edge, side in zip(box, image.size * 2, strict=True)])
    image.save(jpeg := io.BytesIO(), "JPEG")
    pixels = np.asarray(Image.open(io.BytesIO(marked(jpeg.getvalue(), [box]))))
    assert pixels.shape == (1080, 1920, 3)
    assert pixels[150, 190, 1] > 150 and pixels[150, 240, 1] < 50
    assert (pixels[-216, -216, 0] > 200) == has_close_up


def test_a_digest_that_fell_due_covers_every_camera_and_the_last_24_hours(tmp_path, hook):
    at = datetime.now().astimezone() - timedelta(minutes=5)
    sources = [str(tmp_path / name) for name in ("gate", "yard")]
    digest = {"to": hook.url, "at": f"{at:%H:%M}"}
    config = NotifyConfig(cameras=sources, digest=digest, state_dir=tmp_path / "notify")
    with running_camera(tmp_path / "gate") as gate, running_camera(tmp_path / "yard", "yard"):
        with ExitStack() as stack:
            service = NotifyService(config, stack)
            turn_until(service, lambda: len(service.sources.answered) == 2)
        for seed, hours in enumerate((30, 20, 1)):
            gate.send(person(seed, time=datetime.now(UTC) - timedelta(hours=hours)))
            crossed = [{"line": "drive", "direction": "in"}]
            gate.announce(
                message("left", seed + 1, datetime.now(UTC) - timedelta(hours=hours), crossed=crossed)
            )
        with closing(AlertState(config.state_dir)) as state:
            assert state.counts() == {}
            state.note("digest", state.recall("digest") - 3 * 86400)
        with ExitStack() as stack:
            turn_until(NotifyService(config, stack), lambda: hook.posts)
    assert hook.titles == [f"The day up to {at:%Y-%m-%d %H:%M}"]
    assert hook.posts[0]["message"].splitlines() == [
        "gate: 2 pictures, 2 x person, drive in: 2 x person, no record for 24 h 0 min",
        "yard: no pictures, no record for 24 h 0 min",
    ]
    assert Image.open(io.BytesIO(hook.jpeg(0))).format == "JPEG"


def test_a_test_reports_each_address_and_an_unknown_zone_stops_a_start(tmp_path, hook):
    with running_camera(tmp_path / "gate"), Webhook() as refusing, Webhook() as gotify:
        refusing.status = 404
        rules = [{"to": hook.url}, {"to": f"{refusing.url}/SECRET", "zones": ["dor"]}]
        rules.append({"to": gotify.url.replace("json", "gotify")})
        path = Notify(tmp_path, cameras=["gate"], rules=rules).path
        tried, started = run_command("notify", "--test", path), run_command("notify", path)
    unknown = "rules[1].zones: unknown zone 'dor'. There is none"
    assert (tried.returncode, tried.stderr) == (1, "")
    assert tried.stdout.splitlines() == [
        "camera gate: up",
        f"FAILED {unknown}",
        "rules[0].to (JSON): sent",
        "FAILED rules[1].to (JSON): the server answered with HTTP status 404",
        "rules[2].to (Gotify): sent without the picture, as this kind of address takes none",
    ]
    assert Image.open(io.BytesIO(hook.jpeg(0))).size == (640, 360)
    assert (started.returncode, started.stderr.splitlines()[-1]) == (78, f"Error: {unknown}")

"""What the page may change, and who may ask it to."""

import io
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from html import unescape
from threading import current_thread

import pytest

from edge_summarizer.errors import UserError
from edge_summarizer.notify.config import NotifyConfig
from edge_summarizer.notify.service import NotifyService
from edge_summarizer.review.app import create_app
from edge_summarizer.review.control import ArmRequest, ForgetRequest, MarkRequest, carry_out
from edge_summarizer.review.control_server import serving_control
from edge_summarizer.review.routes.links import folder_key
from edge_summarizer.store.state import StateRecorder
from tests.clips.rig import command
from tests.review.reading import grid, shot, words
from tests.support.keyframes import fill_folder, make_config

STRETCH = {"since": "2026-05-04T09:00:00", "until": "2026-05-04T09:30:00"}


@pytest.fixture
def series(tmp_path):
    series = fill_folder(tmp_path / "state", [shot(9, 0.3, (1, "person")), shot(10, 0.3, (2, "person"))])
    shutil.copytree(tmp_path / "state", tmp_path / "received")
    return series


def open_page(tmp_path, allow_changes):
    """Returns a client, and the key that the page's forms carry, if it has any."""
    client = create_app([tmp_path / "state", tmp_path / "received"], allow_changes).test_client()
    return client, "".join(re.findall(r'name="key" value="([^"]*)"', client.get("/").text))


def test_it_forgets_a_visit_in_every_folder_that_it_shows(tmp_path, series):
    client, key = open_page(tmp_path, True)
    assert "Erased 2 pictures. Copies elsewhere" in words(
        client.post(f"/forget/{series}/1", data={"key": key})
    )
    assert grid(client.get("/")) == ["2"] and len(list(tmp_path.rglob("*.jpg"))) == 2


def test_a_forget_that_fails_says_why(tmp_path, series):
    client, key = open_page(tmp_path, True)
    picture = next(tmp_path.glob("state/pictures/*/000001.jpg"))
    picture.unlink()
    picture.mkdir()
    page = client.post(f"/forget/{series}/1", data={"key": key})
    assert page.status_code == 409 and "Not all was erased" in words(page)


def test_it_exports_a_stretch_or_says_why_not(tmp_path, series):
    client, key = open_page(tmp_path, True)
    parts = list(client.post("/export", data=STRETCH | {"key": key, "camera": "gate"}).iter_encoded())
    archive = zipfile.ZipFile(io.BytesIO(b"".join(parts)))
    assert sum(name.endswith(".jpg") for name in archive.namelist()) == 1 and archive.testzip() is None
    # The picture leaves before the rest is made.
    assert shot(9, 0.3).jpeg in parts[0] and b"SHA256SUMS" not in parts[0]
    for change, cause in (
        ({"since": "2026-05-04T09:10"}, "nothing to export"),
        ({"until": ""}, "not a time"),
    ):
        reply = client.post("/export", data=STRETCH | {"key": key} | change)
        assert reply.status_code == 400 and cause in words(reply)


@pytest.mark.parametrize("allow_changes", [False, True])
def test_nothing_happens_without_the_option_and_a_post_from_the_page_itself(tmp_path, series, allow_changes):
    (client, key), (_, earlier_key) = open_page(tmp_path, allow_changes), open_page(tmp_path, True)
    assert bool(key) == ("Forget" in client.get(f"/visit/{series}/1").text) == allow_changes
    for address in (f"/forget/{series}/1", "/export"):
        assert client.get(address, query_string=STRETCH | {"key": key}).status_code == 405
        for guess in ("", "None", "ü", earlier_key):
            assert client.post(address, data=STRETCH | {"key": guess}).status_code == 403
    assert len(list(tmp_path.rglob("*.jpg"))) == 4


@pytest.fixture
def notify_folder(tmp_path):
    folder = tmp_path / "alerts"
    with ExitStack() as stack:
        rules = [{"to": "json://127.0.0.1:9/unused"}]
        NotifyService(NotifyConfig(cameras=[str(tmp_path / "state")], rules=rules, state_dir=folder), stack)
    return folder


def test_it_shows_the_sites_mode_and_arms_it_as_arm_does(tmp_path, series, notify_folder):
    reading = create_app([tmp_path / "state", notify_folder]).test_client()
    client = create_app([tmp_path / "state", notify_folder], True).test_client()
    form = r'action="(/arm/[^"]*)".*?name="key" value="([^"]*)"'
    address, key = map(unescape, re.search(form, client.get("/?kind=person").text, re.S).groups())
    assert "Mode: away" in words(reading.get("/")) and 'name="mode"' not in reading.get("/").text
    for page, guess in ((reading, key), (client, "")):
        assert page.post(address, data={"key": guess, "mode": "off"}).status_code == 403
        assert page.post("/snapshot", data={"key": guess}).status_code == 403
    for mode, cause in (("--help", "away, home or off"), ("\0", "null character")):
        assert cause in words(client.post(address, data={"key": key, "mode": mode}))
    reply = client.post(address, data={"key": key, "mode": "off", "for": "2h"})
    assert reply.location == "/?day=2026-05-04&kind=person"
    assert command("arm", "--state-dir", notify_folder).startswith("off until")
    assert re.search(r"Mode: off until \w+ \d\d:\d\d, then away", words(reading.get("/")))
    assert client.post(f"/forget/{series}/1", data={"key": key}).status_code == 200
    (notify_folder / "modes.json").write_text("damaged")
    assert "Mode: cannot be read" in words(reading.get("/"))


ARMS_AS_A_MEMBER = """
import os, sys
from pathlib import Path
from edge_summarizer.review.control import ArmRequest, carry_out
os.chdir(sys.argv[1]), os.setgroups([]), os.setgid(int(sys.argv[2])), os.setuid(54321)
print(carry_out(ArmRequest(mode="home"), Path()))
"""


def test_the_group_of_a_running_notify_may_arm_it_and_nobody_else(notify_folder):
    def arm_as_member_of(group):
        script = [sys.executable, "-c", ARMS_AS_A_MEMBER, notify_folder, str(group)]
        return subprocess.run(script, capture_output=True, text=True)

    is_root = os.geteuid() == 0
    os.chown(notify_folder, -1, 54320 if is_root else -1)
    notify_folder.chmod(0o755)
    with serving_control(notify_folder, ("arm", "forget"), users=None):
        assert (notify_folder / "socket.control").stat().st_mode & 0o777 == 0o660
        if is_root:
            assert "Cannot ask the process that owns .: Permission denied" in arm_as_member_of(54319).stderr
            assert arm_as_member_of(54320).stdout.split() == ["home"]
    assert not list(notify_folder.glob("socket*"))


def test_a_running_notify_forgets_its_copies_and_runs_nothing_else(tmp_path, notify_folder, monkeypatch):
    series = fill_folder(notify_folder, [shot(9, 0.3, (1, "person")), shot(10, 0.3, (2, "person"))])
    client = create_app([notify_folder], True).test_client()
    key = re.search(r'name="key" value="([^"]*)"', client.get("/").text)[1]
    threads, run = [], ForgetRequest.run
    monkeypatch.setattr(ForgetRequest, "run", lambda *given: threads.append(current_thread()) or run(*given))
    with serving_control(notify_folder, ("arm", "forget"), users=None):
        assert "Erased 1 picture" in words(client.post(f"/forget/{series}/1", data={"key": key}))
        with pytest.raises(UserError, match="does not know that request"):
            carry_out(ArmRequest.model_construct(command="run", mode="off"), notify_folder)
        with pytest.raises(UserError, match="does not know that request"):
            carry_out(MarkRequest(series=series, subject=2, mark="matters"), notify_folder)
        with pytest.raises(UserError, match="away, home or off"):
            carry_out(ArmRequest(mode="--config=other.yaml"), notify_folder)
    assert grid(client.get("/")) == ["2"] and len(threads) == 1 and threads != [current_thread()]


def test_the_copies_of_notify_are_no_second_camera_but_are_forgotten_too(tmp_path, series, notify_folder):
    shutil.copytree(tmp_path / "state", notify_folder, dirs_exist_ok=True)
    client = create_app([notify_folder, tmp_path / "state"], True).test_client()
    page = client.get("/")
    assert "The day in 2 pictures" in words(page) and "All cameras" not in page.text
    key = re.search(r'name="key" value="([^"]*)"', page.text)[1]
    client.post(f"/forget/{series}/1", data={"key": key})
    assert [len(list(each.rglob("*.jpg"))) for each in (notify_folder, tmp_path / "state")] == [1, 1]
    # A camera that only a broker brings has no other folder.
    fill_folder(notify_folder, [shot(9, 0.3)], camera="barn")
    assert "2 cameras" in words(client.get("/"))


def test_arm_refuses_a_folder_that_is_not_notifys(tmp_path, series):
    for arguments, cause in (([], "either --config or"), (["--state-dir", tmp_path / "state"], "is not the")):
        with pytest.raises(UserError, match=cause):
            command("arm", "off", *arguments)
    assert not list(tmp_path.rglob("modes.json"))


def test_it_marks_a_subject_only_in_its_cameras_own_folder(tmp_path, series):
    with StateRecorder(make_config(own := tmp_path / "own")) as store:
        store.record(shot(9, 0.3, (1, "animal"), feature_kind="resnet18-stripes"), store.clock.now_seconds())
    client = create_app([tmp_path / "received", own], True).test_client()
    key = re.search(r'name="key" value="([^"]*)"', client.get("/").text)[1]
    address = re.search(r'action="(/mark/[^"]*)"', client.get(f"/visit/{store.series}/1").text)[1]
    assert client.post(address, data={"key": "", "mark": "wrong"}).status_code == 403
    assert client.post(address, data={"key": key, "mark": "list"}).status_code == 400
    assert "Marked subject 1" in words(client.post(address, data={"key": key, "mark": "vehicle"}))
    visit = client.get(f"/visit/{store.series}/1")
    assert "Mark is of the kind vehicle" in words(visit) and "Take its mark back" in words(visit)
    learned = re.search(r'href="(/learned[^"]*)"', client.get(f"/?folder={folder_key(own)}").text)[1]
    text = words(client.get(unescape(learned)))
    assert "In use: factory policy" in text and "is of the kind vehicle" in text and "paths.jpg" not in text
    assert client.post(address, data={"key": key, "mark": "undo"}).status_code == 200
    assert not re.search("of the kind|mark back", words(client.get(f"/visit/{store.series}/1")))
    assert "no marks" in command("mark", own)
    assert "/mark/" not in client.get(f"/visit/{series}/1").text
    assert client.post(f"/mark/{series}/1", data={"key": key, "mark": "wrong"}).status_code == 404

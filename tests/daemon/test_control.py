"""A real daemon marks and forgets for the page, and only for those who may ask it."""

import os
import pwd
import re
import socket
import subprocess
import sys

import pytest

from edge_summarizer.errors import UserError
from edge_summarizer.review import control
from edge_summarizer.review.app import create_app
from edge_summarizer.review.control import SOCKET_NAME, ArmRequest, ForgetRequest, ask_owner
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.mark_file import read_marks
from tests.review.reading import shot, words
from tests.support.clips import sliding_block, write_clip
from tests.support.daemons import Daemon, write_config
from tests.support.keyframes import make_config

GROUP, READER, LISTED = 54320, 54321, 54322
ASKS_AS_A_MEMBER = f"""
import os, sys
from pathlib import Path
from edge_summarizer.review.control import ForgetRequest, MarkRequest, carry_out
from edge_summarizer.errors import UserError
folder, user, series, subject = sys.argv[1:]
os.chdir(folder), os.setgroups([]), os.setgid({GROUP}), os.setuid(int(user))
visit = dict(series=series, subject=int(subject))
for request in (MarkRequest(**visit, mark="matters"), ForgetRequest(**visit)):
    try:
        print(carry_out(request, Path()))
    except UserError as error:
        print(error)
"""


@pytest.fixture
def camera(tmp_path, model_config):
    """A running daemon, its folder, and the series in which it has the subjects 101 and 102."""
    with StateRecorder(make_config(folder := tmp_path / "state")) as store:
        for subject in (101, 102):
            keyframe = shot(9, 0.3, (subject, "animal"), feature_kind="resnet18-stripes")
            store.record(keyframe, store.clock.now_seconds())
    os.chown(folder, -1, GROUP if os.geteuid() == 0 else -1)
    folder.chmod(0o750)
    clip = write_clip(tmp_path / "a.mp4", sliding_block(10, fps=5), fps=5, gop=5)
    users = {"users": [LISTED, "nobody"]}
    with Daemon(
        write_config(tmp_path, {"url": str(clip), "name": "gate"}, model_config, control=users)
    ) as daemon:
        daemon.wait_for(lambda: daemon.notices.count("READY"))
        yield daemon, folder, store.series


def pictures_in(folder, series):
    return {each.name for each in folder.glob(f"pictures/*{series}*/00000[12].jpg")}


def test_the_page_has_the_daemon_mark_and_forget(camera, monkeypatch):
    daemon, folder, series = camera
    monkeypatch.setattr(control, "run_command", lambda *_: pytest.fail("The page ran it itself"))
    client = create_app([folder], allow_changes=True).test_client()
    key = re.search(r'name="key" value="([^"]*)"', client.get(f"/visit/{series}/101").text)[1]
    assert "Marked subject 101" in words(
        client.post(f"/mark/{series}/101", data={"key": key, "mark": "wrong"})
    )
    assert [each.subject for each in read_marks(LearningFolder(folder))] == [101]
    assert "102 has no mark" in words(client.post(f"/mark/{series}/102", data={"key": key, "mark": "undo"}))

    (folder / SOCKET_NAME).unlink()
    daemon.wait_for((folder / SOCKET_NAME).exists)
    assert "Erased 1 picture" in words(client.post(f"/forget/{series}/101", data={"key": key}))
    assert pictures_in(folder, series) == {"000002.jpg"}
    for request in (ArmRequest(mode="off"), ForgetRequest(series="0" * 5000, subject=102)):
        with pytest.raises(UserError, match="does not know that request"):
            ask_owner(request, folder)

    # A request that never ends holds up neither the main loop nor a stop.
    monkeypatch.chdir(folder)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(SOCKET_NAME)
        reports = len(daemon.messages("status"))
        daemon.wait_for(lambda: len(daemon.messages("status")) > reports + 1)
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0
    assert not list(folder.glob("socket*")) and ask_owner(ArmRequest(mode="off"), folder) is None


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can become other users")
def test_a_member_of_the_group_may_change_the_folder_only_if_the_config_lists_them(camera):
    _, folder, series = camera

    def ask_as(user, subject):
        script = [sys.executable, "-c", ASKS_AS_A_MEMBER, *map(str, (folder, user, series, subject))]
        return subprocess.check_output(script, text=True)

    assert ask_as(READER, 101).count(f"The user {READER} may only read this camera's folder") == 2
    assert len(pictures_in(folder, series)) == 2 and not read_marks(LearningFolder(folder))
    for user, subject in ((LISTED, 101), (pwd.getpwnam("nobody").pw_uid, 102)):
        assert re.search(f"Marked subject {subject}.*Erased 1 picture", ask_as(user, subject), re.S)
    assert not pictures_in(folder, series)

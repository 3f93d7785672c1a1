import json
import os
import pty
import shlex
import socket
import subprocess
from contextlib import suppress

import pytest
from click.testing import CliRunner

from edge_summarizer.addresses import HostPort
from edge_summarizer.apps import add as add_module
from edge_summarizer.cli import cli
from edge_summarizer.config.loading import load_config
from edge_summarizer.config.schema import ClipsConfig
from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address
from tests.support.daemons import COMMAND
from tests.support.deployment import DEPLOY
from tests.support.rtsp import free_port

PASSWORD = "hunter2#x"


@pytest.fixture
def ports(monkeypatch):
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(5)]
    monkeypatch.setattr(add_module, "DEFAULT_ADDRESSES", addresses)
    return addresses


@pytest.fixture
def url(serve, block_clip):
    return serve(block_clip, logins={"viewer": PASSWORD}).url()


def add(folder, *arguments, typed=""):
    arguments = ["add", "--dir", *map(str, (folder, *arguments))]
    return CliRunner().invoke(cli, arguments, input=typed, catch_exceptions=False).output


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_terminal_is_asked_for_the_login_and_shows_no_password(tmp_path, url):
    (site := tmp_path / "site").mkdir()
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", "--wait", *COMMAND, "add", "gate", url]
    with subprocess.Popen(command, cwd=site, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown, answers = b"", [(b"User name: ", "viewer"), (b"Password for viewer", PASSWORD)]
        with suppress(OSError):  # once it has ended
            while True:
                shown += os.read(ours, 1000)
                if answers and answers[0][0] in shown and shown.rstrip().endswith(b":"):
                    os.write(ours, f"{answers.pop(0)[1]}\n".encode())
    os.close(ours)
    assert process.returncode == 0, shown
    assert b"h264, 320x180" in shown and f"edge-summarizer run {site}/gate.yaml".encode() in shown
    assert PASSWORD.encode() not in shown
    config = load_config(site / "gate.yaml")
    assert Address.of_camera(config.camera).login == ("viewer", PASSWORD)
    assert config.clips == ClipsConfig() and b"the video of each visit is kept" in shown
    assert (site / "gate.password").stat().st_mode & 0o777 == 0o600
    assert json.loads((site / "targets/gate.json").read_text()) == [{"targets": [config.metrics.listen]}]


def test_a_password_from_a_pipe_or_the_url_ends_up_in_its_file_alone(tmp_path, url, ports):
    site = tmp_path / "site"
    with pytest.raises(UserError, match=r"refused the login\. Nothing was written"):
        add(site, "gate", url, "--username", "viewer", typed="wrong\n")
    assert not site.exists()
    add(site, "gate", url.replace("://", "://viewer@"), typed=f"{PASSWORD}\r\n")
    add(site, "yard", url.replace("://", "://viewer:hunter2%23x@"))
    with_secret = {name: text for name, text in files_of(site).items() if "hunter2" in text}
    assert with_secret == dict.fromkeys(["gate.password", "yard.password"], f"{PASSWORD}\n")


def test_each_camera_gets_a_port_of_its_own_and_nothing_is_overwritten(tmp_path, block_clip, ports):
    (tmp_path / "by-hand.yaml").write_text("camera: {url: unused}")
    with socket.create_server(HostPort.parse(ports[1])):
        for name in ("no", "Tor ü"):
            add(tmp_path, name, block_clip, "--backbone", "resnet50")
    configs = [load_config(tmp_path / f"{name}.yaml") for name in ("no", "Tor ü")]
    assert [(each.camera.name, each.metrics.listen) for each in configs] == [
        ("no", ports[2]),
        ("Tor ü", ports[3]),
    ]
    assert configs[0].model.backbone == "resnet50"
    before = files_of(tmp_path)
    for name, words in (("no", "exists already"), ("../up", "no slash")):
        with pytest.raises(UserError, match=words):
            add(tmp_path, name, block_clip)
    assert files_of(tmp_path) == before


def test_the_admin_wrapper_adds_a_camera_to_the_services_folders(tmp_path, block_clip):
    script = (DEPLOY / "edge-summarizer-admin").read_text().replace("$(id -u)", "0")
    script = script.replace("/etc/", f"{tmp_path}/").replace(
        "/usr/local/bin/edge-summarizer", shlex.join(COMMAND)
    )
    subprocess.run(["sh", "-c", script, "admin", "add", "gate", block_clip], check=True)
    assert files_of(tmp_path).keys() == {"edge-summarizer/gate.yaml", "edge-summarizer-targets/gate.json"}

import os
import tempfile
from pathlib import Path

import pytest

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import ConfigError
from edge_summarizer.video.address import Address


def address(url, **camera):
    return Address.of_camera(CameraConfig(url=url, **camera))


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("rtsp://admin:hunter2/x@host/stream", "password with /, ? or #"),
        ("rtsp://admin:123#hunter2@host/stream", "password with /, ? or #"),
        ("rtsp://admin:a@b?hunter2@host/stream", "password with /, ? or #"),
        ("rtsp://admin:hunter2", "no valid host"),
        ("rtsp://admin:hunter2@/stream", "no valid host"),
        ("rstp://admin:hunter2@host/stream", "must be a file or start with rtsp://"),
        ("rtsp://:hunter2@host/stream", "no user name"),
        (f"rtsp://admin:hunter2{'x' * 130}@host/stream", "too long"),
    ],
)
def test_refusals_name_the_cause_and_not_the_password(url, message):
    with pytest.raises(ConfigError) as error:
        address(url)
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)


def test_only_the_host_is_ever_shown():
    camera = address("RTSP://admin:hunter2@[::1]:554/user=admin&pass=hunter2?password=hunter2")
    assert camera.label == "rtsp://[::1]:554"
    assert "hunter2" not in repr(camera)


def test_a_password_file_from_notepad(tmp_path):
    (tmp_path / "password").write_bytes("\ufeff a b \r\n".encode())
    camera = address("rtsp://viewer:old@host/", password_file=tmp_path / "password")
    assert camera.secret_url == "rtsp://viewer:%20a%20b%20@host/"


def test_a_missing_password_file(tmp_path):
    with pytest.raises(ConfigError, match="Cannot read the password file"):
        address("rtsp://viewer@host/", password_file=tmp_path / "password")


def test_systemds_credential_is_used_unless_it_is_empty(tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert address("rtsp://host/").secret_url == "rtsp://host/"
    (tmp_path / "password").write_text("\n")
    assert address("rtsp://host/").secret_url == "rtsp://host/"
    (tmp_path / "password").write_text("secret\n")
    assert address("rtsp://host/", username="viewer").secret_url == "rtsp://viewer:secret@host/"


def test_the_credential_stands_in_for_a_password_file_that_only_root_may_read(monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        folder, user = Path(name), os.geteuid()
        folder.chmod(0o755)
        for file, mode in (("password", 0o644), ("gate.password", 0), ("other.txt", 0)):
            (folder / file).write_text("secret\n", encoding="utf-8-sig")
            (folder / file).chmod(mode)
        os.seteuid(user or 54321)
        try:
            with pytest.raises(ConfigError, match="Let this user read it"):
                address("rtsp://viewer@host/", password_file=folder / "gate.password")
            monkeypatch.setenv("CREDENTIALS_DIRECTORY", name)
            camera = address("rtsp://viewer@host/", password_file=folder / "gate.password")
            with pytest.raises(ConfigError, match="permission denied"):
                address("rtsp://viewer@host/", password_file=folder / "other.txt")
        finally:
            os.seteuid(user)
    assert camera.secret_url == "rtsp://viewer:secret@host/"


@pytest.mark.parametrize(
    "url",
    [
        "http://nvr.example:1935/flv?user=viewer&password=a@bc",
        "rtsp://viewer:x@nvr.example/user=viewer&password=a@bc&channel=1",
        "rtsp://192.0.2.10:554/live@1",
    ],
)
def test_an_at_sign_after_the_host_stays_as_typed(url):
    assert address(url).secret_url == url
    assert "@" not in address(url).label


@pytest.mark.parametrize(
    ("location", "login"),
    [
        ("/other", ("viewer", "a/b")),
        ("https://HOST:8443/other", ("viewer", "a/b")),
        ("http://host/other", None),
        ("https://elsewhere/other", None),
        ("https://guest:token@elsewhere/other", ("guest", "token")),
    ],
)
def test_a_login_follows_a_redirect_only_within_its_host_and_tls(location, login):
    target = address("https://viewer:a%2Fb@host/cam").redirected(location)
    assert (target.login, target.target) == (login, "/other")


@pytest.mark.parametrize("location", ["file:///clip.mp4", "rtsp://host/cam", "http://:80/", "//[/"])
def test_a_redirect_to_anything_else_is_not_followed(location):
    assert address("http://host/cam").redirected(location) is None

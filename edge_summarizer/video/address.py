"""A camera's URL with its login. Only `Address.secret_url` holds the password."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import ConfigError

SCHEMES = ("rtsp", "rtsps", "http", "https")
# FFmpeg silently cuts a longer `user:password`.
LONGEST_LOGIN = 127

_URL = re.compile(r"(?P<scheme>[^:/]*)://(?P<authority>[^/?#]*)(?P<rest>.*)", re.DOTALL)


@dataclass(frozen=True)
class Address:
    secret_url: str = field(repr=False)
    # For messages. It leaves out the path and query too, since some cameras take the password there.
    label: str
    is_file: bool

    @classmethod
    def of_file(cls, path: Path) -> "Address":
        # The prefix keeps FFmpeg from reading a name like `12:30.mp4` as a protocol.
        return cls(f"file:{path}", str(path), is_file=True)

    @classmethod
    def of_camera(cls, camera: CameraConfig) -> "Address":
        url = _URL.fullmatch(camera.url)
        if url is None:
            return cls.of_file(Path(camera.url))
        scheme, authority, rest = url["scheme"].lower(), url["authority"], url["rest"]
        if scheme not in SCHEMES:
            raise ConfigError(f"camera.url must be a file or start with {'://, '.join(SCHEMES)}://")
        if ":" in authority and "@" in rest:
            raise ConfigError(
                "camera.url seems to hold a password with /, ? or # in it. "
                "Move it to camera.password_file, or write an @ that belongs to the path as %40"
            )
        login_in_url, _, host = authority.rpartition("@")
        _check_host(host)
        return cls(f"{scheme}://{_login(camera, login_in_url)}{host}{rest}", f"{scheme}://{host}", False)


def _check_host(host: str) -> None:
    try:
        parts = urlsplit(f"//{host}")
        valid = bool(parts.hostname) and parts.port != 0 and " " not in host
    except ValueError:
        valid = False
    if not valid:
        raise ConfigError(
            "camera.url has no valid host and port. It looks like rtsp://192.0.2.10:554/stream1"
        )


def _login(camera: CameraConfig, login_in_url: str) -> str:
    user_in_url, _, password_in_url = login_in_url.partition(":")
    user = camera.username or unquote(user_in_url)
    password = _stored_password(camera.password_file) or unquote(password_in_url)
    if not user:
        if password:
            raise ConfigError("There is a password but no user name. Set camera.username")
        return ""
    # Few characters are escaped, since each escape counts three times towards the limit.
    login = quote(user, safe="") + ":" + quote(password, safe="!$&'()*,;=:")
    if len(login) > LONGEST_LOGIN:
        raise ConfigError(
            f"The user name and password are too long: FFmpeg takes {LONGEST_LOGIN} characters "
            "after percent-encoding. Give the camera a shorter password"
        )
    return login + "@"


def _stored_password(path: Path | None) -> str:
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    credential = Path(credentials, "password") if credentials else None
    handed_over = _read_password(credential) if credential and credential.exists() else ""
    # systemd reads the file as root so that the service need not, and a config may well name it too.
    if path is None or (handed_over and path.suffix == ".password" and _is_closed_to_us(path)):
        return handed_over
    return _read_password(path)


def _is_closed_to_us(path: Path) -> bool:
    return os.access(path, os.F_OK) and not os.access(path, os.R_OK, effective_ids=True)


def _read_password(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip("\r\n")
    except PermissionError:
        reason = (
            "permission denied. Let this user read it, or under systemd save the password as "
            "/etc/edge-summarizer/NAME.password and remove camera.password_file"
        )
    except OSError as error:
        reason = str(error.strerror)
    except UnicodeDecodeError:
        reason = "it is not saved as UTF-8"
    # Its name stays out of the message, in case the password itself was typed there.
    raise ConfigError(f"Cannot read the password file that camera.password_file names: {reason}")

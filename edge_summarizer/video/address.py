"""A camera's URL with its login. Only `Address.secret_url` holds the password."""

import ipaddress
import re
import string
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote, urljoin, urlsplit

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import ConfigError
from edge_summarizer.video.password import stored_password

DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
# FFmpeg silently cuts a longer `user:password`.
LONGEST_LOGIN = 127

_URL = re.compile(r"(?P<scheme>[^:/]*)://(?P<authority>[^/?#]*)(?P<rest>.*)", re.DOTALL)


@dataclass(frozen=True)
class Address:
    """Where video comes from: a file, or a camera's checked URL."""

    secret_url: str = field(repr=False)
    # Messages show this. It leaves out the path and query too, since some cameras take the password there.
    label: str
    is_file: bool
    # This is set where a redirect led away from the host that the login is for.
    login_withheld: bool = False

    @classmethod
    def of_file(cls, path: Path) -> "Address":
        # The prefix keeps FFmpeg from reading a name like `12:30.mp4` as a protocol.
        return cls(f"file:{path}", str(path), is_file=True)

    @classmethod
    def of_camera(cls, camera: CameraConfig) -> "Address":
        return cls._checked(camera, camera.url, "camera.url")

    @classmethod
    def of_picture_stream(cls, camera: CameraConfig) -> "Address | None":
        """With the login of camera.url, unless it holds one of its own."""
        if not camera.picture_url:
            return None
        watched = _URL.fullmatch(camera.url)
        shared = watched["authority"].rpartition("@")[0] if watched else ""
        return cls._checked(camera, camera.picture_url, "camera.picture_url", shared)

    @classmethod
    def _checked(cls, camera: CameraConfig, text: str, key: str, shared_login: str = "") -> "Address":
        url = _URL.fullmatch(text)
        if url is None:
            return cls.of_file(Path(text))
        scheme, authority, rest = url["scheme"].lower(), url["authority"], url["rest"]
        if scheme not in DEFAULT_PORTS:
            raise ConfigError(f"{key} must be a file or start with {'://, '.join(DEFAULT_PORTS)}://")
        if _may_be_cut_password(authority, rest):
            raise ConfigError(
                f"{key} seems to hold a password with /, ? or # in it. "
                "Move it to camera.password_file, or write an @ that belongs to the path as %40"
            )
        login_in_url, _, host = authority.rpartition("@")
        if not _is_host(host):
            raise ConfigError(
                f"{key} has no valid host and port. It looks like rtsp://192.0.2.10:554/stream1"
            )
        # A second URL that only repeats the user's name shares the first one's password.
        if login_in_url in ("", shared_login.partition(":")[0]):
            login_in_url = shared_login
        return cls(f"{scheme}://{_login(camera, login_in_url)}{host}{rest}", f"{scheme}://{host}", False)

    @property
    def is_rtsp(self) -> bool:
        return not self.is_file and self.label.startswith("rtsp")

    @property
    def uses_tls(self) -> bool:
        return self.label.startswith(("rtsps://", "https://"))

    @property
    def host(self) -> str:
        return urlsplit(self.label).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.label)
        return parts.port or DEFAULT_PORTS[parts.scheme]

    @property
    def login(self) -> tuple[str, str] | None:
        user, _, password = self._parts()[0].removesuffix("@").partition(":")
        return (unquote(user), unquote(password)) if user else None

    @property
    def url_without_login(self) -> str:
        return self.label + self._parts()[1]

    @property
    def target(self) -> str:
        """The path and query as typed, but for the characters that a request cannot hold."""
        return "/" + quote(self._parts()[1], safe=string.punctuation.replace("#", "")).removeprefix("/")

    def through_tunnel(self, port: int) -> str:
        login, rest = self._parts()
        return f"rtsp://{login}127.0.0.1:{port}{rest}"

    def redirected(self, location: str) -> "Address | None":
        """The login follows only to the same host, and never out of TLS. None if it is no address."""
        location = location.strip()
        try:
            url = _URL.fullmatch(location) or _URL.fullmatch(urljoin(self.label + self.target, location))
        except ValueError:
            return None
        if not url or (scheme := url["scheme"].lower()) not in DEFAULT_PORTS:
            return None
        given, at, host = url["authority"].rpartition("@")
        other = Address(f"{scheme}://{given}{at}{host}{url['rest']}", f"{scheme}://{host}", is_file=False)
        if not _is_host(host) or other.is_rtsp != self.is_rtsp:
            return None
        if given:
            return other
        if self.login_withheld or other.host != self.host or (self.uses_tls and not other.uses_tls):
            return replace(other, login_withheld=True)
        return replace(other, secret_url=f"{scheme}://{self._parts()[0]}{host}{url['rest']}")

    def _parts(self) -> tuple[str, str]:
        """What stands before the host, and what after it."""
        url = _URL.fullmatch(self.secret_url)
        assert url
        return "".join(url["authority"].rpartition("@")[:2]), url["rest"]


def _may_be_cut_password(authority: str, rest: str) -> bool:
    """`user:12/34@host` reads as the host `user`. An @ in a parameter, or after an IP address, is fine."""
    if ":" not in authority or "@" not in rest:
        return False
    host = authority.rpartition("@")[2]
    if not _is_host(host):
        return True
    try:
        ipaddress.ip_address(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return not re.match(r"[/?][^@]*\w=", rest)
    return False


def _is_host(host: str) -> bool:
    try:
        parts = urlsplit(f"//{host}")
        return bool((parts.hostname or "").encode("idna")) and parts.port != 0 and " " not in host
    except ValueError:
        return False


def _login(camera: CameraConfig, login_in_url: str) -> str:
    user_in_url, _, password_in_url = login_in_url.partition(":")
    user = camera.username or unquote(user_in_url)
    password = stored_password(camera.password_file) or unquote(password_in_url)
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

"""Every key of notify's file. docs/notify.md explains them."""

import os
import re
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from edge_summarizer.config.document import read_document
from edge_summarizer.config.loading import checked
from edge_summarizer.config.schema import Fraction, MetricsConfig, RetentionConfig, Section
from edge_summarizer.config.values import AnyCase, CameraName, Composed, LocalPath
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.messages.modes import Mode
from edge_summarizer.review.search import Hours
from edge_summarizer.samples import Kind

DEFAULT_METRICS = "127.0.0.1:9554"
# The shipped unit's folders. `arm` must find the service's state when it is run from a shell.
SERVICE_CONFIG, SERVICE_STATE = Path("/etc/edge-summarizer-notify"), Path("/var/lib/edge-summarizer-notify")
Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)


def _time_of_day(text: Any) -> time:
    parts = re.fullmatch(r"(\d\d?)(?:[:.]([0-5]\d))?", str(text).strip())
    if not parts or (int(parts[1]), int(parts[2] or 0)) > (24, 0):
        raise ValueError("should use the 24-hour clock, like 06:30")
    return time(int(parts[1]) % 24, int(parts[2] or 0))


def _hours(text: Any) -> Hours:
    try:
        hours = Hours.parse(str(text).replace(".", ":"))
    except UserError:
        raise ValueError("should be like 22:00-06:00, on the 24-hour clock") from None
    if hours.since == hours.until:
        raise ValueError("begins when it ends. For the whole day, leave it out")
    return hours


def _day(text: Any) -> Any:
    name = str(text).strip().lower()
    whole = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
    return name[:3] if name in whole else name


def _web_address(url: str) -> str:
    """The error leaves the address out, since it may hold a token."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.port != 0 and (parts.hostname or "").encode("idna"):
            return url
    except ValueError:
        pass
    raise ValueError("should be a web address that begins with https:// or http://")


def _listed(value: Any) -> Any:
    if value == []:
        raise ValueError("is an empty list. Name something, or leave the key out")
    return value if isinstance(value, list) else [value]


def _split(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else _listed(value)


OneOrMany = BeforeValidator(_listed)
WithCommas = BeforeValidator(_split)
Name = Annotated[str, Field(min_length=1), Composed]
Seconds = Annotated[float, Field(ge=0, le=10**7)]
Reportable = Literal["subjects", "down", "blind", "moved", "left", "taken"]
WebAddress = Annotated[str, AfterValidator(_web_address)]


class Recipients(Section):
    to: Annotated[list[str], OneOrMany] = Field([], repr=False)
    to_file: LocalPath | None = None

    @model_validator(mode="after")
    def _has_one(self) -> "Recipients":
        if not self.to and not self.to_file:
            raise ValueError("needs an address in `to`, or a file of them in `to_file`")
        return self


class Rule(Recipients):
    """An empty list stands for any."""

    cameras: Annotated[list[Name], OneOrMany] = Field([])
    kinds: Annotated[list[Annotated[Kind, AnyCase]], WithCommas] = Field([])
    zones: Annotated[list[Name], OneOrMany] = Field([])
    hours: Annotated[list[Annotated[Hours, PlainValidator(_hours)]], WithCommas] = Field([])
    days: Annotated[list[Annotated[Day, BeforeValidator(_day)]], WithCommas] = Field([])
    modes: Annotated[list[Annotated[Mode, AnyCase]], WithCommas] = Field(["away", "home"])
    lines: Annotated[list[Name], OneOrMany] = Field([])
    direction: Annotated[Literal["in", "out"], AnyCase] | None = None
    min_stay_seconds: Seconds = 0
    min_score: Fraction = 0
    cooldown_seconds: Seconds = 60
    report: Annotated[list[Annotated[Reportable, AnyCase]], WithCommas] = Field(["subjects"])
    after_seconds: Seconds = 300

    @model_validator(mode="after")
    def _has_no_idle_filter(self) -> "Rule":
        for key in ("kinds", "zones", "lines", "direction", "min_stay_seconds", "min_score"):
            if getattr(self, key) and "subjects" not in self.report:
                raise ValueError(f"filters subjects by `{key}`, but has no `subjects` in its `report`")
        return self


class DigestConfig(Recipients):
    at: Annotated[time, PlainValidator(_time_of_day)] = time(7)


class MqttConfig(Section):
    url: str = Field(repr=False)
    username: str | None = None
    password_file: LocalPath | None = None
    ca_file: LocalPath | None = None
    site: CameraName | None = None
    home_assistant: bool = True


class CameraSource(Section):
    source: str = Field(min_length=1, repr=False)
    server_key: str | None = None
    password_file: LocalPath | None = None
    ca_file: LocalPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class CopiesConfig(RetentionConfig):
    """Our copies of the pictures have to outlast only a digest's day, or an address that is down."""

    days: float = Field(3, gt=0)


class NotifyConfig(Section):
    """All the settings of a site's `notify`. With no `cameras`, it follows every camera on this host."""

    mqtt: MqttConfig | None = None
    cameras: Annotated[list[CameraSource], OneOrMany] = Field([])
    secret_key_file: LocalPath | None = None
    rules: Annotated[list[Rule], BeforeValidator(lambda value: value and _listed(value))] = Field([])
    digest: DigestConfig | None = None
    page_url: WebAddress | None = None
    heartbeat: WebAddress | None = Field(None, repr=False)
    metrics: MetricsConfig = MetricsConfig()
    retention: CopiesConfig = CopiesConfig()
    state_dir: LocalPath


def load_notify_config(path: Path) -> NotifyConfig:
    """Paths in it are relative to the file."""
    document = read_document(path, first_key="rules")
    if "camera" in document and isinstance(document["camera"], dict):
        raise ConfigError(f"{path} is a camera's config. notify has a file of its own: see docs/notify.md")
    default = os.environ.get("STATE_DIRECTORY") or platformdirs.user_state_path("edge-summarizer-notify")
    if path.absolute().parent.resolve() == SERVICE_CONFIG:
        default = SERVICE_STATE
    config = checked(NotifyConfig, {"state_dir": str(default)} | document, path, manual="notify")
    if not (config.rules or config.digest or config.mqtt or config.heartbeat):
        raise ConfigError(f"{path}: there is nothing to do. Add `rules`, `digest`, `mqtt` or `heartbeat`")
    cameras = [_beside(path, camera) for camera in config.cameras]
    return config.model_copy(update={"cameras": cameras})


def _beside(path: Path, camera: CameraSource) -> CameraSource:
    if "://" in camera.source or re.fullmatch(r"[^/]+:\d+", camera.source):
        return camera
    folder = path.absolute().parent / os.path.expanduser(camera.source)  # noqa: PTH111  (Path raises)
    return camera.model_copy(update={"source": str(folder)})


def read_secret(path: Path, key: str) -> str:
    """A systemd credential of the file's name stands in for it, so the file can be root's alone."""
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    try:
        if credentials and (credential := Path(credentials, path.name)).is_file():
            return _read_text(credential) or _read_text(path)
        return _read_text(path)
    except OSError as error:
        reason = str(error.strerror)
    except UnicodeDecodeError:
        reason = "it is not saved as UTF-8"
    # Its name stays out of the message, in case the secret itself was typed there.
    raise ConfigError(f"Cannot read the file that {key} names: {reason}")


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig").strip("\r\n")

"""`add`: from a camera's address to its files. It writes all of them or none, and replaces none."""

import json
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from shlex import quote
from typing import Any

import yaml

from edge_summarizer.addresses import HostPort
from edge_summarizer.apps.picture_probe import StreamPair, describe_pair, probe_camera
from edge_summarizer.apps.probe import Stream
from edge_summarizer.config.document import read_document
from edge_summarizer.config.loading import checked
from edge_summarizer.config.schema import CameraConfig, ClipsConfig
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.monitoring.server import DEFAULT_ADDRESSES
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import LoginRefusedError

SERVICE_CONFIGS = Path("/etc/edge-summarizer")
PROBE_SECONDS = 2


@dataclass
class Login:
    username: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class NewCamera:
    """What the user typed. `targets` is the folder that Prometheus watches."""

    name: str
    url: str = field(repr=False)
    folder: Path
    targets: Path
    picture_url: str | None = field(default=None, repr=False)
    username: str | None = None
    fingerprint: str | None = None
    backbone: str | None = None


def add_camera(request: NewCamera, ask: Callable[[str, bool], str]) -> Iterator[tuple[str, str]]:
    """Yields each step as a label and a text. `ask` takes a question, and whether the answer is secret."""
    given = {key: getattr(request, key) for key in ("name", "url", "picture_url", "fingerprint")}
    camera = checked(CameraConfig, given, Path("add"))
    config, password_file, target = (
        folder.absolute() / f"{camera.name}{ending}"
        for folder, ending in (
            (request.folder, ".yaml"),
            (request.folder, ".password"),
            (request.targets, ".json"),
        )
    )
    for path in (config, password_file, target):
        if os.path.lexists(path):
            raise UserError(f"{path} exists already. Choose another name, or remove it first")
    camera, login = _without_login(camera, request.username)
    stream, pair = _probe_asking(camera, login, ask)
    size = f"{stream.last_frame.width}x{stream.last_frame.height}"
    yield "Camera", f"{stream.codec}, {size}, {stream.frames_per_second:.0f} fps"
    yield from (("Warning", warning) for warning in stream.warnings)
    if pair:
        yield from describe_pair(pair)

    listen = _free_address(request.folder)
    section = {"url": camera.url, "picture_url": camera.picture_url}
    section |= {"username": login.username, "fingerprint": camera.fingerprint}
    section["password_file"] = password_file.name if login.password else None
    settings: dict[str, Any] = {"camera": {key: value for key, value in section.items() if value}}
    settings |= {"model": {"backbone": request.backbone}} if request.backbone else {}
    clips = ClipsConfig()
    settings["clips"] = {
        "size": clips.size.human_readable(decimal=True, separator=" "),
        "days": round(clips.days),
    }
    settings["metrics"] = {"listen": listen}
    # Some cameras take their password in the URL's query, so the config is private too.
    files = {config: (yaml.safe_dump(settings, allow_unicode=True, sort_keys=False, width=10**6), 0o600)}
    files |= {password_file: (f"{login.password}\n", 0o600)} if login.password else {}
    _write_new(files | {target: (json.dumps([{"targets": [listen]}]) + "\n", 0o644)})
    if os.geteuid() == 0:  # for the service, which gets its password from systemd
        owner = config.parent.stat()
        for path in [config] if config.parent == SERVICE_CONFIGS else files:
            os.chown(path, owner.st_uid, owner.st_gid)
    yield "Config", str(config)
    if login.password:
        yield "Password", str(password_file)
    kept = "{days} days or {size}".format(**settings["clips"])
    yield (
        "Clips",
        f"the video of each visit is kept, for up to {kept}. To keep none, delete `clips` from the config",
    )
    yield "Metrics", f"{listen}, as a Prometheus target in {target}"
    if config.parent == SERVICE_CONFIGS:
        yield "Check it", f"sudo edge-summarizer-admin check {quote(camera.name)}"
        yield "Start it", f"sudo systemctl enable --now {quote(f'edge-summarizer@{camera.name}')}"
    else:
        yield "Check it", f"edge-summarizer check {quote(str(config))}"
        yield "Start it", f"edge-summarizer run {quote(str(config))}"


def _without_login(camera: CameraConfig, username: str | None) -> tuple[CameraConfig, Login]:
    named = camera.model_copy(update={"username": username})
    addresses = {"url": Address.of_camera(named), "picture_url": Address.of_picture_stream(named)}
    urls = {key: _plain_url(each, key) for key, each in addresses.items() if each}
    logins = {each.login for each in addresses.values() if each and not each.is_file and each.login}
    if len(logins) > 1:
        raise ConfigError("The two streams share one login. Give it in the first URL alone")
    return camera.model_copy(update=urls), Login(*next(iter(logins), ()))


def _plain_url(address: Address, key: str) -> str:
    if not address.is_file:
        return address.url_without_login
    if not os.path.isfile(address.label):  # noqa: PTH113  (Path raises for a name that is too long)
        raise ConfigError(
            f"{key.upper()} is neither a file nor an address like rtsp://USER@192.0.2.10/stream1"
        )
    return str(Path(address.label).absolute())


def _probe_asking(
    camera: CameraConfig, login: Login, ask: Callable[[str, bool], str]
) -> tuple[Stream, StreamPair | None]:
    """A login is tried only once, since recorders lock out a host that keeps guessing."""
    if not login.username:
        with suppress(LoginRefusedError):
            return _probe(camera, login)
        login.username = ask("The camera wants a login. User name", False).strip()
        if not login.username:
            raise UserError("The camera wants a login. Put the user name in the URL, like rtsp://viewer@...")
    login.password = login.password or ask(f"Password for {login.username}", True)
    try:
        return _probe(camera, login)
    except LoginRefusedError as error:
        raise UserError(f"{str(error).partition('. Check camera.')[0]}. Nothing was written") from None


def _probe(camera: CameraConfig, login: Login) -> tuple[Stream, StreamPair | None]:
    """The password takes the way that it will take in the daemon, through a file."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(login.password or "", file=file, flush=True)
        camera = camera.model_copy(update={"username": login.username, "password_file": Path(file.name)})
        return probe_camera(camera, PROBE_SECONDS)


def _free_address(folder: Path) -> str:
    """Not in use now, and not one that another camera of the folder will take when it starts."""
    named, unnamed = set(), 0
    for path in [*folder.glob("*.yaml"), *folder.glob("*.yml")]:
        with suppress(ConfigError, ValueError, AttributeError):
            document = read_document(path)
            if listen := document.get("metrics", {}).get("listen"):
                named.add(HostPort.parse(listen).port)
            else:
                unnamed += "camera" in document
    left = (each for each in DEFAULT_ADDRESSES if HostPort.parse(each).port not in named)
    for address in islice(left, unnamed, None):
        with suppress(OSError), socket.create_server(HostPort.parse(address)):
            return address
    raise UserError(f"No port is free from {DEFAULT_ADDRESSES[0]} to {DEFAULT_ADDRESSES[-1]}")


def _write_new(files: dict[Path, tuple[str, int]]) -> None:
    written = []
    try:
        for path, (text, mode) in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with os.fdopen(
                os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w", encoding="utf-8"
            ) as file:
                written.append(path)
                path.chmod(mode)
                file.write(text)
    except OSError as error:
        for each in written:
            each.unlink()
        raise UserError(f"Cannot write {path}: {error.strerror}. Nothing was written") from None

"""`demo`: a minute of the real daemon, on the drawn yard or on the user's own video."""

import os
import re
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import click
import numpy as np
from PIL import Image
from tqdm import tqdm

from edge_summarizer.apps.demo_processes import Installation
from edge_summarizer.config.schema import Backbone, CameraConfig, ModelConfig
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Header, caption
from edge_summarizer.models.loading import load_models
from edge_summarizer.review.sheet import write_contact_sheet
from edge_summarizer.store.index import read_index
from edge_summarizer.store.store import picture_path
from edge_summarizer.tools.scene import Scene, scripts, write_video
from edge_summarizer.video.address import Address
from edge_summarizer.video.source import VideoSource

SCENE_SIZE = (1280, 720)
SCENE_FPS = 10
POLL_SECONDS = 0.5
FIRST_PICTURE_SECONDS = 120
DRAIN_SECONDS = 2  # for the samples that are still queued when a file ends
DELIVERY_SECONDS = 20
PREVIEW_SIZE = (72, 40)  # in half characters


def run_demo(source: str | None, out: Path, seconds: int, backbone: Backbone) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    url = None if source is None else _checked_source(source)
    default = ModelConfig().backbone
    click.echo(f"This demo uses {_title(backbone)}; the daemon's default is {_title(default)}.")
    load_models(ModelConfig(backbone=backbone))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-summarizer-demo-")))
        scene = None
        if url is None:
            script = scripts.demo_minute()
            scene = Scene(replace(script, seconds=min(seconds, script.seconds)))
            url = str(_draw(scene, scratch / "yard.mp4"))
        config = {
            "camera": {"name": "demo", "url": url},
            "model": {"backbone": backbone},
            "finetune": {"enabled": False},
            "state_dir": str(scratch / "state"),
        }
        terminal = Terminal(_new_run_folder(out), scene)
        installation = Installation(stack, config, terminal.folder)
        click.echo(f"Watching for up to {seconds} s. Ctrl-C ends the demo early.")
        with suppress(KeyboardInterrupt):
            _watch(installation, terminal, seconds, is_file="://" not in url)
        _collect_the_rest(installation, terminal, scratch / "state")
    terminal.conclude()


def _title(backbone: Backbone) -> str:
    return backbone.replace("resnet", "ResNet-")


def _checked_source(source: str) -> str:
    """Fails now on what the daemon would retry for ever."""
    if "://" not in source:
        if not os.path.exists(source):  # noqa: PTH110  (Path.exists raises for a name that is too long)
            # A URL that lacks its scheme may still hold a password.
            shown = "That" if re.search(r"[@=:]", source) else repr(source)
            raise UserError(f"{shown} is neither a file that exists nor an rtsp:// address")
        source = str(Path(source).absolute())
    camera = CameraConfig(url=source)
    address = Address.of_camera(camera)
    with VideoSource(address, camera) as video:
        if next(video.samples(), None) is None:
            raise UserError(f"{address.label} gave no picture. Try it in a video player")
    return camera.url


def _draw(scene: Scene, path: Path) -> Path:
    frames = round(scene.script.seconds * SCENE_FPS)
    with tqdm(desc="Drawing the yard", total=frames, unit="frame", leave=False, disable=None) as bar:
        return write_video(scene, path, *SCENE_SIZE, SCENE_FPS, on_frame=bar.update)


def _new_run_folder(out: Path) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    folders = (out / f"run-{number}" for number in count(1))
    while True:
        with suppress(FileExistsError):
            (folder := next(folders)).mkdir(0o750)
            return folder


def _watch(installation: Installation, terminal: "Terminal", seconds: int, is_file: bool) -> None:
    give_up = time.monotonic() + FIRST_PICTURE_SECONDS
    while not installation.metrics().get("frames_sampled_total"):
        if time.monotonic() > give_up:
            raise UserError("The daemon got no picture from the camera; see above")
        time.sleep(POLL_SECONDS)
    end = time.monotonic() + seconds
    while True:
        if header := installation.receive(POLL_SECONDS):
            terminal.show(header)
        metrics = installation.metrics()
        if is_file and metrics.get("camera_up") == 0:
            end = min(end, time.monotonic() + DRAIN_SECONDS)
        # Only a running daemon can resend what a subscriber that was slow to start has missed.
        is_delivered = len(terminal.shown) >= metrics.get("keyframes_total", 0)
        if time.monotonic() > end + (0 if is_delivered else DELIVERY_SECONDS):
            return


def _collect_the_rest(installation: Installation, terminal: "Terminal", state_dir: Path) -> None:
    installation.stop_daemon()
    if not (state_dir / "pictures").exists():
        return
    with read_index(state_dir) as index:
        (published,) = index.execute("SELECT count(*) FROM keyframes").fetchone()
    while len(terminal.shown) < published and (header := installation.receive(DRAIN_SECONDS)):
        terminal.show(header)


class Terminal:
    """What the user sees. With a scene, keyframes are also matched against its script."""

    def __init__(self, folder: Path, scene: Scene | None) -> None:
        self.folder = folder
        self.shown: list[Header] = []
        self._scene = scene

    def show(self, header: Header) -> None:
        self.shown.append(header)
        path = self.folder / picture_path(header)
        if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
            click.echo("\n" + preview(path))
        events = self._scene.events_at(header.media_time) if self._scene else []
        subjects = f" (drawn: {', '.join(event.visit.kind for event in events)})" if events else ""
        click.echo(
            f"Keyframe {header.sequence} at {header.media_time:.1f} s: {caption(header)}{subjects}, "
            f"score {header.score:.2f}, {path}"
        )

    def conclude(self) -> None:
        if self._scene and self.shown:
            times = [header.media_time for header in self.shown]
            caught = sum(any(e.start <= at <= e.end for at in times) for e in self._scene.events)
            click.echo(
                f"The keyframes show {caught} of the {len(self._scene.events)} subjects in the script."
            )
        if sheet := write_contact_sheet(self.folder):
            click.echo(f"Contact sheet: {sheet}\nIn a browser:  edge-summarizer view {self.folder}")
        else:
            click.echo("No keyframe had arrived yet.")


def preview(path: Path) -> str:
    """A picture as coloured text, two pixels to a character."""
    with Image.open(path) as image:
        image.thumbnail(PREVIEW_SIZE)
        rows = np.asarray(image.convert("RGB")).tolist()
    return "\n".join(
        "".join(
            click.style("\N{UPPER HALF BLOCK}", fg=tuple(upper), bg=tuple(lower))
            for upper, lower in zip(upper_row, lower_row, strict=True)
        )
        for upper_row, lower_row in zip(rows[::2], rows[1::2], strict=False)
    )

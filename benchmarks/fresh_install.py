"""Installs the wheel outside the checkout, and has it turn a camera into keyframes at an office.

Each PYTHON is a version such as 3.11, or `newest`: the newest on conda-forge for which every library has a
wheel. The camera's side is installed with no pins. The office has the documented small install, and runs
`subscribe`, `digest` and `view`. Needs micromamba and mediamtx on PATH, and 6 GB of disk for each PYTHON.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import av
import click
import yaml
from PIL import Image

from deploy.pip_install import CHECKOUT, copy_source
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit, write_video
from tests.support.browser import viewing
from tests.support.daemons import fetch
from tests.support.keyframes import free_endpoint, wait_for
from tests.support.rtsp import MediaMtx, Publisher, free_port

# Every library has a wheel for this one, so a failure here is no reason to try an older Python.
NEWEST_KNOWN_MINOR = 14
OFFICE_LIMIT_MB = 250
# Nothing may come from the checkout, and a host's own pip constraints would pin what is meant to be free.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
    "PIP_CONSTRAINT": os.devnull,
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_QUIET": "2",
}

Interval = tuple[float, float]


def run(*command: object, cwd: Path | None = None) -> str:
    words = list(map(str, command))
    return subprocess.run(
        words, env=ENVIRONMENT, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@contextmanager
def running(*command: object, cwd: Path, output: Path = Path(os.devnull)) -> Iterator[subprocess.Popen]:
    with output.open("w") as file:
        process = subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, cwd=cwd, stdout=file)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise click.ClickException(complaint)


def megabytes(folder: Path) -> int:
    return round(int(run("du", "--summarize", "--block-size=1", folder).split()[0]) / 1e6)


def build_wheel(work: Path) -> Path:
    copy_source("gpu", work / "source")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", work, work / "source")
    return next(work.glob("*.whl"))


def create(prefix: Path, python: str) -> int:
    """Makes an environment from a conda-forge spec, and returns its Python's minor version."""
    run(
        "micromamba",
        "create",
        "--quiet",
        "--yes",
        "--prefix",
        prefix,
        "--channel",
        "conda-forge",
        python,
        "pip",
    )
    return int(run(prefix / "bin/python", "-c", "import sys; print(sys.version_info.minor)"))


def install(prefix: Path, wheel: Path) -> None:
    pip = [prefix / "bin/python", "-m", "pip"]
    run(*pip, "uninstall", "--yes", "edge-summarizer")  # a kept one has the same version number
    run(*pip, "install", "--no-compile", "--only-binary=:all:", wheel)
    run(*pip, "check")


def install_camera(prefix: Path, python: str, wheel: Path) -> None:
    if prefix.exists():
        return install(prefix, wheel)
    minor = create(prefix, "python" if python == "newest" else f"python={python}")
    while python == "newest" and minor > NEWEST_KNOWN_MINOR:
        try:
            return install(prefix, wheel)
        except subprocess.CalledProcessError:
            click.echo(f"Our libraries do not install on Python 3.{minor} yet")
            shutil.rmtree(prefix)
            minor = create(prefix, f"python=3.{minor - 1}")
    install(prefix, wheel)


def describe(prefix: Path) -> str:
    frozen = run(prefix / "bin/python", "-m", "pip", "freeze")
    libraries = re.findall(r"(?m)^(?:av|numpy|onnxruntime|torch)\b.*", frozen)
    return ", ".join([run(prefix / "bin/python", "--version").strip(), *libraries])


def install_office(office: Path, python: Path) -> None:
    run(python, "-m", "venv", office)
    run(office / "bin/python", CHECKOUT / "deploy/pip_install.py", "office")
    run(office / "bin/python", "-m", "pip", "check")


def weigh(office: Path) -> None:
    size = megabytes(office)
    click.echo(f"The office install takes {size} MB, after use")
    require(size <= OFFICE_LIMIT_MB, f"That is more than the {OFFICE_LIMIT_MB} MB that the manual promises")


def run_tests(prefix: Path, work: Path) -> None:
    """Those that meet a library's changes first, on a copy that cannot import the checkout's package."""
    shutil.copytree(CHECKOUT / "tests", work / "tests")
    shutil.copy(CHECKOUT / "pyproject.toml", work)
    python = prefix / "bin/python"
    run(python, "-m", "pip", "install", "--no-compile", "hypothesis", "psutil", "pytest", "pytest-xdist")
    chosen = ["tests/video", "tests/models/test_cuda_libraries.py"]
    command = [python, "-m", "pytest", "--quiet", "--no-skips", *chosen]
    require(subprocess.run(command, env=ENVIRONMENT, cwd=work).returncode == 0, "Tests failed")


def footage(scene: Path | None, work: Path) -> tuple[Path, list[Interval]]:
    if scene:
        events = json.loads((scene / "events.json").read_text())["events"]
        return next(scene.glob("video.*")), [(event["start"], event["end"]) for event in events]
    drawn = Scene(Script(20, [ScriptedVisit("car", 10, seconds=4)]))
    video = write_video(drawn, work / "yard.mp4", i_frame_seconds=0.5)
    return video, [(event.start, event.end) for event in drawn.events]


def watch(camera: Path, office: Path, video: Path, backbone: str, work: Path) -> list[tuple[float, str]]:
    """Plays the video once. Returns each received keyframe's place in it, in seconds, and its reason."""
    endpoint, listen, printed = free_endpoint(), f"127.0.0.1:{free_port()}", work / "printed.jsonl"
    with av.open(str(video)) as container:
        seconds = container.duration / av.time_base
    with MediaMtx(work) as server:
        config = {
            "camera": {"url": server.url()},
            "model": {"backbone": backbone, "cache_dir": "models"},
            "publish": {"endpoint": endpoint},
            "metrics": {"listen": listen},
            "state_dir": "state",
        }
        (work / "gate.yaml").write_text(yaml.safe_dump(config))
        run(camera, "prepare", "gate.yaml", cwd=work)
        with (
            running(office, "subscribe", endpoint, "--out", "received", "--json", cwd=work, output=printed),
            running(camera, "run", "gate.yaml", cwd=work) as daemon,
        ):
            wait_for(lambda: daemon.poll() is not None or fetch(listen, "/readyz")[0] == 200, 120)
            with Publisher(video, server.url(), loop=False):
                started = time.time()
                time.sleep(seconds + 1)
            time.sleep(10)  # for the last picks
            require(daemon.poll() is None, "The daemon stopped")
    headers = [json.loads(line) for line in printed.read_text().splitlines()]
    return [(datetime.fromisoformat(row["time"]).timestamp() - started, row["reason"]) for row in headers]


def review(office: Path, keyframes: int, work: Path) -> None:
    pictures = list(work.glob("received/pictures/*/*.jpg"))
    require(len(pictures) == keyframes, f"{len(pictures)} pictures were stored for {keyframes} keyframes")
    for name in ("day.jpg", "day.html"):
        run(office, "digest", "received", "--out", name, cwd=work)
    for path in [*pictures, work / "day.jpg"]:
        Image.open(path).load()
    with viewing(work / "received", program=[office], env=ENVIRONMENT) as link:
        status, page = fetch(urlsplit(link).netloc, f"/?{urlsplit(link).query}")
    require(status == 200 and re.search(r"<img[^>]+src=", page), "The review page shows no picture")


@click.command(help=__doc__)
@click.argument("pythons", metavar="PYTHON...", nargs=-1, required=True)
@click.option("--scene", type=Path, help="A folder with video.* and events.json. By default a drawn car.")
@click.option("--backbone", default="resnet18", show_default=True)
@click.option(
    "--keep", type=Path, metavar="DIR", help="Keep each environment as DIR/PYTHON, and use it again."
)
@click.option(
    "--tests", is_flag=True, help="Also run the video tests and the check of CUDA's libraries there."
)
def main(pythons: tuple[str, ...], scene: Path | None, backbone: str, keep: Path | None, tests: bool) -> None:
    for python in pythons:
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            prefix = (keep or work).absolute() / python
            install_camera(prefix, python, build_wheel(work))
            click.echo(f"{describe(prefix)}: {megabytes(prefix)} MB")
            install_office(work / "office", prefix / "bin/python")
            if tests:
                run_tests(prefix, work)
            camera, office = (home / "bin/edge-summarizer" for home in (prefix, work / "office"))
            video, events = footage(scene, work)
            keyframes = watch(camera, office, video, backbone, work)
            times = [place for place, reason in keyframes if reason == "activity"]
            caught = sum(any(start - 1 <= place <= end + 1 for place in times) for start, end in events)
            click.echo(f"{len(keyframes)} keyframes arrived, and show {caught} of {len(events)} events")
            require(2 * caught > len(events), "Too many events were missed")
            review(office, len(keyframes), work)
            weigh(work / "office")


if __name__ == "__main__":
    main()

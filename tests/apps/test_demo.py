import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from PIL import Image

from edge_summarizer.apps.demo import preview
from tests.support.daemons import COMMAND, run_command

DEMO = ["demo", "--backbone", "resnet18"]
PASSWORD = "demo-s3cret"


@pytest.fixture
def here(tmp_path, model_config):
    """Options that keep a run's files, temporary ones included, in tmp_path."""
    (tmp_path / "scratch").mkdir()
    return {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path / "scratch")}}


def test_the_drawn_yard_leaves_a_sheet_beside_an_earlier_run(tmp_path, here):
    earlier = tmp_path / "demo/run-1/contact-sheet.jpg"
    earlier.parent.mkdir(parents=True)
    earlier.write_bytes(b"earlier")
    result = run_command(*DEMO, "--seconds", 2, **here)
    assert result.returncode == 0, result.stderr
    assert "This demo uses ResNet-18" in result.stdout
    assert Image.open(tmp_path / re.search(r"Keyframe 1 .* (\S+\.jpg)", result.stdout)[1]).size == (1280, 720)
    assert Image.open(tmp_path / "demo/run-2/contact-sheet.jpg").width > 400
    assert earlier.read_bytes() == b"earlier"
    assert not list((tmp_path / "scratch").glob("edge-summarizer-*"))


def test_a_short_video_ends_the_demo_with_its_event_shown(here, passing_car):
    path, event = passing_car
    result = run_command(*DEMO, path, "--seconds", 3600, **here)
    assert result.returncode == 0, result.stderr
    times = [float(time) for time in re.findall(r"at ([\d.]+) s: vehicle", result.stdout)]
    assert any(event.visible_start <= time <= event.visible_end for time in times)


def test_ctrl_c_ends_a_camera_demo_cleanly_and_the_password_is_nowhere(tmp_path, here, serve, block_clip):
    url = serve(block_clip, logins={"viewer": PASSWORD}).url().replace("//", f"//viewer:{PASSWORD}@")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*COMMAND, *DEMO, url], process_group=0, **pipes, **here) as demo:
        try:
            output = ""
            while "Keyframe 1" not in output:
                output += demo.stdout.readline() or pytest.fail(output)
            children = psutil.Process(demo.pid).children()
            assert len(children) == 2
            assert not any(PASSWORD in f"{child.cmdline()}{child.environ()}" for child in children)
            assert not files_with_password(tmp_path)
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        output += demo.stdout.read()
    assert demo.returncode == 0, output
    assert PASSWORD not in output and "Traceback" not in output
    assert not any(child.is_running() for child in children)
    assert (tmp_path / "demo/run-1/contact-sheet.jpg").exists()
    assert not files_with_password(tmp_path)


def files_with_password(folder):
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    files = filter(Path.is_file, files)
    return [path for path in files if path.name != ".partial" and PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("absent.mp4", "'absent.mp4' is neither a file"),
        (f"viewer:{PASSWORD}@127.0.0.1/stream", "That is neither a file"),
        (__file__, "not a video"),
    ],
    ids=["missing", "no scheme", "no video"],
)
def test_a_bad_source_gives_one_line_and_leaves_nothing(tmp_path, source, cause):
    result = run_command(*DEMO, source, cwd=tmp_path)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert cause in line and PASSWORD not in line
    assert not list(tmp_path.iterdir())


def test_the_terminal_preview_puts_two_pixels_in_each_character(tmp_path):
    image = Image.new("RGB", (3, 2), (0, 0, 200))
    image.paste((200, 0, 0), (0, 0, 3, 1))
    image.save(tmp_path / "flag.png")
    assert preview(tmp_path / "flag.png") == "\x1b[38;2;200;0;0m\x1b[48;2;0;0;200m▀\x1b[0m" * 3

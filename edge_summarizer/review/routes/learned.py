"""The page that shows what `policy` says of a camera."""

import tempfile
import threading
from pathlib import Path

from flask import abort

from edge_summarizer.review.cameras import read_site
from edge_summarizer.review.commands import run_command
from edge_summarizer.review.routes.context import served_folders, show
from edge_summarizer.review.routes.links import Links
from edge_summarizer.review.routes.parameters import wanted_cameras

# It reads the whole history, and the camera needs the processor too.
_one_at_a_time = threading.Lock()


def learned() -> str:
    cameras = [each for each in wanted_cameras(read_site(served_folders())[0]) if each.is_own_folder]
    camera = cameras[0] if cameras else abort(404, "This page does not have that camera's own folder.")
    sentences, jpeg = _run_policy(camera.folder)
    values = {"camera": camera, "sentences": sentences, "jpeg": jpeg}
    return show("learned.html", links=Links(served_folders()), **values)


def _run_policy(folder: Path) -> tuple[list[str], bytes]:
    """Its sentences, and the JPEG of the usual paths."""
    with _one_at_a_time, tempfile.TemporaryDirectory() as scratch:
        output = run_command("policy", folder.absolute(), "--paths", paths := Path(scratch, "paths.jpg"))
        return [line for line in output.splitlines() if str(paths) not in line], paths.read_bytes()

"""What `policy` says of a camera, for its page."""

import tempfile
import threading
from pathlib import Path

from edge_summarizer.review.commands import run_command

# It reads the whole history, and the camera needs the processor too.
_one_at_a_time = threading.Lock()


def read_learned(folder: Path) -> tuple[list[str], bytes]:
    """Its sentences, and the JPEG of the usual paths."""
    with _one_at_a_time, tempfile.TemporaryDirectory() as scratch:
        output = run_command("policy", folder.absolute(), "--paths", paths := Path(scratch, "paths.jpg"))
        return [line for line in output.splitlines() if str(paths) not in line], paths.read_bytes()

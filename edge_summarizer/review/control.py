"""Asks a running `notify` to arm the site or to forget a visit, on a socket in its folder.

`notify` has a user of its own, so whoever runs `view` cannot write there.
"""

import socket
import sys
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from edge_summarizer.delivery.local import is_served, short_path
from edge_summarizer.messages.message import Model
from edge_summarizer.review.commands import CommandFailed, run_command

SOCKET_NAME = "socket.control"
# `forget` may wait this long for an index.
TIMEOUT_SECONDS = 600


class ArmRequest(Model):
    command: Literal["arm"] = "arm"
    mode: str
    length: str = ""

    def run(self, folder: Path) -> str:
        length = [f"--for={self.length}"] if self.length else []
        return run_command("arm", f"--state-dir={folder.absolute()}", *length, "--", self.mode)


class ForgetRequest(Model):
    command: Literal["forget"] = "forget"
    series: str
    subject: int

    def run(self, *folders: Path) -> str:
        options = f"--series={self.series}", f"--subject={self.subject}", "--yes"
        return run_command("forget", *(each.absolute() for each in folders), *options)


class ControlReply(Model):
    """What the command printed, or why it failed."""

    is_done: bool
    text: str


def ask_notify(folder: Path, request: ArmRequest | ForgetRequest) -> str:
    """Returns what the command printed. While `notify` is stopped, the command runs as our own user."""
    try:
        reply = _exchange(folder, request.to_json()) if sys.platform == "linux" else None
    except OSError as error:
        raise CommandFailed(f"Cannot ask notify in {folder}: {error.strerror or error}.") from None
    except ValidationError:
        raise CommandFailed(f"notify in {folder} stopped before it answered. Try again.") from None
    if reply is None:
        return request.run(folder)
    if not reply.is_done:
        raise CommandFailed(reply.text)
    return reply.text


def _exchange(folder: Path, request: bytes) -> ControlReply | None:
    with short_path(folder) as short, socket.socket(socket.AF_UNIX) as connection:
        if not is_served(short / SOCKET_NAME):
            return None
        connection.settimeout(TIMEOUT_SECONDS)
        connection.connect(str(short / SOCKET_NAME))
        connection.sendall(request + b"\n")
        with connection.makefile("rb") as reply:
            return ControlReply.model_validate_json(reply.read())

"""Asks the daemon or the `notify` that owns a folder to change it, on a socket there.

They have users of their own, so whoever runs `view` cannot write there.
"""

import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from edge_summarizer.delivery.local import find_sockets, is_served, short_path
from edge_summarizer.messages.message import Model
from edge_summarizer.review.commands import CommandFailed, run_command
from edge_summarizer.samples import KINDS, Verdict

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


class MarkRequest(Model):
    command: Literal["mark"] = "mark"
    series: str
    subject: int
    mark: Verdict | Literal["undo"]

    def run(self, folder: Path) -> str:
        option = f"--kind={self.mark}" if self.mark in KINDS else f"--{self.mark}"
        return run_command(
            "mark", folder.absolute(), f"--series={self.series}", f"--subject={self.subject}", option
        )


Request = ArmRequest | ForgetRequest | MarkRequest


class ControlReply(Model):
    """What the command printed, or why it failed."""

    is_done: bool
    text: str


def carry_out(request: Request, folder: Path) -> str:
    """Returns what the command printed. While nothing runs in the folder, it runs as our own user."""
    output = ask_owner(request, folder)
    return request.run(folder) if output is None else output


def ask_owner(request: Request, folder: Path) -> str | None:
    """Returns what the command printed, or None while nothing runs in the folder."""
    try:
        reply = _exchange(folder, request.to_json()) if sys.platform == "linux" else None
    except OSError as error:
        raise CommandFailed(
            f"Cannot ask the process that owns {folder}: {error.strerror or error}."
        ) from None
    except ValidationError:
        raise CommandFailed(
            f"The process that owns {folder} stopped before it answered. Try again."
        ) from None
    if reply and not reply.is_done:
        raise CommandFailed(reply.text)
    return reply.text if reply else None


def _exchange(folder: Path, request: bytes) -> ControlReply | None:
    with short_path(find_sockets(folder) or folder) as short, socket.socket(socket.AF_UNIX) as connection:
        if not is_served(short / SOCKET_NAME):
            return None
        connection.settimeout(TIMEOUT_SECONDS)
        connection.connect(str(short / SOCKET_NAME))
        # A refusal may come before the request is sent.
        with suppress(BrokenPipeError):
            connection.sendall(request + b"\n")
        with connection.makefile("rb") as reply:
            return ControlReply.model_validate_json(reply.readline())

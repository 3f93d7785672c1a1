"""A picture of now, from the daemon that owns a folder.

It has a socket of its own. The catch-up socket also answers other hosts, whose pictures the budget counts.
"""

import socket
import sys
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

from edge_summarizer.delivery.local import find_sockets, short_path
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Model

SOCKET_NAME = "socket.snapshot"
TIMEOUT_SECONDS = 20

Points = list[tuple[float, float]]


class Snapshot(Model):
    """Whoever connects gets it as one line, and then the JPEG. The areas are those that are in force."""

    version: Literal[1] = 1
    time: AwareDatetime
    width: int
    height: int
    size: int
    zones: dict[str, Points]
    lines: dict[str, Points]
    ignore: list[Points]
    hide: list[Points]


def fetch_snapshot(folder: Path) -> tuple[Snapshot, bytes]:
    try:
        place = find_sockets(folder) if sys.platform == "linux" else None
        if place is None:
            raise UserError(f"No daemon is running in {folder}. Only a camera's own folder gives a snapshot.")
        with socket.socket(socket.AF_UNIX) as connection, short_path(place) as short:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(str(short / SOCKET_NAME))
            with connection.makefile("rb") as reply:
                line, jpeg = reply.readline(), reply.read()
    except (FileNotFoundError, ConnectionRefusedError):
        raise UserError("The daemon is still starting, or is of an earlier release.") from None
    except TimeoutError:
        raise UserError(f"The daemon gave no picture within {TIMEOUT_SECONDS} s.") from None
    except OSError as error:
        raise UserError(f"Cannot ask the daemon of {folder}: {error.strerror}.") from None
    if not line:
        raise UserError("The camera is down, so there is no picture of now.")
    try:
        if (snapshot := Snapshot.model_validate_json(line)).size == len(jpeg):
            return snapshot, jpeg
    except ValueError:
        pass
    raise UserError("The daemon's answer was cut short, or is of a newer release.")

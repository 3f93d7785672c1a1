"""Runs the page's requests on the folder of a daemon or of `notify`, as that folder's owner."""

import logging
import os
import pwd
import socket
import struct
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from edge_summarizer.delivery.local import KeptListener
from edge_summarizer.review.commands import CommandFailed
from edge_summarizer.review.control import SOCKET_NAME, ControlReply, Request

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 4096
READ_TIMEOUT_SECONDS = 5
POLL_SECONDS = 0.25
_REQUEST = TypeAdapter[Request](Request)
# The process, the user and the group, as SO_PEERCRED gives them.
_CREDENTIALS = struct.Struct("iII")


@contextmanager
def serving_control(
    folder: Path, commands: Collection[str], users: Collection[str] | None, beside: str | None = None
) -> Iterator[None]:
    """Serves our own user, root and `users`. None stands for everyone in the folder's group.

    Keyframes and alerts matter more, so they go on if there can be no socket.
    """
    stop = threading.Event()

    def serve() -> None:
        while not stop.wait(POLL_SECONDS):
            listener.stay()
            while connection := listener.accept():
                with connection, suppress(OSError):
                    connection.settimeout(READ_TIMEOUT_SECONDS)
                    # Strangers are not even read from, so that they cannot keep others waiting.
                    reply = _refusal(connection, users) or _answer(connection, folder, commands)
                    connection.sendall(reply.to_json() + b"\n")

    with closing(KeptListener(folder, SOCKET_NAME, beside)) as listener:
        if not listener.stay():
            log.warning("The review page cannot ask for changes, as %s has no %s", folder, SOCKET_NAME)
        threading.Thread(target=serve, name="control", daemon=True).start()
        try:
            yield
        finally:
            stop.set()


def _refusal(connection: socket.socket, users: Collection[str] | None) -> ControlReply | None:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    uid = _CREDENTIALS.unpack(credentials)[1]
    if users is None or uid in (0, os.geteuid()) or str(uid) in users:
        return None
    name = str(uid)
    with suppress(KeyError):
        name = pwd.getpwuid(uid).pw_name
    if name in users:
        return None
    advice = "Add that user to control.users in its config, and restart the camera."
    return ControlReply(is_done=False, text=f"The user {name} may only read this camera's folder. {advice}")


def _answer(connection: socket.socket, folder: Path, commands: Collection[str]) -> ControlReply:
    try:
        with connection.makefile("rb") as reader, suppress(ValueError):
            request = _REQUEST.validate_json(reader.readline(MAX_REQUEST_BYTES))
            if request.command in commands:
                return ControlReply(is_done=True, text=request.run(folder))
    except CommandFailed as error:
        return ControlReply(is_done=False, text=str(error))
    return ControlReply(is_done=False, text=f"The process that owns {folder} does not know that request.")

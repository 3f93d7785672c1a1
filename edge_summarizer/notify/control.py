"""Runs `arm` and `forget` on the folder of `notify`, for members of that folder's group."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from edge_summarizer.delivery.local import listen_for
from edge_summarizer.review.commands import CommandFailed
from edge_summarizer.review.control import SOCKET_NAME, ArmRequest, ControlReply, ForgetRequest

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 4096
READ_TIMEOUT_SECONDS = 5
_REQUEST = TypeAdapter[ArmRequest | ForgetRequest](ArmRequest | ForgetRequest)


@contextmanager
def serving_control(folder: Path) -> Iterator[None]:
    """Alerts matter more, so `notify` runs on if it cannot have the socket."""
    try:
        listener, path = listen_for(folder, SOCKET_NAME)
    except OSError as error:
        log.warning("The review page cannot set the mode, as %s has no socket: %s", folder, error.strerror)
        listener = None
    if listener is None:
        yield
        return
    threading.Thread(target=_serve, args=(listener, folder), daemon=True).start()
    with listener:
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                path.unlink()


def _serve(listener: socket.socket, folder: Path) -> None:
    """One request at a time, until the listener is shut down."""
    with suppress(OSError):
        while True:
            with listener.accept()[0] as connection, suppress(OSError), connection.makefile("rb") as reader:
                connection.settimeout(READ_TIMEOUT_SECONDS)
                connection.sendall(_answer(reader.readline(MAX_REQUEST_BYTES), folder).to_json())


def _answer(request: bytes, folder: Path) -> ControlReply:
    try:
        return ControlReply(is_done=True, text=_REQUEST.validate_json(request).run(folder))
    except CommandFailed as error:
        return ControlReply(is_done=False, text=str(error))
    except ValidationError:
        return ControlReply(is_done=False, text="notify does not know that request.")

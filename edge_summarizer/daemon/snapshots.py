"""Gives a picture of now to whoever connects to the folder's snapshot socket. It reads nothing from them."""

import socket
import threading
from contextlib import suppress
from pathlib import Path

from edge_summarizer.config.schema import Config
from edge_summarizer.delivery.local import CATCH_UP_NAME, listen_for
from edge_summarizer.errors import UserError
from edge_summarizer.files import identity
from edge_summarizer.review.snapshot import SOCKET_NAME, TIMEOUT_SECONDS, Snapshot
from edge_summarizer.video.frame import Frame

MOST_WAITING = 4


class Snapshots:
    """Only the main thread calls it, and it never waits."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listener: socket.socket | None = None
        self._path = folder / SOCKET_NAME
        self._made: tuple[int, int] | None = None
        self._waiting: list[socket.socket] = []

    def tick(self, camera_up: bool) -> None:
        """Call it about once a second. So a flood of requests costs one JPEG a second."""
        self._stay_listening()
        with suppress(OSError):
            while self._listener and len(self._waiting) < MOST_WAITING:
                self._waiting.append(self._listener.accept()[0])
        if not camera_up:
            self._hang_up()

    def answer(self, frame: Frame, config: Config) -> None:
        """The pipeline must have had the frame, since that hides what is to be hidden."""
        if not self._waiting:
            return
        jpeg, select = frame.jpeg(config.picture), config.select
        snapshot = Snapshot(
            time=frame.captured,
            width=jpeg.width,
            height=jpeg.height,
            size=len(jpeg.data),
            zones=select.zones,
            lines=select.lines,
            ignore=select.ignore,
            hide=config.picture.hide,
        )
        reply = snapshot.to_json() + b"\n" + jpeg.data
        while self._waiting:
            threading.Thread(target=_send, args=(self._waiting.pop(), reply), daemon=True).start()

    def close(self) -> None:
        self._hang_up()
        if self._listener:
            self._listener.close()
            self._listener = None
            if identity(self._path) == self._made:
                with suppress(OSError):
                    self._path.unlink()

    def _stay_listening(self) -> None:
        """It stays beside the other sockets, which are made anew when they are deleted or can move back."""
        is_there = self._listener and identity(self._path) == self._made
        if not (is_there and identity(self._path.with_name(CATCH_UP_NAME))):
            self.close()
            with suppress(UserError, OSError):
                self._listener, self._path = listen_for(self._folder, SOCKET_NAME)
                self._listener.setblocking(False)
                self._made = identity(self._path)

    def _hang_up(self) -> None:
        while self._waiting:
            self._waiting.pop().close()


def _send(connection: socket.socket, reply: bytes) -> None:
    with connection, suppress(OSError):
        connection.settimeout(TIMEOUT_SECONDS)
        connection.sendall(reply)

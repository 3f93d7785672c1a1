"""Gives a picture of now to whoever connects to the folder's snapshot socket. It reads nothing from them."""

import socket
import threading
from contextlib import suppress
from pathlib import Path

from edge_summarizer.config.schema import Config
from edge_summarizer.delivery.local import CATCH_UP_NAME, KeptListener
from edge_summarizer.review.snapshot import SOCKET_NAME, TIMEOUT_SECONDS, Snapshot
from edge_summarizer.video.frame import Frame

MOST_WAITING = 4


class Snapshots:
    """Only the main thread calls it, and it never waits."""

    def __init__(self, folder: Path) -> None:
        self._listener = KeptListener(folder, SOCKET_NAME, beside=CATCH_UP_NAME)
        self._waiting: list[socket.socket] = []

    def tick(self, camera_up: bool) -> None:
        """Call it about once a second. So a flood of requests costs one JPEG a second."""
        self._listener.stay()
        while len(self._waiting) < MOST_WAITING and (connection := self._listener.accept()):
            self._waiting.append(connection)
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
        self._listener.close()

    def _hang_up(self) -> None:
        while self._waiting:
            self._waiting.pop().close()


def _send(connection: socket.socket, reply: bytes) -> None:
    with connection, suppress(OSError):
        connection.settimeout(TIMEOUT_SECONDS)
        connection.sendall(reply)

"""What the readers of both streams share."""

import threading
from abc import ABC, abstractmethod


class ReadingThread(ABC):
    """Runs `_read` until it is stopped, and keeps what made it crash for the main loop."""

    def __init__(self, name: str) -> None:
        self.crash: Exception | None = None
        self._stopping = threading.Event()
        # A daemon thread, since a read that is waiting on the network cannot be interrupted.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(0.3)

    def _run(self) -> None:
        try:
            self._read()
        except Exception as error:
            self.crash = error

    @abstractmethod
    def _read(self) -> None: ...

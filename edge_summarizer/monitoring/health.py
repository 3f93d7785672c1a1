"""Whether the daemon itself is working, whatever the camera does. It answers systemd and /healthz alike."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from edge_summarizer.errors import UserError

log = logging.getLogger(__name__)

HUNG_AFTER_SECONDS = 30.0
# This is enough to download the weights over a slow link.
LONGEST_START_SECONDS = 4 * 3600


def sd_notify(message: str) -> None:
    """The sd_notify protocol. Outside systemd it does nothing."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    # A lost message is no reason to stop watching: the next one follows in a second.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
        manager.sendto(message.encode(), socket.MSG_DONTWAIT, address)


class Health:
    """The main loop's heartbeat, whether every thread lives, and whether the start is over."""

    def __init__(self) -> None:
        self.is_ready = False
        self.fault: str | None = None
        """Says what the daemon has to do without, such as its model server. A restart would not mend it."""
        self._dead_thread: str | None = None
        self._beat_at = time.monotonic()

    @property
    def is_alive(self) -> bool:
        return not self._dead_thread and time.monotonic() - self._beat_at < HUNG_AFTER_SECONDS

    @contextmanager
    def watching_threads(self) -> Iterator[None]:
        """Notices any thread of the process that dies of an exception, a library's too."""

        def note_death(death: threading.ExceptHookArgs) -> None:
            self._dead_thread = death.thread.name if death.thread else "unnamed"
            log.error("The %s thread died", self._dead_thread, exc_info=death.exc_value)

        before, threading.excepthook = threading.excepthook, note_death
        try:
            yield
        finally:
            threading.excepthook = before

    def beat(self, status: str) -> None:
        """Raises once a thread has died, so that the daemon ends and is started again."""
        if self._dead_thread:
            raise UserError(f"The {self._dead_thread} thread died; see above. Start the daemon again")
        self._beat_at = time.monotonic()
        sd_notify(f"WATCHDOG=1\nSTATUS={status}")

    @contextmanager
    def starting(self, every_second: Callable[[], object]) -> Iterator[None]:
        """Keeps systemd and the probe patient for as long as the block takes, and then reports ready."""
        done = threading.Event()

        def ask_for_time() -> None:
            for _ in range(LONGEST_START_SECONDS):
                if done.wait(1):
                    return
                self._beat_at = time.monotonic()
                sd_notify("EXTEND_TIMEOUT_USEC=60000000\nSTATUS=Preparing the model")
                every_second()

        thread = threading.Thread(target=ask_for_time, name="starting", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        self.is_ready = True
        sd_notify("READY=1")

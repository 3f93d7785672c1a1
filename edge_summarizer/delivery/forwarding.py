"""Sends a daemon requests that are no part of a link's own catch-up: an office's, or for an early picture."""

import time
from collections.abc import Callable

TIMEOUT_SECONDS = 30.0
MAX_WAITING = 64

OnReply = Callable[[list[bytes]], object]


class Forwarder:
    """One at a time, since the daemon queues only two replies for a peer. Some may get no answer."""

    def __init__(self) -> None:
        self.number = 0
        """Counts the requests, so that a late reply is not taken for that of the latest."""
        self._waiting: dict[str, tuple[bytes, OnReply]] = {}
        self._due_seconds = 0.0
        self._on_reply: OnReply | None = None

    @property
    def is_due(self) -> bool:
        return bool(self._waiting) and time.monotonic() >= self._due_seconds

    def ask(self, asker: str, request: bytes, on_reply: OnReply) -> None:
        """It takes the place of any that the same asker has waiting."""
        self._waiting[asker] = (request, on_reply)
        if len(self._waiting) > MAX_WAITING:
            del self._waiting[next(iter(self._waiting))]

    def next_request(self) -> bytes:
        """For the link to send, when one `is_due`."""
        request, self._on_reply = self._waiting.pop(next(iter(self._waiting)))
        self.number, self._due_seconds = self.number + 1, time.monotonic() + TIMEOUT_SECONDS
        return request

    def on_reply(self, frames: list[bytes]) -> None:
        on_reply, self._on_reply, self._due_seconds = self._on_reply, None, 0.0
        if on_reply:
            on_reply(frames)

    def start_over(self) -> None:
        """The connection was lost, and any reply with it."""
        self._due_seconds = 0.0

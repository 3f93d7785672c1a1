"""Puts other subscribers' catch-up requests to a daemon, on a link's own socket."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import zmq

TIMEOUT_S = 30.0
MAX_WAITING = 16

OnReply = Callable[[list[bytes]], object]


class Forwarder:
    """One at a time, since the daemon queues only two replies for a peer. Some may get no answer."""

    def __init__(self) -> None:
        self._waiting: dict[str, tuple[bytes, OnReply]] = {}
        self._tag, self._due_s = b"", 0.0
        self._on_reply: OnReply | None = None

    def ask(self, asker: str, request: bytes, on_reply: OnReply) -> None:
        """It takes the place of any that the same asker has waiting."""
        self._waiting[asker] = (request, on_reply)
        if len(self._waiting) > MAX_WAITING:
            del self._waiting[next(iter(self._waiting))]

    def send(self, catch_up: zmq.Socket[bytes]) -> None:
        if self._waiting and time.monotonic() >= self._due_s:
            asker, (request, on_reply) = next(iter(self._waiting.items()))
            tag = secrets.token_bytes(8)
            with suppress(zmq.Again):
                catch_up.send_multipart([tag, b"", request], zmq.NOBLOCK)
                del self._waiting[asker]
                self._tag, self._on_reply, self._due_s = tag, on_reply, time.monotonic() + TIMEOUT_S

    def takes(self, frames: list[bytes]) -> bool:
        """Whether this reply is to a forwarded request. Such a reply begins with the request's tag."""
        if frames[0] == self._tag and self._on_reply:
            on_reply, self._on_reply, self._due_s = self._on_reply, None, 0.0
            on_reply(frames[2:])
        return len(frames) > 2 and frames[0] != b""

    def start_over(self) -> None:
        """The connection was lost, and any reply with it."""
        self._due_s = 0.0

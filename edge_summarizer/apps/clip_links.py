"""The two ways in which `clip` reaches a camera: its ZeroMQ socket, and an MQTT broker."""

import secrets
import time
from collections.abc import Callable
from typing import Protocol
from urllib.parse import unquote

import zmq

from edge_summarizer.clips.serving import PIECE_BYTES
from edge_summarizer.delivery.broker import Broker, Connection, Received
from edge_summarizer.delivery.follower import Follower
from edge_summarizer.delivery.keys import KeyPair
from edge_summarizer.delivery.link import Link, Source
from edge_summarizer.errors import UserError
from edge_summarizer.messages.topics import ROOT, Pieces, topic_of

POLL_MS = 250
# A broker sends what it has retained at once, and does not say when that is all.
RETAINED_WITHIN_SECONDS = 1.0


class ClipLink(Protocol):
    name: str

    def ask(self, request: bytes) -> None:
        """It takes the place of any earlier request. Either may get no answer."""

    def replies(self) -> list[list[bytes]]:
        """The frames of each reply that comes within a moment."""

    def close(self) -> None: ...


class _NoFollower(Follower):
    def request(self) -> None:
        """It fetches no keyframes."""


class SocketClipLink:
    def __init__(self, source: Source, keys: KeyPair | None) -> None:
        self._context = zmq.Context()
        self._replies: list[list[bytes]] = []
        try:
            self._link = Link(self._context, source, keys, _NoFollower({}, None))
        except BaseException:
            self._context.destroy(linger=0)
            raise
        self.name = self._link.name

    def ask(self, request: bytes) -> None:
        self._link.forwarder.start_over()
        self._link.forwarder.ask("clip", request, self._replies.append)
        self._link.work()

    def replies(self) -> list[list[bytes]]:
        if not self._replies:
            _wait(self._link.register)
            self._link.work()
        found, self._replies[:] = self._replies.copy(), []
        return found

    def close(self) -> None:
        self._link.close()
        self._context.destroy(linger=0)


class BrokerClipLink:
    """The site's `notify` passes requests on to the camera, as it does a subscriber's."""

    def __init__(self, broker: Broker, camera: str | None) -> None:
        self.name, self._camera = f"{broker.label}/{broker.site}".rstrip("/"), camera
        self._office, self._pieces = secrets.token_hex(4), Pieces()
        self._cameras: set[tuple[str, str]] = set()
        self._heard_at = 0.0
        self._request: bytes | None = None
        site = topic_of(broker.site) if broker.site else f"{ROOT}/+"
        self._connection = Connection(broker, [f"{site}/+/available", f"{site}/+/reply/{self._office}/#"])

    def ask(self, request: bytes) -> None:
        self._request = request
        self._send()

    def replies(self) -> list[list[bytes]]:
        _wait(self._connection.register)
        found = []
        for message in (each for each in self._connection.events() if isinstance(each, Received)):
            match list(map(unquote, message.topic.split("/")[1:])):
                case [site, name, "available"] if message.payload and (site, name) not in self._cameras:
                    self._cameras.add((site, name))
                    self._heard_at = time.monotonic()
                case [_, _, "reply", _]:
                    found.append(message.payload)
                case [_, _, "reply", _, checksum]:
                    found.append(self._pieces.add(checksum, message.payload, 2 * PIECE_BYTES) or b"")
        self._send()
        return [payload.split(b"\n", 1) for payload in found if payload]

    def close(self) -> None:
        self._connection.close()

    def _send(self) -> None:
        if (
            not (self._request and self._cameras)
            or time.monotonic() - self._heard_at < RETAINED_WITHIN_SECONDS
        ):
            return
        chosen = [pair for pair in self._cameras if self._camera in (None, pair[1])]
        if len(chosen) != 1:
            names = ", ".join(f"{name!r} at {site!r}" for site, name in sorted(self._cameras))
            raise UserError(f"Choose one camera with --camera and mqtt://HOST/SITE. {self.name} has: {names}")
        self._connection.publish(topic_of(*chosen[0], "request", self._office), self._request)
        self._request = None


def _wait(register: Callable[[zmq.Poller], None]) -> None:
    register(poller := zmq.Poller())
    poller.poll(POLL_MS)

"""A subscriber's two sockets to one daemon, and the timers that keep them alive."""

import logging
import os
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import zmq
from zmq.utils.monitor import recv_monitor_message

from edge_summarizer.addresses import Endpoint
from edge_summarizer.delivery import listeners
from edge_summarizer.delivery.follower import Follower, Update
from edge_summarizer.delivery.forwarding import Forwarder
from edge_summarizer.delivery.keys import KeyPair, parse_key
from edge_summarizer.delivery.local import CATCH_UP_NAME, LIVE_NAME, find_sockets, short_path
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.files import identity
from edge_summarizer.messages.message import Header, Keyframe, Status, SubjectMessage
from edge_summarizer.messages.protocol import MAX_PICTURE_BYTES, ProvenRequest, Reply, Request

log = logging.getLogger(__name__)

# Silence for this long makes us connect again. The wait doubles while a slow link may still be delivering.
TIMEOUT_SECONDS = 15.0
MAX_TIMEOUT_SECONDS = 480.0
RETRY_SECONDS = 2.0
LOOK_EVERY_SECONDS = 0.25
HANDSHAKE_FAILED = (
    zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


@dataclass(frozen=True)
class Source:
    """One daemon, by its state folder or its endpoint.

    For an endpoint, `catch_up` defaults to the next port, and `server_key` is its public key if it has one.
    """

    endpoint: str | Path
    catch_up: str | None = None
    server_key: str | None = None

    @property
    def folder(self) -> Path | None:
        """The state folder, if it names one. One that is still to be made needs a slash in its path."""
        text = os.path.expanduser(self.endpoint)  # noqa: PTH111  (Path raises)
        is_path = isinstance(self.endpoint, Path) or ("/" in text and ":" not in text.partition("/")[0])
        return Path(text).absolute() if is_path or os.path.isdir(text) else None  # noqa: PTH112  (likewise)


class Link:
    """The connection to one daemon. It passes what arrives to a `Follower`, and asks what that wants."""

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        source: Source,
        keys: KeyPair | None,
        follower: Follower,
    ) -> None:
        self._context, self._keys, self._follower = context, keys, follower
        self._folder = source.folder
        self._endpoints = [] if self._folder else _endpoints_of(source)
        self.name = str(self._folder or self._endpoints[0].address)
        self._server_key = None
        if self._endpoints and (keys or source.server_key):
            if not (keys and source.server_key):
                raise UserError(
                    "An encrypted link needs both your secret key file and the camera's public key."
                )
            self._server_key = parse_key(source.server_key, "The server key")
        self._timeout_seconds = TIMEOUT_SECONDS
        self._problems: set[str] = set()
        self._short_paths = ExitStack()
        self.forwarder = Forwarder()
        if self._folder:
            _check_folder(self._folder)
        self._open()

    def register(self, poller: zmq.Poller) -> None:
        poller.register(self._live, zmq.POLLIN)
        poller.register(self._monitor, zmq.POLLIN)
        has_request = self._next_request() or self.forwarder.is_due
        poller.register(self._catch_up, zmq.POLLIN | (zmq.POLLOUT if has_request else 0))

    def work(self) -> list[Update]:
        """Handles what has arrived, and never blocks. Reads little, so one camera cannot starve another."""
        while self._monitor.poll(0):
            self._on_event(recv_monitor_message(self._monitor)["event"])
        updates: list[Update] = []
        if self._live.poll(0):
            updates += self._on_live(self._live.recv_multipart())
        if self._catch_up.poll(0):
            # A forwarded request has its number in front, and so has its reply.
            match self._catch_up.recv_multipart():
                case [number, b"", *frames] if number:
                    if number == b"%d" % self.forwarder.number:
                        self.forwarder.on_reply(frames)
                case frames:
                    updates += self._on_reply(frames)
        self._ask()
        if self.forwarder.is_due and self._catch_up.poll(0, zmq.POLLOUT):
            request = self.forwarder.next_request()
            with suppress(zmq.Again):
                self._catch_up.send_multipart([b"%d" % self.forwarder.number, b"", request], zmq.NOBLOCK)
        self._look_in_folder()
        return updates

    def close(self) -> None:
        self._catch_up.disable_monitor()
        for each in (self._monitor, self._catch_up, self._live):
            each.close(linger=0)
        self._short_paths.close()

    def _open(self) -> None:
        self._live, self._catch_up = self._socket(zmq.SUB), self._socket(zmq.DEALER)
        self._live.subscribe(b"")
        # Requests are not queued for a connection that does not exist.
        self._catch_up.immediate = 1
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | HANDSHAKE_FAILED
        # The default address is made from a descriptor, which the next socket may get before it is free.
        address = f"inproc://monitor-{id(self)}-{time.monotonic_ns()}"
        self._monitor = self._catch_up.get_monitor_socket(events, address)
        for each, endpoint in zip((self._live, self._catch_up), self._endpoints, strict=False):
            each.ipv6 = endpoint.is_ipv6
            try:
                each.connect(endpoint.address)
            except zmq.ZMQError:
                raise UserError(f"Cannot connect to {endpoint.address}. Name the camera's host.") from None
        self._asked: Request | None = None
        self._is_connected = False
        self._waiting_since_seconds = self._retry_seconds = self._look_seconds = time.monotonic()
        self._follower.start_over()
        self._place: tuple[int, int] | None = None
        self._look_in_folder()

    def _look_in_folder(self) -> None:
        """Connects once the daemon listens, and again if its folder was replaced."""
        if not self._folder or self._is_connected or time.monotonic() < self._look_seconds:
            return
        self._look_seconds = time.monotonic() + LOOK_EVERY_SECONDS
        with suppress(OSError):
            place = find_sockets(self._folder)
            if place and not self._place:
                short = self._short_paths.enter_context(short_path(place))
                self._place = identity(short)
                self._live.connect(f"ipc://{short / LIVE_NAME}")
                self._catch_up.connect(f"ipc://{short / CATCH_UP_NAME}")
            elif place and identity(place) != self._place:
                self.close()
                self._open()

    def _socket(self, kind: int) -> zmq.Socket[bytes]:
        client = self._context.socket(kind)
        client.rcvhwm = 4
        client.maxmsgsize = MAX_PICTURE_BYTES
        client.reconnect_ivl_max = 2000
        client.tcp_keepalive = 1
        client.tcp_keepalive_idle = listeners.KEEPALIVE_IDLE_SECONDS
        client.tcp_keepalive_intvl = listeners.KEEPALIVE_INTERVAL_SECONDS
        client.tcp_keepalive_cnt = listeners.KEEPALIVE_COUNT
        client.tcp_maxrt = listeners.UNACKNOWLEDGED_MS
        if self._keys and self._server_key:
            client.curve_publickey, client.curve_secretkey = self._keys.public, self._keys.secret
            client.curve_serverkey = self._server_key
        return client

    def _next_request(self) -> ProvenRequest | None:
        return None if self._asked or time.monotonic() < self._retry_seconds else self._follower.request()

    def _ask(self) -> None:
        if (request := self._next_request()) and self._catch_up.poll(0, zmq.POLLOUT):
            try:
                self._catch_up.send_multipart([b"", request.to_json()], zmq.NOBLOCK)
            except zmq.Again:
                return
            self._asked, self._waiting_since_seconds = request.plain(), time.monotonic()
        elif time.monotonic() - self._waiting_since_seconds > self._timeout_seconds:
            also = "this its state folder" if self._folder else f"{self._endpoints[1].address} reachable too"
            self._warn_once(f"no answer. Is the daemon running, and {also}?")
            if self._is_connected:
                self._timeout_seconds = min(2 * self._timeout_seconds, MAX_TIMEOUT_SECONDS)
            self.close()
            self._open()

    def _on_event(self, event: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._is_connected = True
            self.forwarder.start_over()
        elif event == zmq.EVENT_DISCONNECTED:
            self._is_connected, self._asked = False, None
            self._follower.start_over()
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self._warn_once("our key was refused. Add its public key to the camera's publish.allowed_keys.")
        else:
            self._warn_once("the handshake failed. If the camera has a key, check --key and --server-key.")

    def _on_live(self, frames: list[bytes]) -> list[Update]:
        if self._follower.request() is None:
            self._waiting_since_seconds = time.monotonic()
        try:
            match frames:
                case [topic, header, jpeg] if topic.startswith(b"keyframe/"):
                    return self._follower.on_keyframe(_parse_keyframe(header, jpeg))
                case [topic, status] if topic.startswith(b"status/"):
                    return self._follower.on_status(Status.model_validate_json(status))
                case [topic, subject] if topic.startswith(b"subject/"):
                    return self._follower.on_subject(SubjectMessage.model_validate_json(subject))
                case [topic, header] if topic.startswith(b"withheld/"):
                    return [Header.model_validate_json(header)]
        except ValueError:
            self._warn_once("ignored a message that is not valid. Is the daemon of a newer release?")
        return []

    def _on_reply(self, frames: list[bytes]) -> list[Update]:
        try:
            reply, keyframe = _parse_reply(frames)
        except ValueError:
            self._warn_once(f"catch-up failed: {frames[-1][:100]!r}")
            self._asked, self._retry_seconds = None, time.monotonic() + RETRY_SECONDS
            return []
        if reply.request == self._asked:
            now_seconds = time.monotonic()
            if keyframe:
                self._timeout_seconds = min(
                    max(TIMEOUT_SECONDS, 4 * (now_seconds - self._waiting_since_seconds)), MAX_TIMEOUT_SECONDS
                )
            self._asked, self._waiting_since_seconds = None, now_seconds
        if self._problems and reply.request.series:
            log.info("%s: connected to %r.", self.name, reply.status.camera)
            self._problems.clear()
        return self._follower.on_reply(reply, keyframe)

    def _warn_once(self, problem: str) -> None:
        """Once, until the link works again."""
        kind = problem.partition(":")[0]
        if kind not in self._problems:
            self._problems.add(kind)
            log.warning("%s: %s", self.name, problem)


def _endpoints_of(source: Source) -> list[Endpoint]:
    try:
        live = Endpoint.parse(str(source.endpoint))
    except ConfigError as error:
        raise ConfigError(f"{error} Nor is it a camera's state folder.") from None
    return [live, Endpoint.parse(source.catch_up) if source.catch_up else live.next()]


def _check_folder(folder: Path) -> None:
    if not hasattr(os, "O_PATH"):
        raise UserError(f"{folder} can only be followed on its camera's own host. Name a tcp:// endpoint.")
    try:
        if not find_sockets(folder):
            log.info("Waiting for a daemon to run on %s.", folder)
    except PermissionError:
        raise UserError(f"Cannot use {folder}: permission denied. Join the group that owns it.") from None
    except OSError as error:
        raise UserError(f"Cannot use {folder}: {error.strerror}. Name a camera's state folder.") from None


def _parse_keyframe(header: bytes, jpeg: bytes) -> Keyframe:
    keyframe = Keyframe(Header.model_validate_json(header), jpeg)
    if not keyframe.header.sequence:
        raise ValueError("the keyframe has no number")
    return keyframe


def _parse_reply(frames: list[bytes]) -> tuple[Reply, Keyframe | None]:
    match frames:
        case [b"", reply]:
            return Reply.model_validate_json(reply), None
        case [b"", reply, header, jpeg]:
            return Reply.model_validate_json(reply), _parse_keyframe(header, jpeg)
    raise ValueError("wrong number of frames")

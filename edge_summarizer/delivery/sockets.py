"""The daemon's two sockets: who may connect, and how much memory a peer can tie up."""

import logging
import mmap
import os
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from edge_summarizer.addresses import Endpoint, HostPort
from edge_summarizer.config.schema import PublishConfig
from edge_summarizer.delivery.keys import KeyPair, parse_key, show_key
from edge_summarizer.delivery.local import CATCH_UP_NAME, LIVE_NAME, is_served, listen_for, spare_folder
from edge_summarizer.delivery.relay import Relay
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.files import identity
from edge_summarizer.messages.protocol import MAX_REQUEST_SIZE

log = logging.getLogger(__name__)

Payload = bytes | mmap.mmap

# ZeroMQ limits a peer's queue in messages, not bytes. So a large picture is queued as a mapping of its
# file, which takes no memory while it waits, and small ones add up to 12 MB at most.
LIVE_QUEUE = 24
CATCH_UP_QUEUE = 2
LARGE_PICTURE_SIZE = 500_000
LINGER_MS = 200
ZAP_DOMAIN = "edge-summarizer"
# They notice a dead link within two minutes. ZeroMQ's own heartbeats would also cut a slow one.
KEEPALIVE_IDLE_S, KEEPALIVE_INTERVAL_S, KEEPALIVE_COUNT = 60, 15, 4
UNACKNOWLEDGED_MS = 120_000


def picture_payload(path: Path) -> Payload:
    with path.open("rb") as file:
        if path.stat().st_size < LARGE_PICTURE_SIZE:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class Access:
    """The checked `publish` section. Making one binds nothing."""

    def __init__(self, config: PublishConfig) -> None:
        self.live = Endpoint.parse(config.endpoint) if config.endpoint else None
        named = config.catch_up_endpoint
        self.catch_up = Endpoint.parse(named) if named else self.live.next() if self.live else None
        self.endpoints = [each for each in (self.live, self.catch_up) if each]
        if self.live and self.live == self.catch_up:
            raise ConfigError("publish.catch_up_endpoint must differ from publish.endpoint.")
        if bool(config.secret_key_file) != bool(config.allowed_keys):
            raise ConfigError(
                "publish.secret_key_file and publish.allowed_keys only work together. Set both."
            )
        self.keys = KeyPair.read(config.secret_key_file) if config.secret_key_file else None
        self._allowed = {
            parse_key(key, f"Entry {place} of publish.allowed_keys")
            for place, key in enumerate(config.allowed_keys, 1)
        }
        self._last_refused = b""
        for endpoint in self.endpoints:
            if not (endpoint.is_local or self.keys or config.insecure):
                raise ConfigError(
                    f"{endpoint.address} would show the pictures to the whole network. Set "
                    "publish.secret_key_file and publish.allowed_keys (see `edge-summarizer keys`), "
                    "or publish.insecure: true."
                )

    def callback(self, domain: str, key: bytes) -> bool:
        """pyzmq's authenticator asks this about each client."""
        if key not in self._allowed and key != self._last_refused:
            self._last_refused = key
            log.warning("Refused a subscriber whose key is not in publish.allowed_keys: %s", show_key(key))
        return key in self._allowed


@dataclass
class _FolderSocket:
    """One of the state folder's two, and the ZeroMQ socket that it leads to."""

    name: str
    target: str
    listener: socket.socket | None = None
    path: Path | None = None
    identity: tuple[int, int] | None = None

    @property
    def is_in_place(self) -> bool:
        return self.path is not None and identity(self.path) == self.identity

    def unlink(self) -> None:
        if self.path and self.is_in_place:
            with suppress(OSError):
                self.path.unlink()


class Sockets:
    """The live and the catch-up socket. Peers reach them in the state folder, and at any named endpoint."""

    def __init__(self, access: Access, folder: Path) -> None:
        self._context = zmq.Context()
        self._keys, self._folder = access.keys, folder
        self._authenticator = None
        if access.keys:
            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.configure_curve_callback(ZAP_DOMAIN, access)
            self._authenticator.start()
        self._relay = Relay()
        self.live = self._server(zmq.PUB, LIVE_QUEUE)
        self.catch_up = self._server(zmq.ROUTER, CATCH_UP_QUEUE)
        # Bound before any key is set: in the folder, the file's mode decides who gets in.
        self._in_folder = [
            _FolderSocket(LIVE_NAME, _bind_for_relay(self.live)),
            _FolderSocket(CATCH_UP_NAME, _bind_for_relay(self.catch_up)),
        ]
        try:
            for server, endpoint in ((self.live, access.live), (self.catch_up, access.catch_up)):
                if endpoint:
                    self._require_keys(server)
                    self._relay.add(_listen_at(endpoint), _bind_for_relay(server))
            if access.live:
                self.stay_in_folder()
            else:
                self._listen_in_folder()
        except (UserError, OSError):
            self.catch_up.close()
            self.close()
            raise

    def stay_in_folder(self) -> None:
        """Makes the folder's sockets again if they were deleted."""
        with suppress(UserError, OSError):
            self._listen_in_folder()

    def leave_spare_folder(self) -> None:
        """For when the state folder may be able to hold its sockets again."""
        for each in self._in_folder:
            if each.path and each.path.parent != self._folder:
                each.unlink()

    def close(self) -> None:
        """The thread that waits on `catch_up` gets ContextTerminated, and must close that socket."""
        for each in self._in_folder:
            each.unlink()
        with suppress(OSError):
            spare_folder(self._folder).rmdir()
        self.live.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()
        self._relay.close()

    def _server(self, kind: int, queue_length: int) -> zmq.Socket[bytes]:
        server = self._context.socket(kind)
        server.linger = LINGER_MS
        server.sndhwm = queue_length
        server.rcvhwm = 16
        server.maxmsgsize = MAX_REQUEST_SIZE  # A peer that sends more is disconnected.
        server.setsockopt(zmq.IPC_FILTER_PID, os.getpid())  # Only the relay gets in.
        return server

    def _require_keys(self, server: zmq.Socket[bytes]) -> None:
        """It holds for what is bound from now on."""
        if self._keys:
            server.curve_server = True
            server.curve_secretkey = self._keys.secret
            # Without this, every key would be let in whenever the authenticator is not running.
            server.zap_domain = ZAP_DOMAIN.encode()
            server.zap_enforce_domain = 1

    def _listen_in_folder(self) -> None:
        if all(each.is_in_place for each in self._in_folder):
            return
        # Both anew, so that they are always side by side.
        for each in self._in_folder:
            each.unlink()
            if each.listener:
                self._relay.remove(each.listener)
            each.listener = each.path = None
            each.listener, each.path = listen_for(self._folder, each.name)
            each.identity = identity(each.path)
            self._relay.add(each.listener, each.target)
        if (path := self._in_folder[0].path) and path.parent != self._folder:
            log.warning("%s cannot hold a socket. `subscribe` finds it at ipc://%s", self._folder, path)


def _bind_for_relay(server: zmq.Socket[bytes]) -> str:
    """An abstract address, which needs no disk."""
    name = f"edge-summarizer-{secrets.token_hex(16)}"
    server.bind(f"ipc://@{name}")
    return f"\0{name}"


def _listen_at(endpoint: Endpoint) -> socket.socket:
    scheme, _, address = endpoint.address.partition("://")
    try:
        return _listen_at_path(address) if scheme == "ipc" else _listen_at_port(HostPort.parse(address))
    except (OSError, zmq.ZMQError) as error:
        raise UserError(
            f"Cannot listen on {endpoint.address}: {os.strerror(error.errno) if error.errno else error}. "
            "Change publish.endpoint; each camera needs that port and the next one."
        ) from None


def _listen_at_path(path: str) -> socket.socket:
    if path.startswith("@"):
        path = f"\0{path[1:]}"
    elif Path(path).is_socket() and not is_served(path):
        Path(path).unlink()
    return socket.create_server(path, family=socket.AF_UNIX)


def _listen_at_port(address: HostPort) -> socket.socket:
    # ZeroMQ knows which address * or an interface's name stands for.
    with zmq.Context() as context, context.socket(zmq.PAIR) as probe:
        probe.ipv6 = address.is_ipv6
        probe.bind(f"tcp://{address.host}:*")
        host = HostPort.parse(probe.getsockopt_string(zmq.LAST_ENDPOINT).removeprefix("tcp://")).bare_host
    family, *_, at = socket.getaddrinfo(address.bare_host if address.is_ipv6 else host, address.port)[0]
    listener = socket.create_server(at, family=family, dualstack_ipv6=address.is_ipv6)
    # Accepted sockets inherit these.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (
        (socket.TCP_NODELAY, 1),
        (socket.TCP_KEEPIDLE, KEEPALIVE_IDLE_S),
        (socket.TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S),
        (socket.TCP_KEEPCNT, KEEPALIVE_COUNT),
        (socket.TCP_USER_TIMEOUT, UNACKNOWLEDGED_MS),
    ):
        listener.setsockopt(socket.IPPROTO_TCP, option, value)
    return listener

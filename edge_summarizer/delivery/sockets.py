"""The daemon's two sockets: who may connect, and how much memory a peer can tie up."""

import logging
import mmap
import socket
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from edge_summarizer.addresses import Endpoint
from edge_summarizer.config.schema import PublishConfig
from edge_summarizer.delivery.keys import KeyPair, parse_key, show_key
from edge_summarizer.errors import ConfigError, UserError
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


def picture_payload(path: Path) -> Payload:
    with path.open("rb") as file:
        if path.stat().st_size < LARGE_PICTURE_SIZE:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def keep_alive(peer: zmq.Socket[bytes]) -> None:
    """Notice a dead link within two minutes. ZeroMQ's own heartbeats would also cut a slow one."""
    peer.tcp_keepalive = 1
    peer.tcp_keepalive_idle = 60
    peer.tcp_keepalive_intvl = 15
    peer.tcp_keepalive_cnt = 4
    peer.tcp_maxrt = 120_000


class Access:
    """The checked `publish` section. Making one binds nothing."""

    def __init__(self, config: PublishConfig) -> None:
        self.live = Endpoint.parse(config.endpoint)
        named = config.catch_up_endpoint
        self.catch_up = Endpoint.parse(named) if named else self.live.next()
        if self.live == self.catch_up:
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
        for endpoint in (self.live, self.catch_up):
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


class Sockets:
    """The live and the catch-up socket, bound."""

    def __init__(self, access: Access) -> None:
        self._context = zmq.Context()
        self._keys = access.keys
        self._authenticator = None
        if access.keys:
            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.configure_curve_callback(ZAP_DOMAIN, access)
            self._authenticator.start()
        self.live = self._context.socket(zmq.PUB)
        self.catch_up = self._context.socket(zmq.ROUTER)
        try:
            self._bind(self.live, access.live, LIVE_QUEUE)
            self._bind(self.catch_up, access.catch_up, CATCH_UP_QUEUE)
        except UserError:
            self.catch_up.close()
            self.close()
            raise

    def close(self) -> None:
        """The thread that waits on `catch_up` gets ContextTerminated, and must close that socket."""
        self.live.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()

    def _bind(self, server: zmq.Socket[bytes], endpoint: Endpoint, queue_length: int) -> None:
        server.linger = LINGER_MS
        server.sndhwm = queue_length
        server.rcvhwm = 16
        server.maxmsgsize = MAX_REQUEST_SIZE  # A peer that sends more is disconnected.
        server.ipv6 = endpoint.is_ipv6
        keep_alive(server)
        if self._keys:
            server.curve_server = True
            server.curve_secretkey = self._keys.secret
            # Without this, every key would be let in whenever the authenticator is not running.
            server.zap_domain = ZAP_DOMAIN.encode()
            server.zap_enforce_domain = 1
        try:
            _refuse_live_ipc_path(endpoint)
            server.bind(endpoint.address)
        except zmq.ZMQError as error:
            raise UserError(
                f"Cannot listen on {endpoint.address}: {zmq.strerror(error.errno or 0)}. Change "
                "publish.endpoint; each camera needs that port and the next one."
            ) from None


def _refuse_live_ipc_path(endpoint: Endpoint) -> None:
    """ZeroMQ would take the path from the process that is listening on it."""
    if endpoint.address.startswith("ipc://"):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(endpoint.address.removeprefix("ipc://")) == 0:
                raise zmq.ZMQError(zmq.EADDRINUSE)

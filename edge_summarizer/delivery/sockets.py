"""The daemon's two sockets: who may connect, and how much memory a peer can tie up."""

import logging
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from edge_summarizer.addresses import Endpoint
from edge_summarizer.config.schema import PublishConfig
from edge_summarizer.delivery.keys import KeyPair, parse_key, show_key
from edge_summarizer.delivery.listeners import listen_at
from edge_summarizer.delivery.local import CATCH_UP_NAME, LIVE_NAME, fallback_folder, listen_for
from edge_summarizer.delivery.relay import Relay
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.files import identity
from edge_summarizer.messages.protocol import MAX_REQUEST_BYTES

log = logging.getLogger(__name__)

# Large pictures wait as mappings of their files, so these add up to 12 MB at most.
LIVE_QUEUE = 24
CATCH_UP_QUEUE = 2
LINGER_MS = 200
ZAP_DOMAIN = "edge-summarizer"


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
        # These are bound before any key is set, because in the folder the file's mode decides who gets in.
        self._targets = {LIVE_NAME: _bind_for_relay(self.live), CATCH_UP_NAME: _bind_for_relay(self.catch_up)}
        self._listeners: list[socket.socket] = []
        self._files: dict[Path, tuple[int, int] | None] = {}
        try:
            for server, endpoint in ((self.live, access.live), (self.catch_up, access.catch_up)):
                if endpoint:
                    self._require_keys(server)
                    self._relay.add(listen_at(endpoint), _bind_for_relay(server))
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

    def leave_fallback_folder(self) -> None:
        """For when the state folder may be able to hold its sockets again."""
        if any(path.parent != self._folder for path in self._files):
            self._stop_listening_in_folder()

    def close(self) -> None:
        """The thread that waits on `catch_up` gets ContextTerminated, and must close that socket."""
        self._stop_listening_in_folder()
        with suppress(OSError):
            fallback_folder(self._folder).rmdir()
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
        server.maxmsgsize = MAX_REQUEST_BYTES  # A peer that sends more is disconnected.
        server.setsockopt(zmq.IPC_FILTER_PID, os.getpid())  # Only the relay gets in.
        return server

    def _require_keys(self, server: zmq.Socket[bytes]) -> None:
        """Endpoints that are bound from now on ask for a key."""
        if self._keys:
            server.curve_server = True
            server.curve_secretkey = self._keys.secret
            # Without this, every key would be let in whenever the authenticator is not running.
            server.zap_domain = ZAP_DOMAIN.encode()
            server.zap_enforce_domain = 1

    def _listen_in_folder(self) -> None:
        if [identity(path) == made for path, made in self._files.items()] == [True, True]:
            return
        # Both are made anew, so that they are always side by side.
        self._stop_listening_in_folder()
        for name, target in self._targets.items():
            listener, path = listen_for(self._folder, name)
            self._listeners.append(listener)
            self._files[path] = identity(path)
            self._relay.add(listener, target)
        if (live := next(iter(self._files))).parent != self._folder:
            log.warning("%s cannot hold a socket. `subscribe` finds it at ipc://%s", self._folder, live)

    def _stop_listening_in_folder(self) -> None:
        while self._listeners:
            self._relay.remove(self._listeners.pop())
        while self._files:
            path, made = self._files.popitem()
            # Another daemon's socket may have taken its place.
            if identity(path) == made:
                with suppress(OSError):
                    path.unlink()


def _bind_for_relay(server: zmq.Socket[bytes]) -> str:
    """An abstract address, which needs no disk."""
    name = f"edge-summarizer-{secrets.token_hex(16)}"
    server.bind(f"ipc://@{name}")
    return f"\0{name}"

"""A connection to an MQTT broker that reconnects by itself, for a caller who polls."""

import logging
import re
import socket
import ssl
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import paho.mqtt.client as mqtt
import zmq
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge_summarizer.errors import ConfigError

log = logging.getLogger(__name__)

PORTS = {"mqtt": 1883, "mqtts": 8883}
# Carriers forget an idle connection after five minutes. More pings than needed would cost a metered link.
KEEP_ALIVE_SECONDS = 180
# A refused login over TLS costs some kilobytes each time.
LONGEST_RETRY_SECONDS = 60
MAX_WAITING_BYTES = 64_000_000
SESSION_SECONDS = 30 * 86400
# Any broker allows this many messages to be unconfirmed at once.
MOST_IN_FLIGHT = 10
# The first is MQTT's own limit. The second is more than a packet needs beside its topic and payload.
LARGEST_PACKET = 2**28 - 1
PACKET_OVERHEAD = 16


def is_broker(source: str) -> bool:
    return source.strip().lower().startswith(("mqtt://", "mqtts://"))


@dataclass(frozen=True)
class Broker:
    """Where a broker is, and how to log in. `site` is the path of its URL."""

    host: str
    port: int
    label: str
    site: str = ""
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    @classmethod
    def parse(
        cls, url: str, username: str | None = None, password: str | None = None, ca_file: Path | None = None
    ) -> "Broker":
        """No error quotes the URL, which may hold a password."""
        try:
            parts = urlsplit(url.strip())
            host, port = parts.hostname or "", parts.port or PORTS[parts.scheme]
            is_cut = "@" in parts.path or parts.query or parts.fragment
            if parts.scheme not in PORTS or is_cut or not re.fullmatch(rb"[\w.:%-]+", host.encode("idna")):
                raise ValueError
        except (ValueError, KeyError):
            raise ConfigError(
                "The broker's address should look like mqtt://USER@HOST:1883, or mqtts://USER@HOST:8883 "
                "for TLS. Put its password in a file"
            ) from None
        username = username or unquote(parts.username or "") or None
        password = password or unquote(parts.password or "") or None
        if password and not username:
            raise ConfigError("There is a password for the broker but no user name. Write mqtt://USER@HOST")
        if ca_file and parts.scheme != "mqtts":
            raise ConfigError("A CA file is given, but the broker's address does not begin with mqtts://")
        try:
            tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == "mqtts" else None
        except OSError as error:
            raise ConfigError(f"Cannot read the CA file {ca_file}: {error.strerror}") from None
        label = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        return cls(host, port, label, unquote(parts.path.strip("/")), username, password, tls)


class Connected(NamedTuple):
    """`is_remembered`: the broker has kept our session, and so its retained messages too."""

    is_remembered: bool


class Received(NamedTuple):
    topic: str
    payload: bytes
    is_retained: bool


class _Client(mqtt.Client):
    last_error: OSError | None = None

    def reconnect(self) -> MQTTErrorCode:
        """Notes why connecting failed, which paho does not report."""
        try:
            return super().reconnect()
        except OSError as error:
            self.last_error = error
            raise


class Connection:
    """paho's thread does the talking. All else happens in the caller's, through `events`."""

    def __init__(
        self,
        broker: Broker,
        topics: list[str],
        session: str = "",
        will: tuple[str, bytes] | None = None,
        is_quiet: bool = False,
        commands: Collection[str] = (),
    ) -> None:
        """With a `session` name, the broker is asked to remember us. If it `is_quiet`, it logs nothing.

        On the topics in `commands`, a message counts as retained whenever its sender asked for that.
        """
        self.problem: str | None = None
        self._broker, self._session, self._will, self._commands = broker, session, will, commands
        self._largest_packet = LARGEST_PACKET
        self._label, self._topics, self._is_quiet = broker.label, topics, is_quiet
        self._events: deque[Connected | Received] = deque()
        self._unconfirmed: dict[int, int] = {}
        self._confirmed: deque[int] = deque(maxlen=2**16)
        self._bytes_in = self._bytes_taken = 0
        self._is_closing = self._is_accepted = False
        self._wakeup_writer, self._wakeup_reader = socket.socketpair()
        for end in (self._wakeup_writer, self._wakeup_reader):
            end.setblocking(False)
        self._dial()

    def _dial(self) -> None:
        # Only in version 5 does a broker say how large a packet it takes.
        broker = self._broker
        client = self._client = _Client(CallbackAPIVersion.VERSION2, self._session, protocol=mqtt.MQTTv5)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_connect_fail = lambda *_: self._warn_once(_explain(client.last_error))
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.connect_timeout = 20
        client.max_inflight_messages = MOST_IN_FLIGHT
        client.reconnect_delay_set(1, LONGEST_RETRY_SECONDS)
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = SESSION_SECONDS if self._session else 0
        client.connect_async(
            broker.host, broker.port, KEEP_ALIVE_SECONDS, clean_start=not self._session, properties=properties
        )
        client.loop_start()

    @property
    def is_up(self) -> bool:
        return self._is_accepted

    def register(self, poller: zmq.Poller) -> None:
        poller.register(self._wakeup_reader, zmq.POLLIN)

    def events(self) -> Iterator[Connected | Received]:
        with suppress(BlockingIOError):
            self._wakeup_reader.recv(2**16)
        # The broker has come back with a lower limit, and paho would send the same packet for ever.
        if self.unconfirmed_bytes and max(self._unconfirmed.values()) > self._largest_packet:
            self._hang_up()
            self._unconfirmed.clear()
            self._events.clear()
            self._bytes_in = self._bytes_taken = 0
            self._is_closing = self._is_accepted = False
            self._dial()
            self._events.append(Connected(is_remembered=False))
        for _ in range(len(self._events)):
            item = self._events.popleft()
            self._bytes_taken += len(item.payload) if isinstance(item, Received) else 0
            yield item

    def room(self, topic: str) -> int:
        """The largest payload that the broker takes on this topic."""
        return self._largest_packet - PACKET_OVERHEAD - len(topic.encode())

    def publish(self, topic: str, payload: bytes, retain: bool = False, qos: int = 0) -> None:
        """At QoS 0 it is lost with the connection. At 1 it is sent again until the broker has it."""
        if len(payload) > self.room(topic):
            log.warning("%s: left out a message on %r that is above its max_packet_size", self._label, topic)
            return
        number = self._client.publish(topic, payload, qos, retain).mid
        if qos:
            self._unconfirmed[number] = len(payload) + len(topic.encode()) + PACKET_OVERHEAD

    @property
    def unconfirmed_bytes(self) -> int:
        while self._confirmed:
            self._unconfirmed.pop(self._confirmed.popleft(), None)
        return sum(self._unconfirmed.values())

    def close(self) -> None:
        self._hang_up()
        self._wakeup_writer.close()
        self._wakeup_reader.close()

    def _hang_up(self) -> None:
        self._is_closing = True
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: mqtt.Client, _: Any, flags: Any, reason: ReasonCode, limits: Any) -> None:
        if reason == "Unsupported protocol version":
            self._warn_once("the broker does not speak MQTT 5. Upgrade it")
            return
        if reason.is_failure:
            self._warn_once(f"the broker refused us ({reason}). Check the user name and the password")
            return
        if not self._is_quiet:
            log.info("%s: connected", self._label)
        self.problem, self._is_accepted = None, True
        self._largest_packet = getattr(limits, "MaximumPacketSize", LARGEST_PACKET)
        topics = (*self._topics, *self._commands)
        client.subscribe(
            [(each, SubscribeOptions(retainAsPublished=each in self._commands)) for each in topics]
        )
        self._events.append(Connected(flags.session_present))
        self._wake_caller()

    def _on_disconnect(self, *_: Any) -> None:
        was_accepted, self._is_accepted = self._is_accepted, False
        if was_accepted and not self._is_closing:
            self._warn_once("the connection was lost")
        elif not self.problem and not self._is_closing:
            self._warn_once("the broker hung up. If this port takes TLS, write mqtts://")

    def _on_message(self, _: mqtt.Client, __: Any, message: mqtt.MQTTMessage) -> None:
        # A slow caller loses messages here, and catch-up brings them again.
        if self._bytes_in - self._bytes_taken < MAX_WAITING_BYTES:
            self._bytes_in += len(message.payload)
            self._events.append(Received(message.topic, bytes(message.payload), message.retain))
            self._wake_caller()

    def _on_publish(self, _: mqtt.Client, __: Any, number: int, *___: Any) -> None:
        self._confirmed.append(number)
        self._wake_caller()

    def _wake_caller(self) -> None:
        with suppress(OSError):
            self._wakeup_writer.send(b"!")

    def _warn_once(self, problem: str) -> None:
        if problem != self.problem and not self._is_quiet:
            log.warning("%s: %s", self._label, problem)
        self.problem = problem


def _explain(error: OSError | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}). Check the host name and the CA file"
    if isinstance(error, ssl.SSLError):
        return "TLS failed. If this port takes no TLS, write mqtt://"
    return f"cannot connect: {error and (error.strerror or error)}"

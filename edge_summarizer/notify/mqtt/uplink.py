"""A site's connection to its broker: it passes on events, takes commands, and answers an office."""

import logging
import secrets
import socket
import time
from collections.abc import Mapping
from functools import partial
from urllib.parse import unquote

import zmq

from edge_summarizer.delivery.broker import Broker, Connected, Connection, Received
from edge_summarizer.delivery.follower import Update
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.messages.message import Header, Keyframe, SubjectMessage
from edge_summarizer.messages.protocol import MAX_REQUEST_BYTES
from edge_summarizer.messages.topics import OFFLINE, ONLINE, in_pieces, join_frames, topic_of
from edge_summarizer.notify.cameras import LocalCamera
from edge_summarizer.notify.config import MqttConfig, read_secret
from edge_summarizer.notify.modes import Modes, parse_duration, parse_mode
from edge_summarizer.notify.mqtt.entities import Entities
from edge_summarizer.notify.mqtt.home_assistant import BIRTH_TOPIC
from edge_summarizer.notify.mqtt.latest import LatestPictures
from edge_summarizer.notify.mqtt.publisher import Publisher, QueuedMessage
from edge_summarizer.notify.state import AlertState

log = logging.getLogger(__name__)

# An office judges what it catches up with by this many changes of mode.
SHARED_MODE_CHANGES = 200
REFRESH_SECONDS = 0.5


def broker_and_site(config: MqttConfig) -> tuple[Broker, str]:
    password = read_secret(config.password_file, "mqtt.password_file") if config.password_file else None
    try:
        broker = Broker.parse(config.url, config.username, password, config.ca_file)
    except ConfigError as error:
        raise ConfigError(f"mqtt: {error}") from None
    return broker, config.site or broker.site or broker.username or socket.gethostname()


class Uplink:
    """It sends only what has changed, and keeps no backlog: after an outage, the present is sent again."""

    def __init__(self, config: MqttConfig, state: AlertState, modes: Modes) -> None:
        broker, site = broker_and_site(config)
        self._modes, self._shared_modes = modes, modes.history
        self._id: str = state.recall("id") or secrets.token_hex(6)
        state.note("id", self._id)
        self._is_greeting_due = True
        self._refresh_due_seconds = 0.0
        self._available, self._id_topic = topic_of(site, "available"), topic_of(site, "id")
        topics = [f"{topic_of(site)}/+/request/+", self._id_topic, BIRTH_TOPIC]
        self._command_topic, will = topic_of(site, "mode", "set"), (self._available, OFFLINE)
        self._connection = Connection(
            broker, topics, f"edge-summ-{self._id}", will, commands=[self._command_topic]
        )
        self._publisher = Publisher(self._connection, site)
        self._entities = Entities(self._publisher, state, config.home_assistant)
        self._latest = LatestPictures(self._publisher, state)

    @property
    def is_up(self) -> bool:
        return self._connection.is_up

    def register(self, poller: zmq.Poller) -> None:
        self._connection.register(poller)

    def pass_on(self, update: Update, is_backlog: bool) -> None:
        match update:
            case Keyframe() if not is_backlog:
                self._latest.on_keyframe(update)
            case Header() if self.is_up:
                self._connection.publish(self._publisher.topic(update.camera, "withheld"), update.to_json())
            case SubjectMessage() if self.is_up:
                self._connection.publish(self._publisher.topic(update.camera, "subject"), update.to_json())
                self._refresh_due_seconds = 0

    def publish_mode(self) -> None:
        """Call this before an event is passed on, since an office judges the event by the mode."""
        if self.is_up:
            publisher, history = self._publisher, self._modes.history
            publisher.retain(publisher.topic("mode"), self._modes.current.encode())
            if history is not self._shared_modes or publisher.topic("modes") not in publisher.retained:
                self._shared_modes = history
                publisher.retain(publisher.topic("modes"), history.latest(SHARED_MODE_CHANGES).to_json())

    def receive(self, cameras: Mapping[str, LocalCamera]) -> None:
        """`cameras` are those that have answered, by name."""
        for item in self._connection.events():
            if isinstance(item, Connected):
                self._on_connected(item)
            else:
                self._on_message(item, cameras)

    def publish_state(self, cameras: Mapping[str, LocalCamera]) -> None:
        if self.is_up and time.monotonic() >= self._refresh_due_seconds:
            self._refresh_due_seconds = time.monotonic() + REFRESH_SECONDS
            self._refresh(cameras)
        self._publisher.send_queued()

    def close(self) -> None:
        """The broker sends no last will after a clean end, so we say it ourselves."""
        if self.is_up:
            self._refresh({})
            self._connection.publish(self._available, OFFLINE, retain=True)
        self._connection.close()

    def _refresh(self, cameras: Mapping[str, LocalCamera]) -> None:
        self.publish_mode()
        self._entities.refresh(cameras)
        self._latest.refresh(cameras.values())
        # The site says `online` last, so that nobody acts on what an earlier run left behind.
        if self._is_greeting_due:
            self._is_greeting_due = False
            self._connection.publish(self._id_topic, self._id.encode())
            self._connection.publish(self._available, ONLINE, retain=True)

    def _on_connected(self, connected: Connected) -> None:
        self._publisher.retained.clear()
        self._is_greeting_due, self._refresh_due_seconds = True, 0
        # Pictures and discovery are large, and a mobile link drops often, so they go again only if they must.
        if not connected.is_remembered:
            self._send_all_again()

    def _send_all_again(self) -> None:
        self._publisher.retained.clear()
        self._entities.start_over()
        self._latest.start_over()

    def _on_message(self, message: Received, cameras: Mapping[str, LocalCamera]) -> None:
        if message.topic == self._command_topic:
            self._on_command(message)
        elif message.is_retained:
            pass
        elif message.topic == BIRTH_TOPIC:
            if message.payload == ONLINE and self._entities.announces:
                self._send_all_again()
        elif message.topic == self._id_topic:
            if message.payload != self._id.encode():
                site = self._publisher.site
                log.error("Another notify also calls its site %r. Give each its own mqtt.site", site)
        elif message.topic.startswith(f"{self._publisher.topic()}/"):
            self._on_request(message, cameras)

    def _on_command(self, message: Received) -> None:
        """The payload is a mode, and may go on with a space and a length of time."""
        mode, _, length = message.payload[:100].decode(errors="replace").strip().partition(" ")
        if not mode:
            return
        try:
            # The broker would repeat it at each connection, and so undo all later changes.
            if message.is_retained:
                raise UserError("It is retained. Send it without that flag.")
            self._modes.set(parse_mode(mode), parse_duration(length) if length else None, "MQTT")
        except UserError as error:
            log.warning("Ignored a command on %s. %s", message.topic, error)

    def _on_request(self, message: Received, cameras: Mapping[str, LocalCamera]) -> None:
        """Hands an office's catch-up request to the camera's daemon."""
        *_, name, _, office = map(unquote, message.topic.split("/"))
        reply_to = self._publisher.topic(name, "reply", office)
        # On a slow link, an office may ask again while its answer still waits here, whole or in pieces.
        is_answered = any(
            reply_to in (each.topic, each.topic.rpartition("/")[0]) for each in self._publisher.queue
        )
        if name in cameras and len(message.payload) <= MAX_REQUEST_BYTES and not is_answered:
            cameras[name].forwarder.ask(reply_to, message.payload, partial(self._on_reply, reply_to))

    def _on_reply(self, topic: str, frames: list[bytes]) -> None:
        if self.is_up:
            pieces = in_pieces(topic, join_frames(frames), self._connection.room(topic))
            self._publisher.queue += (QueuedMessage(*each) for each in pieces)

"""A site's side of MQTT: the present state for whoever listens, and catch-up for an office that asks."""

import json
import logging
import secrets
import socket
import time
import zlib
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

import zmq

from edge_summarizer.delivery.broker import Broker, Connected, Connection, Received
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.messages.message import Header, Keyframe, Status, SubjectMessage
from edge_summarizer.messages.protocol import MAX_REQUEST_BYTES, Request
from edge_summarizer.messages.topics import (
    OFFLINE,
    ONLINE,
    STATUS_EVERY_SECONDS,
    in_pieces,
    join_frames,
    topic_of,
)
from edge_summarizer.notify.cameras import LocalCamera
from edge_summarizer.notify.config import MqttConfig, read_secret
from edge_summarizer.notify.drawing import fitted
from edge_summarizer.notify.home_assistant import (
    BIRTH_TOPIC,
    Layout,
    discovery,
    first_format_topic,
    sensors,
    site_discovery,
)
from edge_summarizer.notify.modes import Modes, parse_duration, parse_mode
from edge_summarizer.notify.state import AlertState

log = logging.getLogger(__name__)

# Occupancy overtakes all that waits in our queue, so only this much, or one picture, can be in its way.
MAX_UNCONFIRMED_BYTES = 100_000
# Past this, live pictures are left to catch-up.
MAX_QUEUED_BYTES = 8_000_000
# An office judges what it catches up with by this many changes of mode.
SHARED_MODE_CHANGES = 200
# Home Assistant must have removed an entity before the same one is announced on another topic.
REMOVAL_SECONDS = 5.0


def broker_and_site(config: MqttConfig) -> tuple[Broker, str]:
    password = read_secret(config.password_file, "mqtt.password_file") if config.password_file else None
    try:
        broker = Broker.parse(config.url, config.username, password, config.ca_file)
    except ConfigError as error:
        raise ConfigError(f"mqtt: {error}") from None
    return broker, config.site or broker.site or broker.username or socket.gethostname()


class _Queued(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


@dataclass
class _LastPublished:
    """The last that went out of one camera."""

    picture: tuple[str, int] | None = None
    essentials: object = None
    status_due_seconds: float = 0.0


class Uplink:
    """It sends only what has changed, and keeps no backlog: after an outage, the present is sent again."""

    def __init__(self, config: MqttConfig, state: AlertState, modes: Modes) -> None:
        broker, self._site = broker_and_site(config)
        self._state, self._announces, self._modes = state, config.home_assistant, modes
        self._id: str = state.recall("id") or secrets.token_hex(6)
        state.note("id", self._id)
        noted = state.recall(f"layouts/{self._site}", {})
        self._layouts = {camera: Layout(*map(tuple, layout)) for camera, layout in noted.items()}
        self._announce_due_seconds = 0.0
        self._sent: dict[str, _LastPublished] = {}
        self._retained: dict[str, bytes] = {}
        self._announced: set[str] = set()
        self._queue: deque[_Queued] = deque()
        self._is_greeting_due = True
        self._refresh_due_seconds = 0.0
        self._shared_modes = modes.history
        self._available, self._id_topic = topic_of(self._site, "available"), topic_of(self._site, "id")
        topics = [f"{topic_of(self._site)}/+/request/+", self._id_topic, BIRTH_TOPIC]
        self._command_topic, will = topic_of(self._site, "mode", "set"), (self._available, OFFLINE)
        self._connection = Connection(
            broker, topics, f"edge-summ-{self._id}", will, commands=[self._command_topic]
        )

    @property
    def is_up(self) -> bool:
        return self._connection.is_up

    def register(self, poller: zmq.Poller) -> None:
        self._connection.register(poller)

    def on_subject(self, message: SubjectMessage) -> None:
        if self.is_up:
            self._connection.publish(self._topic(message.camera, "subject"), message.to_json())
            self._refresh_due_seconds = 0

    def on_withheld(self, header: Header) -> None:
        if self.is_up:
            self._connection.publish(self._topic(header.camera, "withheld"), header.to_json())

    def on_mode(self) -> None:
        """Call before an event is passed on, since an office judges it by the mode."""
        if self.is_up:
            self._retain(topic_of(self._site, "mode"), self._modes.current.encode())
            history, topic = self._modes.history, topic_of(self._site, "modes")
            if history is not self._shared_modes or topic not in self._retained:
                self._shared_modes = history
                self._retain(topic, history.latest(SHARED_MODE_CHANGES).to_json())

    def on_keyframe(self, keyframe: Keyframe) -> None:
        header = keyframe.header
        if self._has_room:
            self._sent.setdefault(header.camera, _LastPublished()).picture = (header.series, header.sequence)
            # The picture goes once, bare for Home Assistant. The checksum pairs it with its header.
            fields = json.loads(header.to_json()) | {"crc32": zlib.crc32(keyframe.jpeg)}
            self._retain_picture(header.camera, keyframe)
            self._queue.append(_Queued(self._topic(header.camera, "keyframe"), json.dumps(fields).encode()))

    def receive(self, cameras: Mapping[str, LocalCamera]) -> None:
        """`cameras` are those that have answered, by name."""
        for item in self._connection.events():
            if isinstance(item, Connected):
                self._on_connected(item)
            else:
                self._on_message(item, cameras)

    def publish_state(self, cameras: Mapping[str, LocalCamera]) -> None:
        if self.is_up and time.monotonic() >= self._refresh_due_seconds:
            self._refresh_due_seconds = time.monotonic() + 0.5
            self._refresh(cameras)
        while self.is_up and self._queue and self._connection.unconfirmed_bytes < MAX_UNCONFIRMED_BYTES:
            self._connection.publish(*self._queue.popleft(), qos=1)

    def close(self) -> None:
        """A clean end brings no last will, so we say it ourselves."""
        if self.is_up:
            self._refresh({})
            self._connection.publish(self._available, OFFLINE, retain=True)
        self._connection.close()

    @property
    def _has_room(self) -> bool:
        return self.is_up and sum(len(each.payload) for each in self._queue) < MAX_QUEUED_BYTES

    def _topic(self, camera: str, *path: str) -> str:
        return topic_of(self._site, camera, *path)

    def _on_connected(self, connected: Connected) -> None:
        self._retained.clear()
        self._is_greeting_due, self._refresh_due_seconds = True, 0
        # Pictures and discovery are large, and a mobile link drops often.
        if not connected.is_remembered:
            self._send_all_again()

    def _send_all_again(self) -> None:
        self._retained.clear()
        self._announced.clear()
        self._sent.clear()

    def _on_message(self, message: Received, cameras: Mapping[str, LocalCamera]) -> None:
        if message.topic == self._command_topic:
            self._on_command(message)
        elif message.is_retained:
            pass
        elif message.topic == BIRTH_TOPIC:
            if message.payload == ONLINE and self._announces:
                self._send_all_again()
        elif message.topic == self._id_topic:
            if message.payload != self._id.encode():
                log.error("Another notify also calls its site %r. Give each its own mqtt.site", self._site)
        elif (
            message.topic.startswith(f"{topic_of(self._site)}/") and len(message.payload) <= MAX_REQUEST_BYTES
        ):
            *_, name, _, office = map(unquote, message.topic.split("/"))
            reply_to = self._topic(name, "reply", office)
            # On a slow link, an office may ask again while its answer still waits here.
            if name in cameras and all(reply_to not in (each.topic, each.topic[:-9]) for each in self._queue):
                cameras[name].forwarder.ask(reply_to, message.payload, partial(self._on_reply, reply_to))

    def _on_command(self, message: Received) -> None:
        """A mode, and after a space for how long."""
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

    def _on_reply(self, topic: str, frames: list[bytes]) -> None:
        if self.is_up:
            pieces = in_pieces(topic, join_frames(frames), self._connection.room(topic))
            self._queue += (_Queued(*each) for each in pieces)

    def _refresh(self, cameras: Mapping[str, LocalCamera]) -> None:
        """Also for cameras known only from an earlier run, whose occupancy the broker still holds."""
        self.on_mode()
        self._remove_first_format_entities()
        if self._announces:
            for topic, config in site_discovery(self._site).items():
                self._retain(topic, config)
        for name, note in self._state.recall_all("retained/").items():
            if "time" not in note:
                self._clear_picture(name, note["series"], note["sequence"])
        for name in {*self._layouts, *cameras}:
            camera = cameras.get(name)
            status = camera.live_status if camera else None
            if status:
                self._note_layout(name, Layout(status.zones, status.lines))
            if name in self._layouts:
                self._announce(name)
                for sensor in sensors(self._layouts[name], status, camera.present.values() if camera else ()):
                    if sensor.state:
                        self._retain(self._topic(name, *sensor.path), sensor.state)
                self._retain(self._topic(name, "available"), ONLINE if status else OFFLINE)
            if camera and status:
                self._publish_latest(camera, status)
        # Last, so that nobody acts on what an earlier run left behind.
        if self._is_greeting_due:
            self._is_greeting_due = False
            self._connection.publish(self._id_topic, self._id.encode())
            self._connection.publish(self._available, ONLINE, retain=True)

    def _note_layout(self, camera: str, layout: Layout) -> None:
        """A zone or a line that has gone takes its entities and their states along."""
        before = self._layouts.get(camera)
        if layout != before:
            old = before or Layout()
            for topic in discovery(self._site, camera, old).keys() - discovery(self._site, camera, layout):
                self._connection.publish(topic, b"", retain=True, qos=1)
            for sensor in {*sensors(old)} - {*sensors(layout)}:
                self._retain(self._topic(camera, *sensor.path), b"")
            self._layouts[camera] = layout
            self._state.note(f"layouts/{self._site}", self._layouts)
            self._announced.discard(camera)

    def _remove_first_format_entities(self) -> None:
        """The migration of the state has noted which cameras an earlier release announced."""
        if old := self._state.recall(f"first format/{self._site}"):
            for camera, zones in old.items():
                for topic in discovery(self._site, camera, Layout(zones)):
                    self._connection.publish(first_format_topic(topic), b"", retain=True, qos=1)
            self._state.note(f"first format/{self._site}", None)
            self._announce_due_seconds = time.monotonic() + REMOVAL_SECONDS

    def _announce(self, camera: str) -> None:
        if (
            self._announces
            and camera not in self._announced
            and time.monotonic() >= self._announce_due_seconds
        ):
            self._announced.add(camera)
            for topic, config in discovery(self._site, camera, self._layouts[camera]).items():
                self._connection.publish(topic, config, retain=True, qos=1)

    def _retain(self, topic: str, value: bytes) -> None:
        if self._retained.get(topic) != value:
            self._retained[topic] = value
            self._connection.publish(topic, value, retain=True)

    def _publish_latest(self, camera: LocalCamera, status: Status) -> None:
        if camera.is_behind:
            return
        sent, topic = self._sent.setdefault(camera.name, _LastPublished()), self._topic(camera.name, "status")
        series, newest = status.series, status.sequence
        is_shown = sent.picture and sent.picture[0] == series and sent.picture[1] >= newest
        if status.newest_gone:
            self._clear_picture(camera.name, series, newest)
        elif newest and not is_shown and self._has_room:
            sent.picture = (series, newest)
            request = Request(series=series, after=newest - 1).to_json()
            camera.forwarder.ask("latest", request, partial(self._on_latest, camera.name))
        essentials = (
            series,
            newest,
            status.camera_up,
            status.frozen,
            status.blind,
            status.span and status.span.number,
        )
        is_due = essentials != sent.essentials or time.monotonic() >= sent.status_due_seconds
        # It queues behind the pictures that it counts, or an office would ask for them as well.
        if is_due and all(each.topic != topic for each in self._queue):
            sent.essentials, sent.status_due_seconds = essentials, time.monotonic() + STATUS_EVERY_SECONDS
            self._queue.append(_Queued(topic, status.to_json(), retain=True))

    def _on_latest(self, camera: str, frames: list[bytes]) -> None:
        if len(frames) == 3:
            self._retain_picture(camera, Keyframe(Header.model_validate_json(frames[1]), frames[2]))

    def _retain_picture(self, camera: str, keyframe: Keyframe) -> None:
        """The note lets `forget` tell whether the broker has a picture that must go."""
        header, topic = keyframe.header, self._topic(camera, "picture")
        note = {"series": header.series, "sequence": header.sequence}
        if self._state.recall(f"retained/{camera}") != note:
            shown = {"time": header.time.timestamp(), "subjects": [each.id for each in header.subjects]}
            self._state.note(f"retained/{camera}", note | shown)
            self._retained.pop(topic, None)
            self._queue.append(
                _Queued(topic, fitted(keyframe.jpeg, self._connection.room(topic)), retain=True)
            )

    def _clear_picture(self, camera: str, series: str, sequence: int) -> None:
        topic, note = self._topic(camera, "picture"), self._state.recall(f"retained/{camera}", {})
        # A status may be older than the picture that we sent last.
        is_outdated = note.get("series") == series and note["sequence"] > sequence
        if topic not in self._retained and not is_outdated:
            self._retained[topic] = b""
            self._state.note(f"retained/{camera}", {"series": series, "sequence": sequence})
            self._queue = deque(each for each in self._queue if each.topic != topic)
            self._queue.append(_Queued(topic, b"", retain=True))

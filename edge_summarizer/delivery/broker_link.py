"""An office's link to every camera on an MQTT broker.

It is the ZeroMQ protocol, carried by each site's `notify`. So the cameras' stores are the only queue, and
a broker that forgets everything loses nothing.
"""

import json
import logging
import secrets
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote

import zmq

from edge_summarizer.delivery.broker import Broker, Connected, Connection, Received
from edge_summarizer.delivery.follower import Follower, Update
from edge_summarizer.delivery.forwarding import Forwarder
from edge_summarizer.messages.message import Header, Keyframe, Status, SubjectMessage
from edge_summarizer.messages.modes import ModeHistory
from edge_summarizer.messages.protocol import MAX_PICTURE_BYTES, Reply, Request
from edge_summarizer.messages.topics import ONLINE, ROOT, Pieces, split_frames, topic_of

log = logging.getLogger(__name__)

# A site that reconnects is asked again at once, so this long timeout is only for replies that get lost.
TIMEOUT_SECONDS = 30.0
MAX_TIMEOUT_SECONDS = 480.0
LIVE_TOPICS = ("available", "status", "picture", "keyframe", "withheld", "subject")


@dataclass
class _CameraChannel:
    follower: Follower
    is_available: bool = False
    asked: Request | None = None
    due_seconds: float = 0.0
    timeout_seconds: float = TIMEOUT_SECONDS
    picture: bytes = field(default=b"", repr=False)
    pieces: Pieces = field(default_factory=Pieces)
    forwarder: Forwarder = field(default_factory=Forwarder)

    def start_over(self) -> None:
        self.follower.start_over()
        self.forwarder.start_over()
        self.asked, self.due_seconds = None, 0.0


class BrokerLink:
    """Does for all the cameras on a broker what a `Link` does for one daemon."""

    def __init__(self, broker: Broker, new_follower: Callable[[str, str], Follower]) -> None:
        """`new_follower` is given the names of the site and the camera."""
        self.name = f"{broker.label}/{broker.site}".rstrip("/")
        self._label, self._new_follower = broker.label, new_follower
        # The replies to the followers and to the forwarders come on separate topics.
        self._office, self._side_office = secrets.token_hex(4), secrets.token_hex(4)
        self._cameras: dict[tuple[str, str], _CameraChannel] = {}
        self.online: dict[str, bool] = {}
        self.modes: dict[str, ModeHistory] = {}
        self._has_warned: set[str] = set()
        site = topic_of(broker.site) if broker.site else f"{ROOT}/+"
        replies = (f"reply/{self._office}/#", f"reply/{self._side_office}/#")
        topics = [f"{site}/+/{name}" for name in (*replies, *LIVE_TOPICS)]
        self._connection = Connection(broker, [f"{site}/modes", *topics, f"{site}/available"])

    @property
    def is_up(self) -> bool:
        return self._connection.is_up

    @property
    def problem(self) -> str | None:
        return self._connection.problem

    def reaches(self, site: str, name: str) -> bool:
        """Whether the broker is connected, the site is online, and the camera's daemon answers there."""
        return self.is_up and self.online.get(site, False) and self._cameras[site, name].is_available

    def forwarder(self, site: str, name: str) -> Forwarder:
        return self._cameras[site, name].forwarder

    def source_of(self, site: str, name: str) -> str:
        return f"{self.name}#{site}/{name}"

    def register(self, poller: zmq.Poller) -> None:
        self._connection.register(poller)
        # A request that was made since `work` goes now, or it would wait until the caller's poll ends.
        self._ask()

    def work(self) -> list[tuple[str, Update]]:
        """Each update comes with the `source_of` its camera."""
        updates: list[tuple[str, Update]] = []
        for item in self._connection.events():
            if isinstance(item, Connected):
                self.online.clear()
                for camera in self._cameras.values():
                    camera.start_over()
                continue
            try:
                updates += self._on_message(item)
            except ValueError:
                if (site := item.topic.split("/")[1]) not in self._has_warned:
                    self._has_warned.add(site)
                    log.warning("%s: ignored a message from site %r that is not valid", self._label, site)
        self._ask()
        return updates

    def close(self) -> None:
        self._connection.close()

    def _on_message(self, message: Received) -> list[tuple[str, Update]]:
        match list(map(unquote, message.topic.split("/")[1:])):
            case [site, "available"] if message.payload:
                self._on_site(site, message.payload == ONLINE)
            case [site, "modes"] if message.payload:
                self.modes[site] = ModeHistory.model_validate_json(message.payload)
            case [site, name, what, *rest] if message.payload:
                if (site, name) not in self._cameras:
                    self._cameras[site, name] = _CameraChannel(self._new_follower(site, name))
                camera = self._cameras[site, name]
                if what == "reply" and rest[1:]:
                    if not (whole := camera.pieces.add(rest[1], message.payload, MAX_PICTURE_BYTES)):
                        # A long reply on a slow link is still an answer.
                        camera.due_seconds = time.monotonic() + camera.timeout_seconds
                        return []
                    message = message._replace(payload=whole)
                if what == "reply" and rest[:1] == [self._side_office]:
                    camera.forwarder.on_reply(split_frames(message.payload))
                    return []
                updates = _on_camera_message(camera, what, message)
                return [(self.source_of(site, name), update) for update in updates]
        return []

    def _on_site(self, site: str, is_online: bool) -> None:
        if is_online != self.online.get(site):
            level, state = (logging.INFO, "online") if is_online else (logging.WARNING, "offline")
            log.log(level, "%s: site %r is %s", self._label, site, state)
        self.online[site] = is_online
        for (its_site, _), camera in self._cameras.items():
            if its_site == site:
                camera.start_over()

    def _ask(self) -> None:
        now_seconds = time.monotonic()
        for (site, name), camera in self._cameras.items():
            if not self.reaches(site, name):
                continue
            if camera.forwarder.is_due:
                topic = topic_of(site, name, "request", self._side_office)
                self._connection.publish(topic, camera.forwarder.next_request())
            if now_seconds >= camera.due_seconds and (request := camera.follower.request()):
                if camera.asked:
                    camera.timeout_seconds = min(2 * camera.timeout_seconds, MAX_TIMEOUT_SECONDS)
                    log.warning(
                        "%s: no answer from %r at %r. Check the broker's ACL", self._label, name, site
                    )
                camera.asked, camera.due_seconds = request.plain(), now_seconds + camera.timeout_seconds
                self._connection.publish(topic_of(site, name, "request", self._office), request.to_json())


def _on_camera_message(camera: _CameraChannel, what: str, message: Received) -> list[Update]:
    match what:
        case "available":
            camera.is_available = message.payload == ONLINE
            camera.start_over()
        case "reply":
            return _on_reply(camera, split_frames(message.payload))
        case _ if message.is_retained:
            pass
        case "status":
            return camera.follower.on_status(Status.model_validate_json(message.payload))
        case "subject":
            return camera.follower.on_subject(SubjectMessage.model_validate_json(message.payload))
        case "withheld":
            return [Header.model_validate_json(message.payload)]
        case "picture":
            camera.picture = message.payload
        case "keyframe":
            fields, jpeg, camera.picture = json.loads(message.payload), camera.picture, b""
            # If its picture was lost, the next status shows that a keyframe is missing.
            if isinstance(fields, dict) and fields.pop("crc32", None) == zlib.crc32(jpeg):
                return camera.follower.on_keyframe(Keyframe(Header.model_validate(fields), jpeg))
    return []


def _on_reply(camera: _CameraChannel, frames: list[bytes]) -> list[Update]:
    reply = Reply.model_validate_json(frames[0])
    keyframe = Keyframe(Header.model_validate_json(frames[1]), frames[2]) if len(frames) == 3 else None
    if reply.request == camera.asked:
        camera.asked, camera.due_seconds = None, 0.0
    return camera.follower.on_reply(reply, keyframe)

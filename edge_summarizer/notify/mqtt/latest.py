"""Keeps each camera's latest picture and status on the broker, and clears a picture that was erased."""

import json
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from edge_summarizer.messages.message import Header, Keyframe, Status
from edge_summarizer.messages.protocol import Request
from edge_summarizer.messages.topics import STATUS_EVERY_SECONDS
from edge_summarizer.notify.cameras import LocalCamera
from edge_summarizer.notify.drawing import fitted
from edge_summarizer.notify.mqtt.publisher import Publisher, QueuedMessage
from edge_summarizer.notify.state import AlertState


@dataclass
class _LastPublished:
    picture: tuple[str, int] | None = None
    essentials: object = None
    """The fields of the status whose change is worth a message on a metered link."""
    status_due_seconds: float = 0.0


class LatestPictures:
    def __init__(self, publisher: Publisher, state: AlertState) -> None:
        self._publisher, self._state = publisher, state
        self._sent: defaultdict[str, _LastPublished] = defaultdict(_LastPublished)

    def start_over(self) -> None:
        """The next refresh sends each camera's picture and status again."""
        self._sent.clear()

    def on_keyframe(self, keyframe: Keyframe) -> None:
        header, publisher = keyframe.header, self._publisher
        if publisher.has_room:
            self._sent[header.camera].picture = (header.series, header.sequence)
            # Home Assistant needs the JPEG bare, so the header goes apart, with a checksum that pairs them.
            fields = json.loads(header.to_json()) | {"crc32": zlib.crc32(keyframe.jpeg)}
            self._retain_picture(header.camera, keyframe)
            topic = publisher.topic(header.camera, "keyframe")
            publisher.queue.append(QueuedMessage(topic, json.dumps(fields).encode()))

    def refresh(self, cameras: Iterable[LocalCamera]) -> None:
        for name, note in self._state.recall_all("retained/").items():
            # `forget` takes the time out of the note of a picture that it has erased.
            if "time" not in note:
                self._clear_picture(name, note["series"], note["sequence"])
        for camera in cameras:
            if (status := camera.live_status) and not camera.is_behind:
                self._refresh_picture(camera, status)
                self._refresh_status(camera.name, status)

    def _refresh_picture(self, camera: LocalCamera, status: Status) -> None:
        sent, series, newest = self._sent[camera.name], status.series, status.sequence
        is_shown = sent.picture and sent.picture[0] == series and sent.picture[1] >= newest
        if status.newest_gone:
            self._clear_picture(camera.name, series, newest)
        elif newest and not is_shown and self._publisher.has_room:
            sent.picture = (series, newest)
            request = Request(series=series, after=newest - 1).to_json()
            camera.forwarder.ask("latest", request, partial(self._on_fetched, camera.name))

    def _refresh_status(self, camera: str, status: Status) -> None:
        sent, queue = self._sent[camera], self._publisher.queue
        topic, span = self._publisher.topic(camera, "status"), status.span and status.span.number
        essentials = (status.series, status.sequence, status.camera_up, status.frozen, status.blind, span)
        is_due = essentials != sent.essentials or time.monotonic() >= sent.status_due_seconds
        # It queues behind the pictures that it counts, or an office would ask for them as well.
        if is_due and all(each.topic != topic for each in queue):
            sent.essentials, sent.status_due_seconds = essentials, time.monotonic() + STATUS_EVERY_SECONDS
            queue.append(QueuedMessage(topic, status.to_json(), retain=True))

    def _on_fetched(self, camera: str, frames: list[bytes]) -> None:
        if len(frames) == 3:
            self._retain_picture(camera, Keyframe(Header.model_validate_json(frames[1]), frames[2]))

    def _retain_picture(self, camera: str, keyframe: Keyframe) -> None:
        """The note lets `forget` tell whether the broker has a picture that must go."""
        header, publisher = keyframe.header, self._publisher
        topic, note = (
            publisher.topic(camera, "picture"),
            {"series": header.series, "sequence": header.sequence},
        )
        if self._state.recall(f"retained/{camera}") != note:
            shown = {"time": header.time.timestamp(), "subjects": [each.id for each in header.subjects]}
            self._state.note(f"retained/{camera}", note | shown)
            publisher.retained.pop(topic, None)
            jpeg = fitted(keyframe.jpeg, publisher.connection.room(topic))
            publisher.queue.append(QueuedMessage(topic, jpeg, retain=True))

    def _clear_picture(self, camera: str, series: str, sequence: int) -> None:
        publisher = self._publisher
        topic, note = publisher.topic(camera, "picture"), self._state.recall(f"retained/{camera}", {})
        # A status may be older than the picture that we sent last.
        is_outdated = note.get("series") == series and note["sequence"] > sequence
        if topic not in publisher.retained and not is_outdated:
            publisher.retained[topic] = b""
            self._state.note(f"retained/{camera}", {"series": series, "sequence": sequence})
            publisher.queue = deque(each for each in publisher.queue if each.topic != topic)
            publisher.queue.append(QueuedMessage(topic, b"", retain=True))

"""Keeps each camera's sensors on the broker up to date, and announces them to Home Assistant."""

import time
from collections.abc import Iterable, Mapping

from edge_summarizer.messages.topics import OFFLINE, ONLINE
from edge_summarizer.notify.cameras import LocalCamera
from edge_summarizer.notify.mqtt.home_assistant import (
    Layout,
    discovery,
    first_format_topic,
    sensors,
    site_discovery,
)
from edge_summarizer.notify.mqtt.publisher import Publisher
from edge_summarizer.notify.state import AlertState

# Home Assistant must have removed an entity before the same one is announced on another topic.
REMOVAL_SECONDS = 5.0


class Entities:
    """The layouts outlast a restart, so that a camera which has gone can still be switched off."""

    def __init__(self, publisher: Publisher, state: AlertState, announces: bool) -> None:
        self.announces = announces
        self._publisher, self._site, self._state = publisher, publisher.site, state
        noted = state.recall(f"layouts/{self._site}", {})
        self._layouts = {camera: Layout(*map(tuple, layout)) for camera, layout in noted.items()}
        self._announced: set[str] = set()
        self._announce_due_seconds = 0.0

    def start_over(self) -> None:
        """The next refresh announces every camera again."""
        self._announced.clear()

    def refresh(self, cameras: Mapping[str, LocalCamera]) -> None:
        self._remove_first_format_entities()
        if self.announces:
            for topic, config in site_discovery(self._site).items():
                self._publisher.retain(topic, config)
        for name, camera in cameras.items():
            if status := camera.live_status:
                self._note_layout(name, Layout(status.zones, status.lines))
        for name in self._layouts:
            self._announce(name)
            self._publish_states(name, cameras.get(name))

    def _publish_states(self, name: str, camera: LocalCamera | None) -> None:
        publisher, status = self._publisher, camera.live_status if camera else None
        for sensor in sensors(self._layouts[name], status, camera.present.values() if camera else ()):
            if sensor.state:
                publisher.retain(publisher.topic(name, *sensor.path), sensor.state)
        publisher.retain(publisher.topic(name, "available"), ONLINE if status else OFFLINE)

    def _note_layout(self, camera: str, layout: Layout) -> None:
        """A zone or a line that has gone takes its entities and their states along."""
        if layout == self._layouts.get(camera):
            return
        old = self._layouts.get(camera, Layout())
        self._remove(discovery(self._site, camera, old).keys() - discovery(self._site, camera, layout))
        for sensor in {*sensors(old)} - {*sensors(layout)}:
            self._publisher.retain(self._publisher.topic(camera, *sensor.path), b"")
        self._layouts[camera] = layout
        self._state.note(f"layouts/{self._site}", self._layouts)
        self._announced.discard(camera)

    def _remove_first_format_entities(self) -> None:
        """This ends the migration of `notify.sqlite`, which has noted the cameras but had no broker."""
        if old := self._state.recall(f"first format/{self._site}"):
            for camera, zones in old.items():
                self._remove(map(first_format_topic, discovery(self._site, camera, Layout(zones))))
            self._state.note(f"first format/{self._site}", None)
            self._announce_due_seconds = time.monotonic() + REMOVAL_SECONDS

    def _announce(self, camera: str) -> None:
        is_due = camera not in self._announced and time.monotonic() >= self._announce_due_seconds
        if self.announces and is_due:
            self._announced.add(camera)
            for topic, config in discovery(self._site, camera, self._layouts[camera]).items():
                self._publisher.connection.publish(topic, config, retain=True, qos=1)

    def _remove(self, topics: Iterable[str]) -> None:
        for topic in topics:
            self._publisher.connection.publish(topic, b"", retain=True, qos=1)

"""The site's cameras: a link to each daemon, and what was last heard from it."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
import zmq

from edge_summarizer.delivery.follower import Follower, Position, Step, Visits
from edge_summarizer.delivery.inbox import Inbox
from edge_summarizer.delivery.keys import KeyPair
from edge_summarizer.delivery.link import Link, Source
from edge_summarizer.delivery.names import Names
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.messages.message import Keyframe, Status, SubjectMessage, Visit
from edge_summarizer.messages.protocol import Reply, Series
from edge_summarizer.notify.config import NotifyConfig

log = logging.getLogger(__name__)

# Three status messages.
SILENT_S = 15.0
LOOK_EVERY_S = 2.0
SERVICE_FOLDERS = Path("/var/lib/edge-summarizer")


class Camera(Follower):
    """A follower that also knows the present. Until its daemon answers, `name` is a guess."""

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        source: Source,
        keys: KeyPair | None,
        inbox: Inbox | None,
    ) -> None:
        # A camera that is new to us is followed from now on, so that its past reaches no phone.
        self._received: dict[str, Position] = inbox.positions if inbox else {}
        super().__init__(self._received, inbox.cameras if inbox else frozenset())
        self.status: Status | None = None
        self.present: dict[int, Visit] = {}
        self._series: list[Series] = []
        self._heard_s = time.monotonic()
        self.link = Link(context, source, keys, self)
        known = {holder: name for name, holder in inbox.name_holders.items()} if inbox else {}
        self.name = known.get(self.link.name) or (source.folder.name if source.folder else self.link.name)

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard_s > SILENT_S

    @property
    def live_status(self) -> Status | None:
        return None if self.is_silent else self.status

    @property
    def is_behind(self) -> bool:
        """Whether its daemon has pictures that we are still to get."""
        if not (status := self.live_status):
            return False
        newest = [*((each.id, each.newest) for each in self._series), (status.series, status.sequence)]
        return any(self._received.get(series, Position()).sequence < number for series, number in newest)

    def on_status(self, status: Status) -> list[Step]:
        self._hear(status)
        return super().on_status(status)

    def on_subject(self, message: SubjectMessage) -> list[Step]:
        self.present[message.id] = message.visit
        if message.event == "left":
            del self.present[message.id]
        return super().on_subject(message)

    def on_reply(self, reply: Reply, keyframe: Keyframe | None) -> list[Step]:
        self._series, steps = reply.offered, super().on_reply(reply, keyframe)
        # A reply may have been overtaken by live messages, so it only stands in for the first of them.
        if self.live_status:
            return steps
        self._hear(status := reply.status)
        # Storing no visits notes the series, so that after a crash the camera does not count as new again.
        return [*steps, Visits(status.camera, status.series, 0, []), status]

    def _hear(self, status: Status) -> None:
        self.status, self._heard_s = status, time.monotonic()
        self.present = {visit.id: visit for visit in status.present}


class Cameras:
    """Those that the config names, or else all that have a state folder in the usual places, now or later."""

    def __init__(self, config: NotifyConfig, inbox: Inbox | None) -> None:
        self.all: list[Camera] = []
        self._inbox = inbox
        self._keys = KeyPair.read(config.secret_key_file) if config.secret_key_file else None
        self._context = zmq.Context()
        self._sources: set[str] = set()
        self._names = Names(self._sources, inbox)
        self._refused: set[Path] = set()
        self._look_due_s = float("inf") if config.cameras else 0.0
        for place, each in enumerate(config.cameras):
            try:
                self._add(Source(each.source, server_key=each.server_key))
            except UserError as error:
                self.close()
                raise ConfigError(f"cameras[{place}]: {error}") from None
        self._look_on_host()

    @property
    def answered(self) -> dict[str, Camera]:
        return {camera.name: camera for camera in self.all if camera.status}

    @property
    def zones(self) -> dict[str, tuple[str, ...]]:
        return {camera.name: camera.status.zones for camera in self.all if camera.status}

    def register(self, poller: zmq.Poller) -> None:
        for camera in self.all:
            camera.link.register(poller)

    def work(self) -> Iterator[tuple[Camera, Step, bool]]:
        """What has arrived, once it is stored, and whether it is part of a backlog."""
        self._look_on_host()
        for camera in self.all:
            was_behind = camera.is_behind
            for raw in camera.link.work():
                step = self._names.apply(camera.link.name, raw)
                if isinstance(step, Status):
                    camera.name = step.camera
                if self._inbox:
                    self._inbox.keep(step)
                yield camera, step, was_behind or camera.is_behind

    def close(self) -> None:
        for camera in self.all:
            camera.link.close()
        self._context.destroy(linger=0)

    def _add(self, source: Source) -> None:
        camera = Camera(self._context, source, self._keys if source.server_key else None, self._inbox)
        if camera.link.name in self._sources:
            camera.link.close()
        else:
            self._sources.add(camera.link.name)
            self.all.append(camera)

    def _look_on_host(self) -> None:
        if time.monotonic() < self._look_due_s:
            return
        self._look_due_s = time.monotonic() + LOOK_EVERY_S
        for folder in host_folders():
            if str(folder) not in self._sources:
                try:
                    self._add(Source(folder))
                    log.info("Following %s", folder)
                except UserError as error:
                    if folder not in self._refused:
                        log.warning("%s", error)
                    self._refused.add(folder)


def host_folders() -> list[Path]:
    """Where a daemon has run. `check` and `prepare` may leave a folder, but no ledger."""
    folders = []
    for root in (platformdirs.user_state_path("edge-summarizer"), SERVICE_FOLDERS):
        with suppress(OSError):
            folders += sorted(filter(_may_hold_camera, root.iterdir()))
    return folders


def _may_hold_camera(folder: Path) -> bool:
    try:
        return (folder / "ledger").exists()
    except PermissionError:
        return True

"""The cameras and the brokers that `notify` follows."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
import zmq

from edge_summarizer.delivery.broker import Broker, is_broker
from edge_summarizer.delivery.broker_link import BrokerLink
from edge_summarizer.delivery.follower import Position, Update
from edge_summarizer.delivery.keys import KeyPair
from edge_summarizer.delivery.link import Source
from edge_summarizer.delivery.names import Names
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.files import identity
from edge_summarizer.messages.message import Status
from edge_summarizer.messages.modes import FIRST_MODE, Mode
from edge_summarizer.notify.cameras import FollowedCamera, LocalCamera, RemoteCamera
from edge_summarizer.notify.config import CameraSource, NotifyConfig, read_secret
from edge_summarizer.notify.copies import Copies

log = logging.getLogger(__name__)

LOOK_EVERY_SECONDS = 2.0
SERVICE_FOLDERS = Path("/var/lib/edge-summarizer")


class Sources:
    """Those that the config names, or else every state folder in the usual places, now or later."""

    def __init__(
        self,
        config: NotifyConfig,
        copies: Copies | None = None,
        positions: dict[str, Position] | None = None,
        known: frozenset[str] = frozenset(),
        mode_at: Callable[[float], Mode] = lambda _: FIRST_MODE,
    ) -> None:
        """The cameras that are `known` are caught up with, from `positions`."""
        self.local: list[LocalCamera] = []
        self.remote: dict[str, RemoteCamera] = {}
        self.brokers: list[BrokerLink] = []
        self._positions, self._known, self._mode_at = {} if positions is None else positions, known, mode_at
        self._keys = KeyPair.read(config.secret_key_file) if config.secret_key_file else None
        self._context = zmq.Context()
        self._followed: set[str] = set()
        inbox = copies.inbox if copies else None
        self._names = Names(self._followed, inbox, copies.keep_name if copies else None)
        self._earlier_names = {source: name for name, source in inbox.name_holders.items()} if inbox else {}
        self._refused: set[Path] = set()
        self._look_due_seconds = float("inf") if config.cameras else 0.0
        for place, each in enumerate(config.cameras):
            try:
                if is_broker(each.source):
                    self._add_broker(each, f"cameras[{place}]")
                else:
                    self._add(Source(each.source, server_key=each.server_key))
            except UserError as error:
                self.close()
                raise ConfigError(f"cameras[{place}]: {error}") from None
        self._look_on_host()

    @property
    def cameras(self) -> list[FollowedCamera]:
        return [*self.local, *self.remote.values()]

    @property
    def answered(self) -> dict[str, LocalCamera]:
        return {camera.name: camera for camera in self.local if camera.status}

    @property
    def have_all_answered(self) -> bool:
        """Never with a broker, where another site may appear at any time."""
        return bool(self.local) and not self.brokers and all(camera.status for camera in self.local)

    @property
    def statuses(self) -> dict[str, Status]:
        """By each name that a rule may use. Cameras of one name at several sites count as one."""
        found: dict[str, Status] = {}
        for camera in self.cameras:
            for name in camera.origin.names:
                if status := camera.status:
                    other = found.get(name, status)
                    both = {"zones": other.zones + status.zones, "lines": other.lines + status.lines}
                    found[name] = status.model_copy(update=both)
        return found

    def register(self, poller: zmq.Poller) -> None:
        for camera in self.local:
            camera.link.register(poller)
        for link in self.brokers:
            link.register(poller)

    def work(self) -> Iterator[tuple[FollowedCamera, Update, bool]]:
        """What has arrived, and whether it is part of a backlog."""
        self._look_on_host()
        were_behind = {camera for camera in self.cameras if camera.is_behind}
        arrived: list[tuple[FollowedCamera, str, Update]] = []
        for local in self.local:
            arrived += [(local, local.link.name, update) for update in local.link.work()]
        for link in self.brokers:
            arrived += [(self.remote[source], source, update) for source, update in link.work()]
        for camera, source, raw in arrived:
            update = self._names.apply(source, raw)
            if isinstance(update, Status):
                camera.name = update.camera
            yield camera, update, camera in were_behind or camera.is_behind

    def close(self) -> None:
        for camera in self.local:
            camera.link.close()
        for link in self.brokers:
            link.close()
        self._context.destroy(linger=0)

    def _add(self, source: Source) -> None:
        keys = self._keys if source.server_key else None
        camera = LocalCamera(self._context, source, keys, self._positions, self._known, self._mode_at)
        camera.name = self._earlier_names.get(camera.link.name, camera.name)
        if camera.link.name in self._followed:
            camera.link.close()
        else:
            self._followed.add(camera.link.name)
            self.local.append(camera)

    def _add_broker(self, source: CameraSource, key: str) -> None:
        def follow(site: str, name: str) -> RemoteCamera:
            camera = RemoteCamera(link, site, name, self._positions, self._known)
            camera.name = self._earlier_names.get(source_name := link.source_of(site, name), name)
            self.remote[source_name] = camera
            return camera

        password = read_secret(source.password_file, f"{key}.password_file") if source.password_file else None
        link = BrokerLink(Broker.parse(source.source, None, password, source.ca_file), follow)
        if link.name in self._followed:
            link.close()
        else:
            self._followed.add(link.name)
            self.brokers.append(link)

    def _look_on_host(self) -> None:
        if time.monotonic() < self._look_due_seconds:
            return
        self._look_due_seconds = time.monotonic() + LOOK_EVERY_SECONDS
        for folder in host_folders():
            if str(folder) not in self._followed:
                self._drop_if_moved_to(folder)
                try:
                    self._add(Source(folder))
                    log.info("Following %s", folder)
                except UserError as error:
                    if folder not in self._refused:
                        log.warning("%s", error)
                    self._refused.add(folder)

    def _drop_if_moved_to(self, folder: Path) -> None:
        """A renamed camera takes its folder along, and its old name must not be reported as down."""
        for camera in list(self.local):
            if camera.folder and camera.folder_identity == identity(folder) and not identity(camera.folder):
                log.info("%s has moved to %s", camera.folder, folder)
                camera.link.close()
                self.local.remove(camera)
                self._followed.remove(camera.link.name)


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

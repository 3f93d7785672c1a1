"""What was last heard from one camera, over its own sockets or through a broker."""

import time
from collections.abc import Callable

import zmq

from edge_summarizer.delivery.broker_link import BrokerLink
from edge_summarizer.delivery.follower import FetchedVisits, Follower, Position, Update
from edge_summarizer.delivery.forwarding import Forwarder
from edge_summarizer.delivery.keys import KeyPair
from edge_summarizer.delivery.link import Link, Source
from edge_summarizer.files import identity
from edge_summarizer.messages.message import Keyframe, Status, SubjectMessage, Visit
from edge_summarizer.messages.modes import Mode, ModeHistory
from edge_summarizer.messages.protocol import Reply, Series
from edge_summarizer.messages.topics import STATUS_EVERY_SECONDS
from edge_summarizer.notify.routes import EventSource

# A daemon counts as silent when three of its status messages have not come.
SILENT_SECONDS = 15.0


class FollowedCamera(Follower):
    """A follower that also knows the present. Until its daemon answers, `name` is a guess."""

    def __init__(self, positions: dict[str, Position], known: frozenset[str], name: str) -> None:
        """A camera that is not `known` is followed from now on, so that its past reaches no phone."""
        super().__init__(positions, known)
        self.name = name
        self.status: Status | None = None
        self.present: dict[int, Visit] = {}
        self._series: list[Series] = []
        self._heard_seconds = time.monotonic()
        self._is_status_current = False

    @property
    def origin(self) -> EventSource:
        raise NotImplementedError

    @property
    def forwarder(self) -> Forwarder:
        raise NotImplementedError

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard_seconds > SILENT_SECONDS

    @property
    def live_status(self) -> Status | None:
        return None if self.is_silent else self.status

    @property
    def clock(self) -> float:
        """The present in Unix seconds, by the camera's clock if it has been heard."""
        return (
            self.status.time.timestamp() + time.monotonic() - self._heard_seconds
            if self.status
            else time.time()
        )

    @property
    def is_behind(self) -> bool:
        """Whether its daemon has pictures that we are still to get."""
        if not (status := self.live_status):
            return False
        newest = [*((each.id, each.newest) for each in self._series), (status.series, status.sequence)]
        return any(self._positions.get(series, Position()).sequence < number for series, number in newest)

    def start_over(self) -> None:
        super().start_over()
        self._is_status_current = False

    def on_status(self, status: Status) -> list[Update]:
        updates = super().on_status(status)
        self._hear(status)
        return updates

    def on_subject(self, message: SubjectMessage) -> list[Update]:
        self.present[message.id] = message.visit
        if message.event == "left":
            del self.present[message.id]
        return super().on_subject(message)

    def on_reply(self, reply: Reply, keyframe: Keyframe | None) -> list[Update]:
        self._series, updates = reply.offered, super().on_reply(reply, keyframe)
        # A reply may have been overtaken by live messages, so it only stands in for the first of them.
        if self._is_status_current and self.live_status:
            return updates
        self._hear(status := reply.status)
        # Storing no visits notes the series, so that after a crash the camera does not count as new again.
        return [*updates, FetchedVisits(status.camera, status.series, 0, []), status]

    def _hear(self, status: Status) -> None:
        self.status, self._heard_seconds, self._is_status_current = status, time.monotonic(), True
        self.present = {visit.id: visit for visit in status.present}


class LocalCamera(FollowedCamera):
    """A camera of this site, with a link of its own."""

    def __init__(
        self,
        context: zmq.Context[zmq.Socket[bytes]],
        source: Source,
        keys: KeyPair | None,
        positions: dict[str, Position],
        known: frozenset[str],
        mode_at: Callable[[float], Mode],
    ) -> None:
        super().__init__(positions, known, "")
        self.link = Link(context, source, keys, self)
        self.name = source.folder.name if source.folder else self.link.name
        self.folder, self._mode_at = source.folder, mode_at
        self.folder_identity = self.folder and identity(self.folder)

    @property
    def origin(self) -> EventSource:
        return EventSource(self.name, self.name, frozenset([self.name]), self._mode_at)

    @property
    def forwarder(self) -> Forwarder:
        return self.link.forwarder


class RemoteCamera(FollowedCamera):
    """A camera of another site, whose `notify` passes it on through a broker."""

    def __init__(
        self, link: BrokerLink, site: str, name: str, positions: dict[str, Position], known: frozenset[str]
    ) -> None:
        super().__init__(positions, known, name)
        self.link, self.site, self.own_name = link, site, name

    @property
    def origin(self) -> EventSource:
        label, modes = f"{self.site}/{self.own_name}", self.link.modes.get(self.site, ModeHistory())
        now = max(self.clock, time.time())
        return EventSource(
            self.name, label, frozenset([self.own_name, label]), lambda then: modes.mode_at(then, now)
        )

    @property
    def forwarder(self) -> Forwarder:
        return self.link.forwarder(self.site, self.own_name)

    @property
    def is_silent(self) -> bool:
        is_overdue = time.monotonic() - self._heard_seconds > 2.5 * STATUS_EVERY_SECONDS
        return is_overdue or not self.link.reaches(self.site, self.own_name)

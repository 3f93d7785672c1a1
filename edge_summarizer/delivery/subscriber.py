"""Receive every keyframe of any number of cameras, once and in order.

with Subscriber(["/var/lib/edge-summarizer/gate"], folder=Path("received")) as subscriber:
    for event in subscriber:
        if isinstance(event, Keyframe):
            print(event.header.camera, event.header.sequence, len(event.jpeg))
"""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self

import zmq

from edge_summarizer.delivery.broker import Broker, is_broker
from edge_summarizer.delivery.broker_link import BrokerLink
from edge_summarizer.delivery.follower import Follower, Position, Update
from edge_summarizer.delivery.inbox import Inbox
from edge_summarizer.delivery.keys import KeyPair
from edge_summarizer.delivery.link import Link, Source
from edge_summarizer.delivery.names import Names
from edge_summarizer.messages.message import Gap, Header, Keyframe, Status, SubjectMessage

__all__ = ["Broker", "Event", "Gap", "Header", "Keyframe", "Source", "Status", "SubjectMessage", "Subscriber"]

Event = Keyframe | Gap | Status | SubjectMessage

TICK_SECONDS = 0.5


class Subscriber:
    """It works only inside `receive`, so a slow caller just falls behind. Use it from one thread."""

    def __init__(
        self,
        sources: Sequence[str | Path | Source | Broker],
        *,
        folder: Path | str | None = None,
        after: Mapping[str, int | Header] | None = None,
        from_now: bool = False,
        secret_key_file: Path | str | None = None,
        subjects: bool = False,
        keep_days: float = math.inf,
        keep_bytes: float = math.inf,
    ) -> None:
        """
        sources: each is a daemon's state folder on this host, its endpoint, or an MQTT broker.
        folder: stores each keyframe before it is returned, and is where a later run resumes from.
        after: for callers who keep their own record, the header last handled in each series, or its number.
        from_now: leave out what a camera has already stored, unless `folder` has heard from it before.
        secret_key_file: our CURVE key. Each endpoint then needs its `server_key`.
        subjects: also return a `SubjectMessage` when one arrives, changes or leaves.
        keep_days, keep_bytes: beyond either, the pictures that came first are deleted from `folder`.
        """
        self._wants_subjects = subjects
        keys = KeyPair.read(Path(secret_key_file)) if secret_key_file else None
        self._inbox = Inbox(Path(folder), keep_days, keep_bytes) if folder else None
        positions = self._inbox.positions if self._inbox else {}
        for series, last in (after or {}).items():
            position = positions.setdefault(series, Position())
            if isinstance(last, Header):
                position.pass_to(last)
            else:
                position.sequence = max(position.sequence, last)
        resume_only = (self._inbox.cameras if self._inbox else frozenset()) if from_now else None
        new_follower = partial(Follower, positions, resume_only)
        self._updates: deque[Update] = deque()
        self._context = zmq.Context()
        self._links: list[Link | BrokerLink] = []
        try:
            for each in [sources] if isinstance(sources, str | Path) else sources:
                source = Broker.parse(each) if isinstance(each, str) and is_broker(each) else each
                if isinstance(source, Broker):
                    self._links.append(BrokerLink(source, lambda *_: new_follower()))
                else:
                    source = source if isinstance(source, Source) else Source(source)
                    self._links.append(Link(self._context, source, keys, new_follower()))
            self._names = Names([link.name for link in self._links], self._inbox)
        except BaseException:
            self.close()
            raise

    def receive(self, timeout_s: float = math.inf) -> Event | None:
        """The next event, or None if none came in time."""
        deadline_seconds = time.monotonic() + timeout_s
        while (event := self._next_event()) is None:
            self._work(min(TICK_SECONDS, max(0.0, deadline_seconds - time.monotonic())))
            if time.monotonic() >= deadline_seconds:
                return self._next_event()
        return event

    def __iter__(self) -> Iterator[Event]:
        while event := self.receive():
            yield event

    def close(self) -> None:
        while self._links:
            self._links.pop().close()
        self._context.destroy(linger=0)
        if self._inbox:
            self._inbox.close()
            self._inbox = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _next_event(self) -> Event | None:
        while self._updates:
            if self._inbox:
                self._inbox.keep(self._updates[0])
            # It leaves the queue only now, so a caller who frees disk space after an error loses nothing.
            update = self._updates.popleft()
            if isinstance(update, Event) and (self._wants_subjects or not isinstance(update, SubjectMessage)):
                return update
        return None

    def _work(self, timeout_s: float) -> None:
        poller = zmq.Poller()
        for link in self._links:
            link.register(poller)
        poller.poll(math.ceil(timeout_s * 1000))
        for link in self._links:
            found = (
                link.work()
                if isinstance(link, BrokerLink)
                else [(link.name, update) for update in link.work()]
            )
            self._updates += (self._names.apply(*each) for each in found)
        if self._inbox:
            self._inbox.prune()

"""The pictures that `notify` has received: in its folder, or in memory where they cannot be stored."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_summarizer.config.schema import RetentionConfig
from edge_summarizer.delivery.follower import Update
from edge_summarizer.delivery.inbox import Inbox
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Keyframe
from edge_summarizer.notify.alert import Alert
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.picture import Picture
from edge_summarizer.store.store import StoreError

log = logging.getLogger(__name__)

MEMORY_BYTES = 32_000_000
RETRY_SECONDS = 10.0


class Copies:
    """A subscriber's folder whose failure stops nothing. The senders' threads only read."""

    def __init__(self, folder: Path, retention: RetentionConfig) -> None:
        self.folder, self._retention = folder, retention
        self.inbox: Inbox | None = None
        self.is_failing = False
        self._in_memory: dict[tuple[str, int | None, int | None], Keyframe] = {}
        self._retry_seconds = 0.0
        self.prune()

    def remember(self, keyframe: Keyframe, subject: int | None = None) -> None:
        """Holds a keyframe until `keep` has stored it, or a subject's early picture, which is not stored."""
        self._in_memory[keyframe.header.series, keyframe.header.sequence or None, subject] = keyframe
        while sum(len(each.jpeg) for each in self._in_memory.values()) > MEMORY_BYTES:
            del self._in_memory[next(iter(self._in_memory))]

    def keep(self, update: Update) -> None:
        if self.inbox:
            with self._outlasting_the_disk():
                self.inbox.keep(update)
                if isinstance(update, Keyframe):
                    self._in_memory.pop((update.header.series, update.header.sequence, None), None)
                    if self.is_failing:
                        log.info("Pictures are being stored again")
                    self.is_failing = False

    def keep_name(self, name: str, source: str) -> None:
        if self.inbox:
            with self._outlasting_the_disk():
                self.inbox.keep_name(name, source)

    def prune(self) -> None:
        """Also opens the folder, if that has not worked yet."""
        if time.monotonic() >= self._retry_seconds:
            with self._outlasting_the_disk():
                self.inbox = self.inbox or Inbox(self.folder, self._retention.days, self._retention.size)
                self.inbox.prune()

    def keyframe(self, alert: Alert) -> Keyframe | None:
        subject = alert.subject if alert.pictured and not alert.sequence else None
        if found := self._in_memory.get((alert.series, alert.sequence, subject)):
            return found
        for picture in self.stored([alert]):
            with suppress(OSError):
                return Keyframe(picture.header, picture.path.read_bytes())
        return None

    def stored(self, alerts: Iterable[Alert]) -> list[Picture]:
        """The pictures of these alerts that are in the folder, each once."""
        wanted = dict.fromkeys((each.series, each.sequence) for each in alerts if each.sequence)
        with suppress(UserError), read_catalog(self.folder) as catalog:
            ids = [row for series, number in wanted for row in catalog.ids_after(series, number - 1)[:1]]
            pictures = catalog.pictures(list(dict.fromkeys(ids)))
            return [each for each in pictures if (each.header.series, each.header.sequence) in wanted]
        return []

    def close(self) -> None:
        if self.inbox:
            self.inbox.close()

    @contextmanager
    def _outlasting_the_disk(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            if not self.is_failing:
                log.error("Alerts go on, but their pictures are not stored. %s", error)
            self.is_failing, self._retry_seconds = True, time.monotonic() + RETRY_SECONDS

"""All that the daemon needs to deliver keyframes: store, publish, report, and let subscribers catch up."""

import logging
import mmap
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import zmq

from edge_summarizer.config.schema import Config, SelectConfig
from edge_summarizer.delivery.catch_up import answer
from edge_summarizer.delivery.early import EarlyPictures
from edge_summarizer.delivery.payloads import LARGE_PICTURE_BYTES, Payload, picture_payload
from edge_summarizer.delivery.sockets import Access, Sockets
from edge_summarizer.messages.message import Header, Keyframe, LineCount, State, Status, SubjectMessage, topic
from edge_summarizer.messages.protocol import ProvenRequest, Refusal
from edge_summarizer.store.clock import HOST_CLOCKS, Clocks
from edge_summarizer.store.damage import damage_count
from edge_summarizer.store.records import series_folder
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.store.store import picture_path

log = logging.getLogger(__name__)

STATUS_EVERY_SECONDS = 4
LOG_WITHHELD_EVERY_SECONDS = 600
# A request has at most the peer's identity, a REQ socket's request id, an empty frame, and its body.
MAX_REQUEST_FRAMES = 4


@dataclass(frozen=True)
class Counts:
    """`withheld`, `unstored` and `pruned` count pictures since this start. `damaged` counts records."""

    withheld: int
    unstored: int
    pruned: int
    damaged: int
    store_bytes: int
    store_failing: bool


class Outbox:
    """Holds the state folder's lock and its sockets until it is closed. Any thread may call it."""

    def __init__(self, config: Config, clocks: Clocks = HOST_CLOCKS) -> None:
        access = Access(config.publish)
        self._folder, self._clocks = config.state_dir, clocks
        self.set_zones_and_lines(config.select)
        self._crossings: Counter[tuple[str, str, str]] = Counter()
        self._last_unstored = 0
        self.recorder = StateRecorder(config, clocks)
        try:
            self._sockets = Sockets(access, config.state_dir)
        except BaseException:
            self.recorder.close()
            raise
        self._early = EarlyPictures(config.state_dir, config.retention.size)
        self._retention_seconds = config.retention.days * 86400
        self.answer_video: Callable[[bytes], list[bytes] | None] = lambda request: None
        """Is offered each catch-up request first, and answers those for video. None passes it on."""
        self._lock = threading.Lock()
        self._was_failing = self.recorder.is_failing
        self._camera_up = self._frozen = self._blind = self._is_closed = False
        self._status_due_seconds = self._log_due_seconds = 0.0
        self._unlogged: list[datetime] = []
        self._mapped: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._update_status()
        self._server = threading.Thread(target=self._serve_catch_up, name="catch-up", daemon=True)
        self._server.start()

    def set_zones_and_lines(self, select: SelectConfig) -> None:
        """The zones and lines that the status lists from now on."""
        self._zones, self._lines = tuple(select.zones), tuple(select.lines)

    def send(self, keyframe: Keyframe) -> Header | None:
        """Stores a keyframe, then publishes it. Returns None if the budget withheld it."""
        with self._lock:
            now_seconds = self.recorder.clock.now_seconds()
            unstored = self.recorder.unstored
            header = self.recorder.record(keyframe, now_seconds)
            if header and self.recorder.unstored > unstored:
                self._last_unstored = header.sequence
            self._update_status()
            if header:
                self._publish(header, self._payload(header, keyframe.jpeg))
                self._early.replace_by(header)
            else:
                self._publish_withheld(keyframe.header)
                self._unlogged.append(keyframe.header.time)
            self._log_withheld(now_seconds)
            self.recorder.prune()
            return header

    def announce(
        self, message: SubjectMessage, picture_of: Callable[[SubjectMessage], Keyframe] | None = None
    ) -> None:
        """Publishes a subject message before it is stored, so that a slow disk delays no alert.

        `picture_of` makes the subject's early picture. It is called if a rule could newly fit the subject.
        """
        with self._lock:
            before = self.recorder.present.get(self.recorder.subject_id(message.id))
            message = self.recorder.note_subject(message)
            for crossing in message.crossed[len(before.crossed) if before else 0 :]:
                self._crossings[crossing.line, crossing.direction, message.kind] += 1
            self._update_status()
            self._sockets.live.send_multipart([topic("subject", message.camera), message.to_json()])
            facts = (message.kind, message.zones, message.crossed)
            is_news = message.event != "left" and facts != (
                before and (before.kind, before.zones, before.crossed)
            )
            if picture_of and is_news:
                self._early.add(picture_of(message), self.recorder.clock.now_seconds())
            self.recorder.keep_visit(message)

    def report(self, camera_up: bool, frozen: bool, activity: bool, blind: bool = False) -> None:
        """Call about once a second. `activity` is whether there was any since the last call."""
        state: State = "down" if not camera_up else "frozen" if frozen else "active" if activity else "quiet"
        with self._lock:
            now_seconds = self.recorder.clock.now_seconds()
            flags = (camera_up, frozen, blind and camera_up)
            has_changed = flags != (self._camera_up, self._frozen, self._blind)
            self._camera_up, self._frozen, self._blind = flags
            self.recorder.observe(state, self._wall_time(), now_seconds, self._blind)
            self._update_status()
            if has_changed or now_seconds >= self._status_due_seconds:
                self._status_due_seconds = now_seconds + STATUS_EVERY_SECONDS
                self._publish_status()
            self._log_withheld(now_seconds)
            self.recorder.tend(now_seconds)
            self._early.prune(self.recorder.clock.ago_seconds(self._retention_seconds), now_seconds)
            if self._was_failing and not self.recorder.is_failing:
                self._sockets.leave_fallback_folder()
            self._was_failing = self.recorder.is_failing
            self._sockets.stay_in_folder()

    def is_view_due(self) -> bool:
        """Whether the budget withheld a changed view, and has room for a picture of it now."""
        with self._lock:
            return self.recorder.is_view_due(self.recorder.clock.now_seconds())

    @property
    def counts(self) -> Counts:
        source = self.recorder
        damaged, size = damage_count(self._folder), source.store.stored_bytes
        return Counts(source.withheld, source.unstored, source.pruned, damaged, size, source.is_failing)

    def close(self) -> None:
        with self._lock:
            if self._is_closed:
                return
            self._is_closed = True
            self._log_withheld(self._log_due_seconds)
        # The catch-up thread may be waiting for the lock.
        self._sockets.close()
        self._server.join()
        self.recorder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _log_withheld(self, now_seconds: float) -> None:
        if self._unlogged and now_seconds >= self._log_due_seconds:
            count = len(self._unlogged)
            first, last = (f"{each(self._unlogged).astimezone():%H:%M:%S}" for each in (min, max))
            when = f"pictures from {first} to {last}" if count > 1 else f"picture at {first}"
            log.info("The budget withheld %d %s", count, when)
            self._unlogged, self._log_due_seconds = [], now_seconds + LOG_WITHHELD_EVERY_SECONDS

    def _wall_time(self) -> datetime:
        return datetime.fromtimestamp(self._clocks.wall_ns() / 1e9, UTC)

    def _status_for(self, request: ProvenRequest) -> Status:
        if request.marks:
            with self._lock:
                if request.series == self.recorder.series:
                    self.recorder.renumber_if_restored(request.marks)
                    self._update_status()
        return self.status

    def _early_picture(self, series: str, subject: int) -> Keyframe | None:
        # The lock also makes a request wait for the picture of a message that has just gone out.
        with self._lock:
            picture = self._early.get(series, subject)
            if picture is None:
                return None
            size = len(picture.header.to_json()) + len(picture.jpeg)
            return picture if self.recorder.admit_early(size, self.recorder.clock.now_seconds()) else None

    def _repair(self) -> bool:
        with self._lock:
            return self.recorder.repair()

    def _publish(self, header: Header, picture: Payload) -> None:
        frames = [topic("keyframe", header.camera), header.to_json(), picture]
        self._sockets.live.send_multipart(frames, copy=False)
        # A large picture that has no file stays in memory while it waits for a stuck subscriber.
        # ZeroMQ limits that queue by its messages, so filling it with statuses bounds its bytes too.
        if isinstance(picture, bytes):
            for _ in range(len(picture) // LARGE_PICTURE_BYTES):
                self._publish_status()

    def _publish_withheld(self, header: Header) -> None:
        """The header alone, so that a rule which needs a score or a change of view still fires."""
        recorder = self.recorder
        subjects = tuple(
            each.model_copy(update={"id": recorder.subject_id(each.id)}) for each in header.subjects
        )
        stamp = {"camera": recorder.camera, "series": recorder.series, "subjects": subjects, "feature": ""}
        self._sockets.live.send_multipart(
            [topic("withheld", recorder.camera), header.model_copy(update=stamp).to_json()]
        )

    def _is_newest_gone(self) -> bool:
        recorder = self.recorder
        path = self._folder / series_folder(recorder.camera, recorder.series) / f"{recorder.newest:06d}.jpg"
        return recorder.newest not in (0, self._last_unstored) and not os.access(path, os.F_OK)

    def _publish_status(self) -> None:
        self._sockets.live.send_multipart([topic("status", self.status.camera), self.status.to_json()])

    def _payload(self, header: Header, jpeg: bytes) -> Payload:
        # Sending has paged the mapped files in. Drop those pages, or a stuck subscriber would hold them.
        for waiting in self._mapped:
            waiting.madvise(mmap.MADV_DONTNEED)
        if len(jpeg) >= LARGE_PICTURE_BYTES:
            with suppress(OSError):
                payload = picture_payload(self._folder / picture_path(header))
                if isinstance(payload, mmap.mmap):
                    self._mapped.add(payload)
                return payload
        return jpeg

    def _update_status(self) -> None:
        # The status is replaced whole, so the catch-up thread reads it without waiting for the lock.
        self.status = Status(
            camera=self.recorder.camera,
            series=self.recorder.series,
            sequence=self.recorder.newest,
            time=self._wall_time(),
            camera_up=self._camera_up,
            frozen=self._frozen,
            blind=self._blind,
            withheld=self.recorder.withheld,
            span=self.recorder.journal.current,
            zones=self._zones,
            lines=self._lines,
            crossings=tuple(
                LineCount(line=line, direction=direction, kind=kind, count=count)
                for (line, direction, kind), count in self._crossings.items()
            ),
            newest_gone=self._is_newest_gone(),
            present=tuple(self.recorder.present.values()) if self._camera_up else (),
        )

    def _serve_catch_up(self) -> None:
        with self._sockets.catch_up as server, suppress(zmq.ContextTerminated):
            while True:
                *envelope, body = server.recv_multipart()
                if len(envelope) < MAX_REQUEST_FRAMES:
                    reply = self.answer_video(body) or answer(
                        body, self._folder, self._status_for, self._repair, self._early_picture
                    )
                    server.send_multipart([*envelope, *reply], copy=False)
                else:
                    server.send_multipart(
                        [envelope[0], Refusal(error="bad request: too many frames").to_json()]
                    )

"""The daemon's thread that copies each visit's packets from a ring into segments."""

import io
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from typing import NamedTuple
from weakref import WeakKeyDictionary

import av

from edge_summarizer.clips.mp4 import Run, copy_packets, encode_frames, frames_of, packets_until
from edge_summarizer.clips.retention import ClipRetention
from edge_summarizer.clips.segments import (
    CLIPS_FOLDER,
    MARGIN_SECONDS,
    Period,
    Segment,
    new_segment,
    periods_of,
)
from edge_summarizer.config.schema import Config
from edge_summarizer.files import FOLDER_MODE, write_whole
from edge_summarizer.messages.message import SubjectMessage
from edge_summarizer.store.clock import DAY_SECONDS
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.video.frame import Orientation
from edge_summarizer.video.packets import Gop, PacketRing
from edge_summarizer.video.waiting import SELF_CONTAINED_CODECS

log = logging.getLogger(__name__)

# The ring must hold the margin before a visit that is announced late, and a whole segment besides.
RING_SECONDS = 20.0
# A segment is written whole, so a crash loses up to this much.
SEGMENT_SECONDS = 10.0
TURN_SECONDS = 1.0
# Segments that follow on share one offset to the wall clock, until the two have drifted this far apart.
LARGEST_DRIFT_SECONDS = 0.5
REPEAT_LOG_SECONDS = 600.0
# For asking whether a subject was erased, whatever else was at its time.
NEVER = datetime.fromtimestamp(0, UTC)


class Feed(NamedTuple):
    """The stream that clips come from at present."""

    ring: PacketRing
    orientation: Orientation
    offset_seconds: float = 0.0
    """How much later it arrives than the watched stream."""


class _Part(NamedTuple):
    """The first packets of a GOP."""

    gop: Gop
    length: int


class ClipRecorder:
    """The main thread tells it of visits. Without `clips` in the config, it only prunes what is there."""

    def __init__(self, config: Config, store: StateRecorder, feed: Callable[[], Feed]) -> None:
        self.unstored = 0
        self.retention = ClipRetention(config.state_dir, config.clips.size if config.clips else inf)
        self.config, self._store, self._feed = config, store, feed
        self._days = min(config.retention.days, config.clips.days if config.clips else inf)
        self._periods: dict[int, list[Period]] = {}
        """What is wanted of each subject, on the monotonic clock."""
        self._written: WeakKeyDictionary[Gop, int] = WeakKeyDictionary()
        self._last: Segment | None = None
        self._to_wall_seconds = self._warn_due = -inf
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="clips", daemon=True)

    def start(self) -> None:
        if self.config.clips:
            # By this folder, `clip` tells a camera that keeps none from one that has none yet.
            with suppress(OSError):
                (self.config.state_dir / CLIPS_FOLDER).mkdir(FOLDER_MODE, exist_ok=True)
        self._thread.start()

    def stop(self) -> None:
        """Writes what has gathered."""
        self._stopping.set()
        self._thread.join(5)

    def note(self, message: SubjectMessage) -> None:
        if self.config.clips:
            visit, ahead = message.visit, _wall_ahead_seconds()
            left = visit.left.timestamp() - ahead if visit.left else None
            with self._lock:
                self._periods[visit.id] = periods_of(visit.arrived.timestamp() - ahead, left)

    def turn(self, is_last: bool = False) -> None:
        try:
            self.retention.prune(self._horizon_seconds())
            if self._periods:
                self._write_due(self._feed(), is_last)
        except OSError as error:
            self._warn(error.strerror or str(error))

    def _run(self) -> None:
        while not self._stopping.wait(TURN_SECONDS):
            self.turn()
        self.turn(is_last=True)

    def _horizon_seconds(self) -> float:
        """Video also goes with the record of its visit, without which `forget` could not find it."""
        return max(
            self._store.clock.ago_seconds(self._days * DAY_SECONDS), self._store.retention.horizon_seconds
        )

    def _write_due(self, feed: Feed, is_last: bool) -> None:
        with self._lock:
            over = time.monotonic() - RING_SECONDS
            self._periods = {key: each for key, each in self._periods.items() if each[-1][1] > over}
            by_subject, late = dict(self._periods), feed.offset_seconds
        periods = [(since + late, until + late) for each in by_subject.values() for since, until in each]
        gops, newest = feed.ring.gops(), feed.ring.newest_due
        is_in_period = any(since <= newest <= until for since, until in periods)
        is_growing = is_in_period and feed.ring.is_flowing and not is_last
        if not (due := list(self._due(gops, periods, is_growing))):
            return
        # This is asked only now, since it reads the index.
        erased = {subject for subject in by_subject if self._store.is_erased(subject, NEVER, NEVER)}
        if erased:
            with self._lock:
                self._periods = {key: each for key, each in self._periods.items() if key not in erased}
            return self._write_due(feed, is_last)
        for parts in due:
            self._written.update(parts)
            self._write(parts, feed)

    def _due(self, gops: Sequence[Gop], periods: Sequence[Period], is_growing: bool) -> Iterator[list[_Part]]:
        """The segments that can be written now: each is long enough, or will not get any longer."""
        parts: list[_Part] = []
        for gop in gops:
            length = _wanted_packets(gop, periods)
            is_wanted = length > self._written.get(gop, 0)
            if parts and not (is_wanted and _continues(parts, gop)):
                yield parts
                parts = []
            if is_wanted:
                parts.append(_Part(gop, length))
        if parts and not is_growing:
            yield parts

    def _write(self, parts: Sequence[_Part], feed: Feed) -> None:
        first = parts[0].gop.packets[0]
        to_wall = _wall_ahead_seconds() + first.due - feed.offset_seconds - first.media_time
        if abs(to_wall - self._to_wall_seconds) > LARGEST_DRIFT_SECONDS:
            self._to_wall_seconds = to_wall
        packets = [
            packet._replace(media_time=packet.media_time + self._to_wall_seconds)
            for gop, length in parts
            for packet in gop.packets[:length]
        ]
        run = Run(parts[0].gop.format, packets, feed.orientation, self.config.picture.hide)
        began = self._store.clock.now_seconds() - (time.monotonic() - first.due)
        segment = new_segment(self.config.state_dir, self._store.series, run.start, run.end, began)
        if self._is_erased(segment):
            return
        try:
            self._keep(segment, _as_mp4(run))
        except (OSError, av.FFmpegError) as error:
            self.unstored += 1
            self._warn(error.strerror or str(error))

    def _keep(self, segment: Segment, video: bytes | None) -> None:
        if video is None:
            raise OSError("the video is damaged")
        if not self.retention.prune(self._horizon_seconds(), len(video)):
            raise OSError("there is no room on the disk, or within clips.size")
        write_whole(segment.path, video)
        self.retention.note(segment.clock_seconds, len(video))
        # `forget` notes what it erases before it deletes, so either it or this check finds the file.
        if self._is_erased(segment):
            segment.path.unlink(missing_ok=True)
        # A visit that begins within a long GOP has that written again, from the same I-frame.
        if self._last and self._last.start == segment.start and self._last.end < segment.end:
            self._last.path.unlink(missing_ok=True)
        self._last = segment

    def _is_erased(self, segment: Segment) -> bool:
        since, until = segment.start - MARGIN_SECONDS, segment.end + MARGIN_SECONDS
        return self._store.is_erased(
            None, datetime.fromtimestamp(since, UTC), datetime.fromtimestamp(until, UTC)
        )

    def _warn(self, cause: str) -> None:
        if time.monotonic() >= self._warn_due:
            self._warn_due = time.monotonic() + REPEAT_LOG_SECONDS
            log.warning("Clips are missing from %s: %s", self.config.state_dir, cause)


def _wall_ahead_seconds() -> float:
    return time.time() - time.monotonic()


def _wanted_packets(gop: Gop, periods: Sequence[Period]) -> int:
    """Up to the last that is in a period. The ones before it are needed to decode it."""
    times = [packet.due for packet in gop.packets]
    first, last = min(times), max(times)
    until = max((until for since, until in periods if since <= last and until >= first), default=-inf)
    return packets_until(times, until)


def _continues(parts: Sequence[_Part], gop: Gop) -> bool:
    first, (last, length) = parts[0].gop, parts[-1]
    is_same_stream = (gop.format, gop.connection) == (first.format, first.connection)
    is_short = gop.packets[0].due - first.packets[0].due < SEGMENT_SECONDS
    return is_same_stream and is_short and length == len(last.packets)


def _as_mp4(run: Run) -> bytes | None:
    """None if no picture of it can be decoded."""
    with av.open(file := io.BytesIO(), "w", "mp4") as output:
        if run.hidden or run.format.codec not in SELF_CONTAINED_CODECS:
            if not encode_frames(output, [frames_of(run)]):
                return None
        # One decoded picture tells the size, and proves that the file plays.
        elif frame := next(frames_of(run), None):
            copy_packets(output, run, (frame.picture.width, frame.picture.height))
        else:
            return None
    return file.getvalue()

"""A camera's recordings as one stream of samples, on one clock."""

import logging
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from datetime import datetime, timedelta
from typing import NamedTuple

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.files import ahead, samples_on_all_cores
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.recordings import Recording, is_in_repeated_hour
from edge_summarizer.video.source import VideoSource

log = logging.getLogger(__name__)

LONGEST_PAUSE = timedelta(seconds=10)
# Names give whole seconds, and files are cut at I-frames.
ROUNDING = timedelta(seconds=2)
LEAST_STEP_SECONDS = 0.1
MISSING_END_SECONDS = 3
ONLY_A_TIME = re.compile(r"(\d[\W_TZ]?){14}")


class Played(NamedTuple):
    """A sample. Its `time` rises through all the files, and its `media_time` is its place in its own."""

    frame: Frame
    recording: Recording
    follows_on: bool
    """False for the first, and for the first after a break."""


class _Mark(NamedTuple):
    time: float
    captured: datetime
    recording: Recording


def play(
    recordings: Sequence[Recording], camera: CameraConfig, cores: int | None = None
) -> Generator[Played, None, None]:
    """Decodes ahead of the caller, also into the next file. A VideoError says that none gave a picture."""
    return ahead(_Playback(camera, cores).samples(recordings))


def follows(end: datetime, start: datetime) -> bool:
    return -ROUNDING <= start - end <= LONGEST_PAUSE


class _Playback:
    def __init__(self, camera: CameraConfig, cores: int | None) -> None:
        self._camera, self._cores = camera, cores
        self._last: _Mark | None = None

    def samples(self, recordings: Sequence[Recording]) -> Generator[Played, None, None]:
        for recording in recordings:
            try:
                with VideoSource(Address.of_file(recording.file.path), self._camera) as source:
                    yield from self._read(recording, source)
            except VideoError as error:
                # A recording that a power cut ended is still worth its summary.
                if self._last is None and recording is recordings[-1]:
                    raise
                log.warning("%s", error)

    def _read(self, recording: Recording, source: VideoSource) -> Generator[Played, None, None]:
        path, length = recording.file.path, source.duration_seconds
        for warning in source.warnings:
            log.warning("%s", warning)
        seen_until, offset, reached = self._seen_until(recording), None, 0.0
        with closing(samples_on_all_cores(source, self._cores)) as frames:
            for frame in frames:
                reached = frame.media_time
                # A pipe's tags could not be read beforehand.
                if recording.file.fingerprint or recording.basis != "change":
                    frame.captured = recording.start + timedelta(seconds=reached)
                if seen_until and frame.captured <= seen_until:
                    continue
                follows_on = True
                if offset is None:
                    offset, follows_on = self._join(frame)
                frame.time = offset + reached
                self._last = _Mark(frame.time, frame.captured, recording)
                yield Played(frame, recording, follows_on)
        if source.counts.damaged:
            log.warning("%s: Left out %d damaged frames", path, source.counts.damaged)
        if length and reached < length - MISSING_END_SECONDS:
            log.warning("%s: The pictures end at %.0f s, in a file that claims %.0f s", path, reached, length)

    def _join(self, first: Frame) -> tuple[float, bool]:
        """What to add to its file's media times, and whether it follows on."""
        if self._last is None:
            return 0.0, False
        pause = max((first.captured - self._last.captured).total_seconds(), LEAST_STEP_SECONDS)
        return self._last.time + pause - first.media_time, follows(self._last.captured, first.captured)

    def _seen_until(self, recording: Recording) -> datetime | None:
        """Up to when it repeats the file before it. In doubt, all of it is read."""
        if self._last is None or recording.start >= self._last.captured - ROUNDING:
            return None
        before = self._last.recording
        paths = recording.file.path, before.file.path
        if _is_same_camera(before, recording) and not is_in_repeated_hour(recording.start):
            log.info("%s overlaps %s, and what they share is read once", *paths)
            return self._last.captured
        log.warning("%s overlaps %s. Both are read, but they may be of several channels", *paths)
        return None


def _is_same_camera(before: Recording, after: Recording) -> bool:
    one, other = before.file, after.file
    is_named = bool(one.stamp and other.stamp) and before.basis == after.basis in ("name", "start")
    # With no channel before the time, one might be hidden in what comes after it.
    is_plain = bool(other.name.channel or ONLY_A_TIME.fullmatch(other.path.stem))
    is_kin = one.path.parent == other.path.parent and one.name.channel == other.name.channel and is_plain
    return is_named and is_kin and after.start - before.start > ROUNDING

"""Turns the summarizer's picks into JPEGs with headers. `run` and `summarize` share it."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf
from typing import Any, cast

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.config.schema import Config
from edge_summarizer.memory import trim_heap
from edge_summarizer.messages.message import Header, Keyframe, SubjectMessage
from edge_summarizer.models.loading import Models
from edge_summarizer.samples import Box, Detector, Encode, Pick, Polygon
from edge_summarizer.select.results import Results
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.track.places import Places
from edge_summarizer.video.exif import with_exif
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.picture_stream.stream import PictureStream
from edge_summarizer.video.waiting import SampleCompactor
from edge_summarizer.watcher import Watcher

log = logging.getLogger(__name__)

STAGES = ("select", "detect", "embed", "picture", "jpeg", "deliver")
DETECTOR_REST_SECONDS = 10.0


def watcher_for(config: Config, encode: Encode, detector: Detector | None) -> Watcher[Frame]:
    return Watcher(encode, detector, config.select.sensitivity, *_areas_of(config))


def _areas_of(config: Config) -> tuple[Sequence[Polygon], Places]:
    return config.select.ignore + config.picture.hide, Places(config.select.zones, config.select.lines)


class TimedDetector:
    def __init__(self, detector: Detector, timing: Callable[[str], AbstractContextManager[None]]) -> None:
        self.input_size, self._detector, self._timing = detector.input_size, detector, timing

    def __call__(self, picture: Pixels) -> tuple[Floats, Floats]:
        with self._timing("detect"):
            return self._detector(picture)


class Pipeline:
    """Runs the summarizer over frames, and times the stages.

    Each arrival, change or leaving of a subject goes to `announce`. Each pick then goes to `deliver`.
    """

    def __init__(
        self,
        config: Config,
        models: Models,
        deliver: Callable[[Keyframe, Frame], object],
        announce: Callable[[SubjectMessage, Frame | None], object] = lambda *_: None,
        pictures: PictureStream | None = None,
    ) -> None:
        self._picture_stream, self.compactor = pictures, SampleCompactor(config.picture)
        self._camera, self._picture_config = config.camera.name, config.picture
        self._encode = models.encoder
        detector = TimedDetector(models.detector, self._timing) if models.detector else None
        self.detector, self._rest_time = models.detector, inf
        self._deliver, self._announce = deliver, announce
        self._stream_began = datetime.fromtimestamp(0, UTC)
        self.summarizer: Summarizer[Frame] = Summarizer(
            watcher_for(config, self._timed_encode, detector), factory_policy()
        )
        self.is_dated = True
        """Whether the frames' times of day are true, which those of a file with no date are not."""
        self.stage_seconds = dict.fromkeys(STAGES, 0.0)
        self.embedded = self.detected = self.postponed = 0
        self._view: Pick[Any] | None = None
        # The first picture of the whole view and the newest frame, held until the picture stream has started.
        self._opening: tuple[Pick[Frame], Frame] | None = None

    def push(self, frame: Frame, lag_seconds: float = 0) -> Results[Frame]:
        """`lag_seconds` is how much live video is waiting behind this frame."""
        with self._timing("jpeg"):
            self.compactor.compact(self.summarizer.waiting)
        # This is computed for each frame, since the wall clock may have been set meanwhile.
        self._stream_began = frame.captured - timedelta(seconds=frame.time)
        self.summarizer.set_clock(self._stream_began.timestamp() if self.is_dated else None)
        frame.hidden = self._picture_config.hide
        if self._picture_stream:
            with self._timing("picture"):
                self._picture_stream.attend(frame)
            frame.sharper_crop = self._timed_crop
        with self._timing("select"):
            results = self.summarizer.push(frame, lag_seconds)
        self._emit(results, frame)
        self._rest_detector(frame.time, results)
        if self._opening and self._picture_stream:
            self._opening = self._opening[0], frame
            if not self._picture_stream.is_starting:
                self._send_opening_view()
        return results

    def reload(self, config: Config) -> None:
        """Its zones, lines, ignored and hidden areas hold from the next frame on."""
        self._picture_config = config.picture
        self.summarizer.watcher.replace_areas(*_areas_of(config))

    def repeat_view(self, frame: Frame, is_blind: bool) -> None:
        """Delivers the frame that was just pushed in place of the last `scene` pick, which was withheld."""
        if self._view:
            pick = replace(self._view, sample=frame, is_dark=is_blind)
            self._emit(Results(picks=[pick]))

    def flush(self, is_end: bool = False) -> Results[Frame]:
        """Decide now on the samples that were waiting for later ones."""
        self._send_opening_view()
        with self._timing("select"):
            results = self.summarizer.flush(is_end)
        self._emit(results)
        return results

    def _emit(self, results: Results[Frame], frame: Frame | None = None) -> None:
        """`frame` is the one that brought the results, if one did."""
        self.embedded += results.embedded > 0
        self.detected += results.detected
        self.postponed += results.postponed
        for note in results.notes:
            log.debug("%.1f s: %s", *note)
        for event, seconds, subject, stayed in results.passages:
            when = self._stream_began + timedelta(seconds=seconds)
            with self._timing("deliver"):
                self._announce(SubjectMessage.of_passage(event, subject, self._camera, when, stayed), frame)
        for pick in results.picks:
            is_opening = pick.reason == "scene" and self._view is None and not pick.is_dark
            if pick.reason == "scene":
                self._view = replace(cast(Pick[Any], pick), sample=None)
            self._send_opening_view()
            if is_opening and self._picture_stream:
                self._opening = pick, pick.sample
            else:
                with self._timing("picture"):
                    sharpened = self._picture_stream.sharpened(pick) if self._picture_stream else None
                self._send(sharpened or pick)

    def _rest_detector(self, time: float, results: Results[Frame]) -> None:
        if results.detected:
            self._rest_time = time + DETECTOR_REST_SECONDS
        elif self.detector and time > self._rest_time:
            self._rest_time = inf
            self.detector.rest()
            trim_heap()

    def _send_opening_view(self) -> None:
        opening, self._opening = self._opening, None
        if opening and self._picture_stream:
            with self._timing("picture"):
                pick = self._picture_stream.sharpened_opening(*opening)
            self._send(pick)

    def _send(self, pick: Pick[Frame]) -> None:
        with self._timing("jpeg"):
            frame, jpeg = pick.sample, self.compactor.jpeg(pick.sample)
        size = jpeg.width, jpeg.height
        header = Header.of_pick(
            pick, self._camera, frame.captured, frame.media_time, size, self._encode.feature_kind
        )
        with self._timing("deliver"):
            self._deliver(Keyframe(header, with_exif(jpeg.data, self._camera, header.time)), frame)
        trim_heap()

    def _timed_encode(self, crops: Pixels) -> Floats:
        with self._timing("embed"):
            return self._encode(crops)

    def _timed_crop(self, frame: Frame, box: Box, side: int) -> Pixels | None:
        with self._timing("picture"):
            return self._picture_stream.crop(frame, box, side) if self._picture_stream else None

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        """Adds the block's elapsed time to `stage`, less the time of any stages that are timed inside it."""
        started, counted = time.monotonic(), sum(self.stage_seconds.values())
        yield
        inner = sum(self.stage_seconds.values()) - counted
        self.stage_seconds[stage] += max(0.0, time.monotonic() - started - inner)

"""Samples in, encoded keyframes out. `run` and `summarize` share it."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, cast

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.backbone.encoder import Encoder
from edge_summarizer.config.schema import Config
from edge_summarizer.messages.message import Header, Keyframe, SubjectMessage
from edge_summarizer.samples import Encode, Pick
from edge_summarizer.shipped.checkpoints import factory_head, factory_policy
from edge_summarizer.summary.head import Head
from edge_summarizer.summary.steps import Step
from edge_summarizer.summary.summarizer import Summarizer
from edge_summarizer.summary.watcher import Watcher
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.shelf import shelve

log = logging.getLogger(__name__)

STAGES = ("select", "embed", "jpeg", "deliver")


def head_for(encoder: Encoder) -> Head:
    """A head that misreads its backbone would refuse real subjects, so it is then not asked."""
    if encoder.facts["suits_head"]:
        return factory_head()
    log.warning(
        "Subjects cannot be named with %s, so all are sent as `other`. See `edge-summarizer prepare`",
        encoder.identity,
    )
    return factory_head().without_names()


def watcher_for(config: Config, encode: Encode, head: Head) -> Watcher[Frame]:
    select = config.select
    return Watcher(encode, head, select.sensitivity, select.ignore + config.picture.hide, select.zones)


class Pipeline:
    """Runs the summarizer over frames, and times the stages.

    Each pick goes to `deliver` as a keyframe, and each arrival or leaving to `announce`, ahead of them.
    """

    def __init__(
        self,
        config: Config,
        encoder: Encoder,
        deliver: Callable[[Keyframe, Frame], object],
        announce: Callable[[SubjectMessage], object] = lambda _: None,
    ) -> None:
        self._camera, self._picture = config.camera.name, config.picture
        self._encode = encoder
        self._deliver, self._announce = deliver, announce
        self._stream_began = datetime.fromtimestamp(0, UTC)
        self.summarizer: Summarizer[Frame] = Summarizer(
            watcher_for(config, self._timed_encode, head_for(encoder)), factory_policy()
        )
        self.stage_seconds = dict.fromkeys(STAGES, 0.0)
        self.embedded = 0
        self._view: Pick[Any] | None = None

    def push(self, frame: Frame) -> Step[Frame]:
        with self._timing("jpeg"):
            shelve(self.summarizer.waiting, self._picture)
        # Taken anew each time, since the wall clock may be set.
        self._stream_began = frame.captured - timedelta(seconds=frame.time)
        frame.hidden = self._picture.hide
        return self._finish(lambda: self.summarizer.push(frame))

    def repeat_view(self, frame: Frame, is_blind: bool) -> None:
        """Delivers the frame that was just pushed in place of the last `scene` pick, which was withheld."""
        if self._view:
            pick = replace(self._view, sample=frame, is_dark=is_blind)
            self._finish(lambda: Step(picks=[pick]))

    def flush(self, is_end: bool = False) -> Step[Frame]:
        """Decide now on the samples that were waiting for later ones."""
        return self._finish(lambda: self.summarizer.flush(is_end))

    def _finish(self, summarize: Callable[[], Step[Frame]]) -> Step[Frame]:
        started, embed_before = time.monotonic(), self.stage_seconds["embed"]
        step = summarize()
        embedding = self.stage_seconds["embed"] - embed_before
        self.stage_seconds["select"] += time.monotonic() - started - embedding
        self.embedded += step.embedded > 0
        for note in step.notes:
            log.debug("%.1f s: %s", *note)
        for event, seconds, subject, stayed in step.passages:
            when = self._stream_began + timedelta(seconds=seconds)
            with self._timing("deliver"):
                self._announce(SubjectMessage.of_passage(event, subject, self._camera, when, stayed))
        for pick in step.picks:
            if pick.reason == "scene":
                self._view = replace(cast(Pick[Any], pick), sample=None)
            with self._timing("jpeg"):
                keyframe = self._keyframe(pick)
            with self._timing("deliver"):
                self._deliver(keyframe, pick.sample)
        return step

    def _keyframe(self, pick: Pick[Frame]) -> Keyframe:
        frame, jpeg = pick.sample, pick.sample.jpeg(self._picture)
        header = Header.of_pick(
            pick, self._camera, frame.captured, frame.media_time, (jpeg.width, jpeg.height)
        )
        return Keyframe(header, jpeg.data)

    def _timed_encode(self, crops: Pixels) -> Floats:
        with self._timing("embed"):
            return self._encode(crops)

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.stage_seconds[stage] += time.monotonic() - started

"""Runs the pipeline over a camera's files, and tells what it found. It stores nothing."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from edge_summarizer.config.schema import Config
from edge_summarizer.messages.message import Keyframe, SubjectMessage
from edge_summarizer.models.loading import Models
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.select.policy import Policy
from edge_summarizer.select.results import Rating
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.playback import Played
from edge_summarizer.video.recordings import Recording

log = logging.getLogger(__name__)


class Place(NamedTuple):
    """Where a sample is among all the files of a run. Unlike its time of day, this only rises."""

    file: int
    media_time: float


class Picked(NamedTuple):
    keyframe: Keyframe
    file: int
    time: float


class Report(NamedTuple):
    """What one sample brought. After a scene's last, one more with `is_end` brings what was undecided."""

    place: Place
    time: float
    captured: datetime
    activity: float
    is_blind: bool
    ratings: Sequence[Rating]
    news: Sequence[Picked | SubjectMessage]
    first_open_file: int
    """All samples of the files before it are decided."""
    is_empty: bool
    """Whether every subject that came has left."""
    is_end: bool = False


class Watch:
    """Feeds samples to a pipeline, and to a new one after each break."""

    def __init__(
        self,
        config: Config,
        models: Models,
        policy: Policy | None,
        is_view_due: Callable[[float], bool] = lambda _: False,
    ) -> None:
        self._config, self._models, self._policy, self._is_view_due = config, models, policy, is_view_due
        self._pipeline: Pipeline | None = None
        self._last: Report | None = None
        self._news: list[Picked | SubjectMessage] = []
        self._present: set[int] = set()
        # The files with undecided samples, each with the time of its latest.
        self._open: deque[tuple[int, float]] = deque()

    def reports(
        self, samples: Iterable[Played], recordings: Sequence[Recording], first_file: int = 0
    ) -> Generator[Report, None, None]:
        """Of the samples of these recordings, which are numbered from `first_file`."""
        files = {each.file.path: file for file, each in enumerate(recordings, first_file)}
        for frame, recording, follows_on in samples:
            if not follows_on:
                yield from self.end_scene()
            file = files[recording.file.path]
            if self._open and self._open[-1][0] == file:
                self._open.pop()
            else:
                log.debug("%.1f s: %s begins", frame.time, recording.file.path)
            self._open.append((file, frame.time))
            pipeline = self._pipeline = self._pipeline or self._begin_scene()
            pipeline.is_dated = recording.basis != "change"
            self._last = self._push(pipeline, frame, file)
            yield self._last
            if self._is_view_due(frame.time):
                pipeline.repeat_view(frame, self._last.is_blind)
        yield from self.end_scene()

    def end_scene(self) -> list[Report]:
        """Its closing report, unless none has begun."""
        if not (self._pipeline and self._last):
            return []
        results = self._pipeline.flush(is_end=True)
        self._pipeline = None
        self._open.clear()
        self._present.clear()
        return [self._last._replace(ratings=results.ratings, news=self._take_news(), is_end=True)]

    def _begin_scene(self) -> Pipeline:
        pipeline = Pipeline(self._config, self._models, self._note_keyframe, self._note_subject)
        if self._policy:
            pipeline.summarizer.adopt(self._policy)
        return pipeline

    def _push(self, pipeline: Pipeline, frame: Frame, file: int) -> Report:
        results = pipeline.push(frame)
        undecided = min((each.time for each in pipeline.summarizer.waiting), default=frame.time)
        while self._open[0][1] < undecided:
            self._open.popleft()
        return Report(
            Place(file, frame.media_time),
            frame.time,
            frame.captured,
            results.activity,
            results.is_blind,
            results.ratings,
            self._take_news(),
            first_open_file=self._open[0][0],
            is_empty=not self._present,
        )

    def _take_news(self) -> list[Picked | SubjectMessage]:
        news, self._news = self._news, []
        return news

    def _note_keyframe(self, keyframe: Keyframe, frame: Frame) -> None:
        file = next(file for file, latest in self._open if frame.time <= latest)
        self._news.append(Picked(keyframe, file, frame.time))

    def _note_subject(self, message: SubjectMessage, _: Frame | None) -> None:
        """Only whole visits are told, so that an interrupted run leaves nobody in view for ever."""
        if message.event == "left":
            self._present.discard(message.id)
            self._news.append(message)
        else:
            self._present.add(message.id)

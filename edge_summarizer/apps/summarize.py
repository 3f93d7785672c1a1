"""`summarize`: the daemon's pipeline over one camera's files, with no clock to keep up with."""

import logging
import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from tqdm import tqdm

from edge_summarizer.apps.memory import release_memory
from edge_summarizer.apps.plot import Trace
from edge_summarizer.apps.progress import Finished, play_with_bar
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import Config
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Header, Keyframe, SubjectMessage
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.review.sheet import SHEET_NAME, write_contact_sheet
from edge_summarizer.store.recorder import Recorder
from edge_summarizer.summary.policy import Scorer
from edge_summarizer.summary.steps import Step
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.playback import LONGEST_PAUSE, Played
from edge_summarizer.video.recordings import Recording

log = logging.getLogger(__name__)

# So much of what was finished is watched again, to know the scene and whoever is in it.
LEAD_IN = timedelta(seconds=60)
MOST_NETWORK_THREADS = 8
STORED_PICTURE = "SELECT 1 FROM keyframes WHERE camera = ? AND series != ? AND time = ?"
STORED_VISIT = (
    "SELECT 1 FROM visits WHERE series IN (SELECT id FROM series WHERE camera = ? AND id != ?)"
    " AND abs(arrived - ?) < 0.01"
)


@dataclass(frozen=True)
class Job:
    """What to do with the recordings, beyond what their camera's config says."""

    out: Path
    on_keyframe: Callable[[Header], object]
    resumes: bool
    """Whether to leave out what the folder already has of this camera."""
    plot: bool = False
    state_dir: Path | None = None
    """Its tuned policy is used."""


def summarize(config: Config, recordings: Sequence[Recording], job: Job) -> None:
    if job.state_dir and not job.state_dir.is_dir():
        raise UserError(f"No state folder at {job.state_dir}")
    if len(recordings) > 1 and "threads" not in config.model.model_fields_set:
        threads = min(len(os.sched_getaffinity(0)), MOST_NETWORK_THREADS)
        config = config.model_copy(update={"model": config.model.model_copy(update={"threads": threads})})
    camera, out, trace = config.camera.name, job.out, Trace() if job.plot else None
    with Recorder(out, camera, config.budget) as recorder:
        finished = Finished(out, camera)
        if done := sum(each in finished for each in recordings) if job.resumes else 0:
            log.info("%d of %d files are already summarized in %s", done, len(recordings), out)
            recordings = unfinished(recordings, finished)
        try:
            if recordings:
                FileRun(config, recorder, finished, job, trace).read(recordings)
        except VideoError as error:
            # All that was left are the files that were skipped the last time.
            if not done:
                raise
            log.warning("%s", error)
    withheld = f", and {recorder.withheld} more that the budget withheld" if recorder.withheld else ""
    log.info("%d keyframe%s in %s%s", recorder.newest, "" if recorder.newest == 1 else "s", out, withheld)
    release_memory()
    is_sheet_due = recorder.newest or recorder.withheld or not (out / SHEET_NAME).exists()
    if is_sheet_due and (sheet := write_contact_sheet(out, None if job.resumes else recorder.series, camera)):
        log.info("Contact sheet: %s", sheet)
    if trace and recordings:
        log.info("Plot: %s", trace.write_plot(out, camera))


def unfinished(recordings: Sequence[Recording], finished: Finished) -> list[Recording]:
    """With the finished ones that lead into them."""
    wanted: list[Recording] = []
    horizon = None
    for each in reversed(recordings):
        if each not in finished:
            wanted.append(each)
            horizon = each.start - LEAD_IN
        elif horizon and each.end > max(horizon, wanted[-1].start - LONGEST_PAUSE):
            wanted.append(each)
    return wanted[::-1]


@dataclass
class Part:
    """A recording whose samples are not all decided yet."""

    recording: Recording
    is_lead_in: bool
    last_time: float


class FileRun:
    """Feeds the recordings' frames to a pipeline, a new one after each break, and records its keyframes."""

    def __init__(
        self, config: Config, recorder: Recorder, finished: Finished, job: Job, trace: Trace | None
    ) -> None:
        self._config, self._recorder, self._finished, self._job = config, recorder, finished, job
        self._encoder = load_encoder(config.model)
        self._policy = self._tuned_policy(job.state_dir) if job.state_dir else None
        self._trace = trace
        self._pipeline: Pipeline | None = None
        self._parts: deque[Part] = deque()
        self._now_seconds = 0.0
        self._has_opening_view = False

    def read(self, recordings: Sequence[Recording]) -> None:
        self._has_opening_view = self._job.resumes and self._finished.leads_into(recordings[0])
        with closing(play_with_bar(recordings, self._config.camera)) as samples:
            for played in samples:
                if not played.follows_on:
                    self._end_scene()
                self._push(played)
        self._end_scene()

    def _tuned_policy(self, state_dir: Path) -> Scorer:
        policy = LearningFolder(state_dir).policy(self._encoder.identity)
        factory = f"the factory policy, as {state_dir} has no other"
        log.info("Using %s", f"policy {policy.version}" if policy.version else factory)
        return policy

    def _begin_scene(self) -> Pipeline:
        pipeline = Pipeline(self._config, self._encoder, self._record, self._keep_visit)
        if self._policy:
            pipeline.summarizer.adopt(self._policy)
        self._recorder.begin_subjects()
        return pipeline

    def _end_scene(self) -> None:
        if self._pipeline:
            self._note(None, self._pipeline.flush(is_end=True))
        self._pipeline = None
        while self._parts:
            self._finished.add(self._parts.popleft().recording)

    def _push(self, played: Played) -> None:
        frame, recording, _ = played
        pipeline = self._pipeline = self._pipeline or self._begin_scene()
        if not self._parts or self._parts[-1].recording is not recording:
            log.debug("%.1f s: %s begins", frame.time, recording.file.path)
            self._parts.append(Part(recording, self._job.resumes and recording in self._finished, frame.time))
        self._now_seconds = self._parts[-1].last_time = frame.time
        step = pipeline.push(frame)
        self._note(frame, step)
        if self._recorder.is_view_due(self._now_seconds):
            pipeline.repeat_view(frame, step.is_blind)
        undecided = min((each.time for each in pipeline.summarizer.waiting), default=frame.time)
        while self._parts[0].last_time < undecided:
            self._finished.add(self._parts.popleft().recording)

    def _note(self, frame: Frame | None, step: Step[Frame]) -> None:
        if self._trace:
            self._trace.add(frame, step)
        if frame and not self._parts[-1].is_lead_in:
            self._recorder.observe(
                "active" if step.activity else "quiet", frame.captured, frame.time, step.is_blind
            )

    def _keep_visit(self, message: SubjectMessage) -> None:
        """Only whole ones, so that an interrupted run leaves nobody in view for ever."""
        is_new = message.event == "left" and not self._parts[-1].is_lead_in
        if is_new and not self._is_stored(STORED_VISIT, message.arrived):
            self._recorder.keep_visit(self._recorder.note_subject(message))

    def _record(self, keyframe: Keyframe, frame: Frame) -> None:
        part = next(each for each in self._parts if frame.time <= each.last_time)
        is_known_view, self._has_opening_view = self._has_opening_view, False
        if part.is_lead_in or is_known_view or self._is_stored(STORED_PICTURE, keyframe.header.time):
            return
        name = os.fsencode(part.recording.file.path.name).decode(errors="replace")
        whence = {"file": name, "dated_by": part.recording.basis}
        keyframe = replace(keyframe, header=keyframe.header.model_copy(update=whence))
        header = self._recorder.record(keyframe, self._now_seconds)
        if header:
            with tqdm.external_write_mode():
                self._job.on_keyframe(header)
        if self._trace:
            self._trace.add_pick(header or keyframe.header, frame.time)

    def _is_stored(self, query: str, time: datetime) -> bool:
        """Whether an earlier run kept it, before it was interrupted in this file."""
        if not self._job.resumes:
            return False
        with self._recorder.store.transaction() as index:
            values = self._recorder.camera, self._recorder.series, time.timestamp()
            return index.execute(query, values).fetchone() is not None

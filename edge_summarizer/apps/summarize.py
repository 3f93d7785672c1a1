"""`summarize`: the daemon's pipeline over a file, with no clock to keep up with."""

import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from edge_summarizer.apps.plot import Trace
from edge_summarizer.backbone.encoder import Encoder
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import Config
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Header, Keyframe, SubjectMessage
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.review.sheet import write_contact_sheet
from edge_summarizer.store.recorder import Recorder
from edge_summarizer.summary.steps import Step
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.files import read_ahead
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.source import Source

log = logging.getLogger(__name__)

MISSING_END_SECONDS = 3
PROGRESS_FORMAT = "{l_bar}{bar}| {n:.0f}/{total:.0f} s of video [{elapsed}<{remaining}{postfix}]"


def summarize_file(
    config: Config,
    out: Path,
    on_keyframe: Callable[[Header], object],
    plot: bool,
    state_dir: Path | None = None,
) -> None:
    """Summarizes the file that camera.url names, with the tuned policy of `state_dir` if that is given."""
    if state_dir and not state_dir.is_dir():
        raise UserError(f"No state folder at {state_dir}")
    trace = Trace() if plot else None
    with (
        Source(Address.of_file(Path(config.camera.url)), config.camera) as source,
        Recorder(out, config.camera.name, config.budget) as recorder,
    ):
        FileRun(config, load_encoder(config.model), recorder, on_keyframe, trace, state_dir).read(source)
    if source.tally.damaged:
        log.warning("Left out %d damaged frames", source.tally.damaged)
    withheld = f", and {recorder.withheld} more that the budget withheld" if recorder.withheld else ""
    log.info("%d keyframe%s in %s%s", recorder.newest, "" if recorder.newest == 1 else "s", out, withheld)
    if sheet := write_contact_sheet(out, recorder.series):
        log.info("Contact sheet: %s", sheet)
    if trace:
        log.info("Plot: %s", trace.write_plot(out, config.camera.name))


class FileRun:
    """Feeds a file's frames to the pipeline, and its keyframes to the recorder."""

    def __init__(
        self,
        config: Config,
        encoder: Encoder,
        recorder: Recorder,
        on_keyframe: Callable[[Header], object],
        trace: Trace | None,
        state_dir: Path | None = None,
    ) -> None:
        self._recorder, self._on_keyframe, self._trace = recorder, on_keyframe, trace
        self._pipeline = Pipeline(config, encoder, self._record, self._keep_visit)
        self._now_seconds = 0.0
        if state_dir:
            policy = LearningFolder(state_dir).policy(encoder.identity)
            log.info(
                "Using %s",
                f"policy {policy.version}"
                if policy.version
                else f"the factory policy, as {state_dir} has no other",
            )
            self._pipeline.summarizer.adopt(policy)

    def read(self, source: Source) -> None:
        length = source.duration_seconds
        with (
            closing(read_ahead(source)) as frames,
            tqdm(
                total=length, unit=" s", bar_format=PROGRESS_FORMAT if length else None, mininterval=0.5
            ) as bar,
        ):
            try:
                for frame in frames:
                    self._push(frame)
                    bar.set_postfix_str(f"{self._recorder.newest} keyframes", refresh=False)
                    bar.update(min(frame.media_time, length or frame.media_time) - bar.n)
            except VideoError as error:
                # A recording that a power cut ended is still worth its summary.
                if not source.tally.sampled:
                    raise
                log.warning("%s", error)
            self._note(None, self._pipeline.flush(is_end=True))
            bar.set_postfix_str(f"{self._recorder.newest} keyframes", refresh=False)
            bar.update((length or bar.n) - bar.n)
        if length and self._now_seconds < length - MISSING_END_SECONDS:
            log.warning("The pictures end at %.0f s, in a file that claims %.0f s", self._now_seconds, length)

    def _push(self, frame: Frame) -> None:
        self._now_seconds = frame.time
        step = self._pipeline.push(frame)
        self._note(frame, step)
        if self._recorder.is_view_due(self._now_seconds):
            self._pipeline.repeat_view(frame, step.is_blind)

    def _note(self, frame: Frame | None, step: Step[Frame]) -> None:
        if frame:
            self._recorder.observe(
                "active" if step.activity else "quiet", frame.captured, frame.time, step.is_blind
            )
        if self._trace:
            self._trace.add(frame, step)

    def _keep_visit(self, message: SubjectMessage) -> None:
        self._recorder.keep_visit(self._recorder.note_subject(message))

    def _record(self, keyframe: Keyframe, frame: Frame) -> None:
        header = self._recorder.record(keyframe, self._now_seconds)
        if header:
            with tqdm.external_write_mode():
                self._on_keyframe(header)
        if self._trace:
            self._trace.add_pick(header or keyframe.header)

"""`learn`: teaching a camera from its recordings, by the code that tunes it when it is idle."""

import logging
from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from tqdm import tqdm

from edge_summarizer.backbone.encoder import Encoder
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import Config
from edge_summarizer.errors import UserError
from edge_summarizer.files import locked
from edge_summarizer.pipeline import head_for, watcher_for
from edge_summarizer.summary.steps import Step
from edge_summarizer.tuning.folder import Entry, LearningFolder
from edge_summarizer.tuning.history import History
from edge_summarizer.tuning.idle import open_history
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.files import read_ahead
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.source import Source

log = logging.getLogger(__name__)


def learn(config: Config, videos: Sequence[Path], state_dir: Path) -> Entry:
    folder = LearningFolder(state_dir)
    with locked(state_dir), closing(open_history(folder)) as history:
        encoder = load_encoder(config.model)
        for video in tqdm(videos, "Watching", unit="video"):
            try:
                watch(video, config, encoder, history)
            except VideoError as error:
                log.warning("%s", error)
        if history.view is None or not history.visits:
            raise UserError("These recordings show no subject, so there is nothing to learn from")
        from edge_summarizer.training.finetune import ROUNDS, tune  # torch takes seconds to import

        with tqdm(desc="Learning", total=ROUNDS, unit="round") as bar:
            entry = tune(folder, encoder.identity, history.view, bar.update)
        if entry.reward_before is None:
            raise UserError(
                f"{history.visits} visits are too few to learn from. They are kept: give more recordings"
            )
        history.mark_used()
        folder.record(entry, encoder.identity, history.view)
        return entry


def watch(video: Path, config: Config, encoder: Encoder, history: History) -> None:
    watcher, known_view = watcher_for(config, encoder, head_for(encoder)), None
    history.begin_stream()
    with (
        Source(Address.of_file(video), config.camera) as source,
        closing(read_ahead(source)) as frames,
        tqdm(
            desc=video.name, total=round(source.duration_seconds or 0) or None, unit="s", leave=False
        ) as bar,
    ):
        frame = None
        for frame in frames:
            step = Step[Frame]()
            frame.hidden = config.picture.hide
            watcher.push(frame, step)
            remember(step, frame, history)
            if (view := watcher.lookout.view) and view is not known_view:
                if history.view and history.recognise(view, frame.time):
                    log.warning("%s shows a new view at %.0f s, so learning starts again", video, frame.time)
                history.recognise(view, frame.time)
                known_view = view
            bar.update(int(frame.time) - bar.n)
        if frame:
            step = Step[Frame]()
            watcher.flush(step, keep_resting=False)
            remember(step, frame, history)


def remember(step: Step[Frame], frame: Frame, history: History) -> None:
    for trail in step.trails:
        history.add(trail, frame.captured - timedelta(seconds=frame.time - trail.time))

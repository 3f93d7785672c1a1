"""`learn`: teaching a camera from its recordings, by the code that tunes it when it is idle."""

import logging
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from tqdm import tqdm

from edge_summarizer.apps.progress import FINISHED_NAME, Finished, play_with_bar
from edge_summarizer.config.schema import Config
from edge_summarizer.errors import UserError
from edge_summarizer.files import locked
from edge_summarizer.models.loading import Models, load_models
from edge_summarizer.motion.view import View
from edge_summarizer.pipeline import watcher_for
from edge_summarizer.select.results import Results, Trail
from edge_summarizer.tuning.folder import LearningFolder, TuningRun
from edge_summarizer.tuning.history import History
from edge_summarizer.tuning.idle import open_history
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.listing import list_videos, one_channel
from edge_summarizer.video.playback import Played
from edge_summarizer.video.recordings import Recording, date_videos
from edge_summarizer.watcher import Watcher

log = logging.getLogger(__name__)


def learn(
    config: Config, videos: Sequence[Path], state_dir: Path, start: datetime | None = None
) -> TuningRun | None:
    """None if the policy in use has nothing new to learn from."""
    files = one_channel(list_videos(videos, config.camera, state_dir), config.camera.name)
    recordings, folder = date_videos(files, start), LearningFolder(state_dir)
    with locked(state_dir), closing(open_history(folder)) as history:
        models = load_models(config.model)
        encoder = models.encoder
        if not history.recall_last_view():
            (folder.path / FINISHED_NAME).unlink(missing_ok=True)
        finished = Finished(folder.path, "")
        new = [each for each in recordings if each not in finished]
        if len(new) < len(recordings):
            log.info("%d of %d files were watched before", len(recordings) - len(new), len(recordings))
        if new:
            try:
                HistoryFiller(config, models, history, finished).watch(new)
            except VideoError as error:
                log.warning("%s", error)
        if not history.new_visits and folder.policy(encoder.identity, history.view).version:
            return None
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


class HistoryFiller:
    """Watches recordings, and adds their visits to the history."""

    def __init__(self, config: Config, models: Models, history: History, finished: Finished) -> None:
        self._config, self._history, self._finished = config, history, finished
        self._new_watcher = partial(watcher_for, config, models.encoder, models.detector)
        self._watcher: Watcher[Frame] | None = None
        self._view: View | None = None
        self._began_seconds = 0.0
        # Held back to the end of their file, which is watched again if the run is interrupted.
        self._trails: list[tuple[Trail, datetime]] = []

    def watch(self, recordings: Sequence[Recording]) -> None:
        last: Played | None = None
        with closing(play_with_bar(recordings, self._config.camera)) as samples:
            for played in samples:
                if last and played.recording is not last.recording:
                    # Files with no time of their own may as well be clips from different days.
                    self._end_file(last, played.follows_on and played.recording.basis != "change")
                self._push(played)
                last = played
        if last:
            self._end_file(last, is_continued=False)

    def _push(self, played: Played) -> None:
        frame, history = played.frame, self._history
        if self._watcher is None:
            self._watcher, self._began_seconds = self._new_watcher(), frame.time
            history.begin_stream()
        # The history's clock counts only what was watched.
        frame.time -= self._began_seconds
        frame.hidden = self._config.picture.hide
        results = Results[Frame]()
        self._watcher.push(frame, results)
        self._hold(results, frame)
        if (view := self._watcher.motion.view) and view is not self._view:
            self._remember()
            had_view, self._view = history.view is not None, view
            if history.recognise(view, frame.time) and had_view:
                where = played.recording.file.path, frame.media_time
                log.warning("%s shows a new view at %.0f s, so learning starts again", *where)
        if played.recording.basis != "change":
            history.note_watching(frame.time, frame.captured)

    def _end_file(self, last: Played, is_continued: bool) -> None:
        if self._watcher and not is_continued:
            results = Results[Frame]()
            self._watcher.flush(results, keep_resting=False)
            self._hold(results, last.frame)
            self._watcher = None
        self._remember()
        self._finished.add(last.recording)

    def _hold(self, results: Results[Frame], frame: Frame) -> None:
        for trail in results.trails:
            self._trails.append((trail, frame.captured - timedelta(seconds=frame.time - trail.time)))

    def _remember(self) -> None:
        for trail, captured in self._trails:
            self._history.add(trail, captured)
        self._trails.clear()

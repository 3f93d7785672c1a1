"""Watching once and choosing many times, since watching is the slow half and no policy affects it."""

import pickle
import tempfile
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from edge_summarizer.select.chooser import Chooser
from edge_summarizer.select.results import Results
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.idle import open_history
from edge_summarizer.tuning.recall import served_policy
from edge_summarizer.watcher import Watcher


class Stamp(NamedTuple):
    """Stands in for a sample, whose frame would fill the memory."""

    time: float
    media_time: float


@dataclass
class Watched:
    seen: list = field(default_factory=list)
    results: Results = field(default_factory=Results)
    view: object = None
    calls: int = 0
    """Of the detector."""
    seconds: float = 0
    cpu_seconds: float = 0

    def push(self, watcher, sample):
        self.results.detected = 0
        self._keep(watcher.push(sample, self.results))
        self.view = self.view or watcher.motion.view
        self.calls += self.results.detected
        self.seconds = sample.time

    def finish(self, watcher):
        self._keep(watcher.flush(self.results, keep_resting=False))
        return self

    def picks(self, policy, began=None):
        chooser, results = Chooser(policy), Results()
        chooser.stream_began = began
        for seen in self.seen:
            chooser.push(seen, results)
        chooser.flush(results)
        return results.picks

    def _keep(self, found):
        for seen in found:
            if sample := seen.sample:
                self.seen.append(
                    replace(seen, sample=Stamp(sample.time, getattr(sample, "media_time", sample.time)))
                )


def watch(samples, models, **settings):
    watcher, watched = Watcher(*models, **settings), Watched()
    for sample in samples:
        watched.push(watcher, sample)
    return watched.finish(watcher)


def headers(picks):
    """As much of them as the scorers read."""
    return [
        {
            "media_time": pick.sample.media_time,
            "reason": pick.reason,
            "score": pick.score,
            "subjects": [asdict(subject) for subject in pick.subjects],
        }
        for pick in picks
    ]


def kept(file, make):
    """What `make` returns, from `file` if an earlier run left it there."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(make()))
    return pickle.loads(file.read_bytes())


def teach(state_dir, recordings, seed):
    """Adds them to the folder's history, and makes one run as the trainer does. Returns its log entry."""
    from edge_summarizer.training.finetune import tune

    folder = LearningFolder(state_dir)
    with closing(open_history(folder, seed)) as history:
        for watched in recordings:
            history.begin_stream()
            history.recognise(watched.view, 0)
            for trail in watched.results.trails:
                history.add(trail, None)
        entry = tune(folder, "any", history.view, seed=seed)
        folder.record(entry, "any", history.view)
    return entry


def tuned_on(recordings, seed):
    """The policy that a new camera would serve after one run, which is the factory's if that was rejected."""
    with tempfile.TemporaryDirectory() as scratch:
        teach(Path(scratch), recordings, seed)
        return served_policy(LearningFolder(Path(scratch)), "any")

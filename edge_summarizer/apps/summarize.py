"""`summarize`: the daemon's pipeline over one camera's files, with no clock to keep up with."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from edge_summarizer.apps.batches import LEAD_IN_SECONDS, Batch, divide
from edge_summarizer.apps.executors import local_processes, watch_in_parallel
from edge_summarizer.apps.plot import Trace
from edge_summarizer.apps.progress import Finished, play_with_bar
from edge_summarizer.apps.watching import Picked, Report, Watch
from edge_summarizer.apps.worker import WorkerSetup
from edge_summarizer.clips.sources import note_source
from edge_summarizer.config.schema import BudgetConfig, Config
from edge_summarizer.errors import UserError
from edge_summarizer.memory import release_memory
from edge_summarizer.messages.message import Header, State
from edge_summarizer.models.loading import load_encoder, load_models
from edge_summarizer.models.sessions import CPU
from edge_summarizer.review.sheet import write_contact_sheet
from edge_summarizer.select.policy import Policy
from edge_summarizer.store.erasure import SHEET_NAME
from edge_summarizer.store.recorder import Recorder
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.recall import served_policy
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.playback import LONGEST_PAUSE
from edge_summarizer.video.recordings import Recording

log = logging.getLogger(__name__)

# A resumed run watches this much of the finished files again, to learn the background and who is in view.
LEAD_IN = timedelta(seconds=LEAD_IN_SECONDS)
MOST_PROCESSES = 16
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
    """A state folder whose tuned policy is to be used."""
    explains: bool = False
    cluster: str | None = None
    """The address of a Dask scheduler."""


def summarize(config: Config, recordings: Sequence[Recording], job: Job) -> None:
    if job.state_dir and not job.state_dir.is_dir():
        raise UserError(f"No state folder at {job.state_dir}")
    if job.cluster and (job.explains or config.budget != BudgetConfig()):
        raise UserError("A budget and --explain need one process. Leave them out, or leave out --cluster")
    camera, out, trace = config.camera.name, job.out, Trace() if job.plot else None
    with Recorder(out, camera, config.budget) as recorder:
        finished = Finished(out, camera)
        if done := sum(each in finished for each in recordings) if job.resumes else 0:
            log.info("%d of %d files are already summarized in %s", done, len(recordings), out)
            recordings = unfinished(recordings, finished)
        try:
            if recordings:
                with closing(_reports(config, recordings, job, recorder)) as reports:
                    ReportWriter(config, recordings, recorder, finished, job, trace).keep(reports)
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
    """The recordings that are still to be read, and the finished ones that lead into them."""
    wanted: list[Recording] = []
    horizon = None
    for each in reversed(recordings):
        if each not in finished:
            wanted.append(each)
            horizon = each.start - LEAD_IN
        elif horizon and each.end > max(horizon, wanted[-1].start - LONGEST_PAUSE):
            wanted.append(each)
    return wanted[::-1]


def _reports(
    config: Config, recordings: Sequence[Recording], job: Job, recorder: Recorder
) -> Generator[Report, None, None]:
    """Watches the files on a cluster, on several processes if they can be divided, or else in this one."""
    cores = len(os.sched_getaffinity(0))
    # A cluster gets the same batches as this host's processes would, and so gives the same keyframes.
    batches = divide(recordings, min(cores, MOST_PROCESSES))
    if job.cluster:
        yield from _reports_of_cluster(job.cluster, config, batches, job.state_dir)
        return
    models = load_models((_with_threads(config, cores) if len(recordings) > 1 else config).model)
    policy = _tuned_policy(job.state_dir, models.encoder.identity) if job.state_dir else None
    size = min(cores, MOST_PROCESSES, len(batches))
    # A budget asks the pipeline for views, an explanation needs one clock, and a GPU has little memory.
    if size == 1 or config.budget != BudgetConfig() or job.explains or models.encoder.provider != CPU:
        with closing(play_with_bar(recordings, config.camera)) as samples:
            yield from Watch(config, models, policy, recorder.is_view_due).reports(samples, recordings)
        return
    if models.server:
        models.server.close()
    del models
    setup = WorkerSetup(_with_threads(config, cores // size, device="cpu"), policy, cores // size)
    yield from watch_in_parallel(partial(local_processes, size), setup, batches)


def _reports_of_cluster(
    address: str, config: Config, batches: Sequence[Batch], state_dir: Path | None
) -> Generator[Report, None, None]:
    if not find_spec("distributed"):
        raise UserError("--cluster needs Dask. Install it with `pip install '.[cluster]'`")
    from edge_summarizer.apps.cluster import dask_workers

    policy = _tuned_policy(state_dir, load_encoder(config.model).identity) if state_dir else None
    yield from watch_in_parallel(
        partial(dask_workers, address), WorkerSetup(config, policy, cores=1), batches
    )


def _with_threads(config: Config, cores: int, **changes: object) -> Config:
    if "threads" not in config.model.model_fields_set:
        changes["threads"] = min(cores, MOST_NETWORK_THREADS)
    return config.model_copy(update={"model": config.model.model_copy(update=changes)})


def _tuned_policy(state_dir: Path, backbone: str) -> Policy:
    policy = served_policy(LearningFolder(state_dir), backbone)
    factory = f"the factory policy, as {state_dir} has no other"
    log.info("Using %s", f"policy {policy.version}" if policy.version else factory)
    return policy


class ReportWriter:
    """Stores what is reported of the recordings, unless an earlier run did, and notes the finished ones."""

    def __init__(
        self,
        config: Config,
        recordings: Sequence[Recording],
        recorder: Recorder,
        finished: Finished,
        job: Job,
        trace: Trace | None,
    ) -> None:
        self._recordings, self._recorder, self._finished, self._job = recordings, recorder, finished, job
        self._config, self._trace, self._now_seconds = config, trace, 0.0
        self._has_opening_view = job.resumes and finished.leads_into(recordings[0])

    def keep(self, reports: Iterable[Report]) -> None:
        begun: deque[int] = deque()
        for report in reports:
            if not begun or begun[-1] != report.place.file:
                begun.append(report.place.file)
                note_source(self._job.out, self._recorder.series, self._recordings[begun[-1]], self._config)
            self._keep(report)
            while begun[0] < report.first_open_file:
                self._finish(begun.popleft())
        if not begun:
            raise VideoError("None of these files holds video that can be decoded")
        for file in begun:
            self._finish(file)

    def _finish(self, file: int) -> None:
        """Saves the timeline first, since no later run reads a finished file again."""
        recorder = self._recorder
        if spans := recorder.journal.count_withheld():
            recorder.store.add_spans(recorder.camera, recorder.series, spans, self._now_seconds)
        self._finished.add(self._recordings[file])

    def _keep(self, report: Report) -> None:
        is_new, self._now_seconds = not self._is_lead_in(report.place.file), report.time
        for item in report.news:
            if isinstance(item, Picked):
                self._record(item)
            elif is_new and not self._is_stored(STORED_VISIT, item.arrived):
                self._recorder.keep_visit(self._recorder.note_subject(item))
        if self._trace:
            self._trace.add(report)
        if report.is_end:
            self._recorder.begin_subjects()
        elif is_new:
            state: State = "active" if report.activity else "quiet"
            self._recorder.observe(state, report.captured, report.time, report.is_blind)

    def _record(self, picked: Picked) -> None:
        keyframe, recording = picked.keyframe, self._recordings[picked.file]
        is_known_view, self._has_opening_view = self._has_opening_view, False
        if (
            is_known_view
            or self._is_lead_in(picked.file)
            or self._is_stored(STORED_PICTURE, keyframe.header.time)
        ):
            return
        name = os.fsencode(recording.file.path.name).decode(errors="replace")
        whence = {"file": name, "dated_by": recording.basis}
        keyframe = replace(keyframe, header=keyframe.header.model_copy(update=whence))
        header = self._recorder.record(keyframe, self._now_seconds)
        if header:
            with tqdm.external_write_mode():
                self._job.on_keyframe(header)
        if self._trace:
            self._trace.add_pick(header or keyframe.header, picked.time)

    def _is_lead_in(self, file: int) -> bool:
        return self._job.resumes and self._recordings[file] in self._finished

    def _is_stored(self, query: str, time: datetime) -> bool:
        """Whether an earlier run kept it, before it was interrupted in this file."""
        if not self._job.resumes:
            return False
        with self._recorder.store.transaction() as index:
            values = self._recorder.camera, self._recorder.series, time.timestamp()
            return index.execute(query, values).fetchone() is not None

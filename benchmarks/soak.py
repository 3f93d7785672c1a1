"""Replays a day of stream time through the decoder, pipeline, store and sockets, and watches memory.

python -m benchmarks.soak

One drawn clip, 5% active, is played over and over as fast as it goes. Retention is low enough to prune.
Visits are stored for fine-tuning.
"""

import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click
import psutil
from prometheus_client import CollectorRegistry

from edge_summarizer.config.schema import Backbone, CameraConfig, Config
from edge_summarizer.daemon.backlog import Backlog
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.models.loading import load_models
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.samples import SAMPLES_PER_SECOND
from edge_summarizer.tools.scene import Scene, write_video
from edge_summarizer.tools.scene.scripts import active_share
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history_file import read_visits
from edge_summarizer.tuning.idle import IdleTuning
from edge_summarizer.tuning.metrics import TuningMetrics
from edge_summarizer.video.address import Address
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.frozen import FreezeDetector
from edge_summarizer.video.source import VideoSource
from tests.support.keyframes import make_config

GROWTH_ALLOWED = 0.05
REPORTS = 24
# Small, to be quick. One picture leaked an hour would not show, but one a minute would.
CLIP_SIZE = (192, 112)


def looped(clip: Path, camera: CameraConfig) -> Iterator[Frame]:
    start_time = 0.0
    while True:
        with VideoSource(Address.of_file(clip), camera) as source:
            for frame in source.samples(start_time):
                yield frame
        start_time = frame.time + 1 / SAMPLES_PER_SECOND


def replay(clip: Path, config: Config, outbox: Outbox, report_seconds: float) -> Iterator[float]:
    """Does what the daemon's two threads do, and yields the stream time at each report."""
    models = load_models(config.model)
    pipeline = Pipeline(config, models, lambda keyframe, frame: outbox.send(keyframe))
    tuning = IdleTuning(
        config, models.encoder.identity, TuningMetrics(CollectorRegistry(), config.camera.name)
    )
    tuning.tick(pipeline.summarizer, 0.0)
    backlog, freeze, due = Backlog(), FreezeDetector(), report_seconds
    for index, frame in enumerate(looped(clip, config.camera)):
        freeze.look(frame)
        backlog.put(frame)
        results = pipeline.push(backlog.get(0))
        tuning.note(results, frame.time, frame.time)
        if index % SAMPLES_PER_SECOND == 0:
            tuning.tick(pipeline.summarizer, frame.time)
            outbox.report(camera_up=True, frozen=freeze.frozen, activity=results.activity > 0)
        if frame.time >= due:
            due += report_seconds
            yield frame.time


@click.command(help=__doc__)
@click.option("--hours", default=24.0)
@click.option("--clip-seconds", default=600)
@click.option("--backbone", default="resnet18")
def main(hours: float, clip_seconds: int, backbone: Backbone) -> None:
    process, sizes, started = psutil.Process(), [], time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        scene = Scene(active_share(clip_seconds))
        clip = write_video(scene, Path(name, "yard.mp4"), *CLIP_SIZE, fps=SAMPLES_PER_SECOND)
        config = make_config(
            Path(name, "state"),
            model={"backbone": backbone},
            retention={"size": "1 MB"},
            # Never idle for long enough, so only the day's overdue run starts.
            finetune={"idle_seconds": 2 * hours * 3600},
        )
        print("| Stream hours | Resident MB | Descriptors | Keyframes | Pruned |\n|---|---|---|---|---|")
        with Outbox(config) as outbox:
            for seconds in islice(replay(clip, config, outbox, hours * 3600 / REPORTS), REPORTS):
                sizes.append(process.memory_info().rss / 1e6)
                counts = f"{process.num_fds()} | {outbox.status.sequence} | {outbox.counts.pruned}"
                print(f"| {seconds / 3600:.2f} | {sizes[-1]:.1f} | {counts} |", flush=True)
        memories, _ = read_visits(LearningFolder(config.state_dir).visits_file, view=1)
    print(f"Entries in the history: {len(memories)}.")
    growth = max(sizes) / sizes[0] - 1
    print(f"Growth after the first row: {growth:.1%}. It took {time.monotonic() - started:.0f} s.")
    if growth > GROWTH_ALLOWED:
        raise click.ClickException(f"memory grew by more than {GROWTH_ALLOWED:.0%}")


if __name__ == "__main__":
    main()

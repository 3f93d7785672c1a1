"""Made the folders beside it. It runs only against release bad8f5d: PYTHONPATH=RELEASE python make.py OUT"""

import shutil
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from edge_summarizer.scene.recording import write_video
from edge_summarizer.scene.scene import Scene
from edge_summarizer.scene.script import Script, Visit

from edge_summarizer.config.schema import Config
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Subscriber
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.shipped.checkpoints import factory_policy, pack
from edge_summarizer.store.store import picture_path
from edge_summarizer.tuning.folder import Entry, LearningFolder
from edge_summarizer.tuning.idle import open_history
from edge_summarizer.video.files import read_samples

out = Path(sys.argv[1])
config = Config(
    camera={"url": "rtsp://127.0.0.1/unused", "name": "Einfahrt Süd"},
    model={"backbone": "resnet18", "device": "cpu"},
    select={"zones": {"gate": [(0.3, 0), (0.7, 0), (0.7, 1), (0.3, 1)]}},
    picture={"max_side": 160},
    budget={"keyframes_per_hour": 8},
    state_dir=out / "state",
)
clip = out / "clip.mp4"
write_video(Scene(Script(40, [Visit("car", 2 + 6 * n, leftward=n % 2 == 1) for n in range(6)])), clip)
encoder, learning, sent = load_encoder(config.model), LearningFolder(config.state_dir), []
began = datetime.now(UTC) - timedelta(seconds=40)


def receive(source, folder):
    with Subscriber([source], folder=folder) as subscriber:
        while subscriber.receive(2):
            pass


with Outbox(config) as outbox, closing(open_history(learning, seed=0)) as history:
    pipeline = Pipeline(
        config, encoder, lambda shot, _: sent.append((shot, outbox.send(shot))), outbox.announce
    )
    for frame in read_samples(clip):
        frame.captured = began + timedelta(seconds=frame.time)
        step = pipeline.push(frame)
        outbox.report(camera_up=not 38 < frame.time < 39, frozen=False, activity=step.activity > 0)
        if history.view is None and (view := pipeline.summarizer.watcher.lookout.view):
            history.recognise(view, frame.time)
        for trail in step.trails:
            history.add(trail, began + timedelta(seconds=trail.time))
    pipeline.flush(is_end=True)
    learning.record(Entry(outcome="rejected"), encoder.identity, history.view)
    learning.candidate_file.write_bytes(pack(factory_policy().weights))
    learning.record(Entry(outcome="accepted"), encoder.identity, history.view)
    # So that the subscriber's folder has a gap.
    lost = config.state_dir / picture_path(sent[1][1])
    lost.rename(out / "aside")
    receive(config.state_dir, out / "received")
    (out / "aside").rename(lost)
clip.unlink()

# The folders of e37e5bb, after this release has added to them.
earlier = Path(__file__).parents[1]
for name in ("state", "received"):
    shutil.copytree(earlier / name, out / f"older-{name}", ignore=shutil.ignore_patterns("learning"))
with Outbox(config.model_copy(update={"state_dir": out / "older-state"})) as outbox:
    outbox.report(camera_up=True, frozen=False, activity=False)
    outbox.send(sent[0][0])
    receive(out / "older-state", out / "older-received")
for lock in out.rglob("lock"):
    lock.unlink()

"""Made the files beside it. It runs only against release e37e5bb: PYTHONPATH=RELEASE python make.py OUT"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import zmq
from edge_summarizer.daemon.pipeline import Pipeline
from edge_summarizer.delivery.message import Header, Status
from edge_summarizer.delivery.protocol import Refusal, Reply, Request
from edge_summarizer.delivery.store import picture_path
from edge_summarizer.learning.checkpoints import factory_policy
from edge_summarizer.learning.experience import ExperienceStore
from edge_summarizer.learning.folder import Entry, LearningFolder
from edge_summarizer.scene.recording import write_video
from edge_summarizer.scene.scene import Scene
from edge_summarizer.scene.script import Script, Visit
from safetensors.numpy import save

from edge_summarizer.config.schema import Config
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Subscriber
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.video.files import read_samples

out = Path(sys.argv[1])
config = Config(
    camera={"url": "rtsp://127.0.0.1/unused", "name": "Einfahrt Süd"},
    model={"backbone": "resnet18", "device": "cpu"},
    picture={"max_side": 160},
    budget={"keyframes_per_hour": 4},
    publish={"endpoint": "tcp://127.0.0.1:19555"},
    state_dir=out / "state",
)
clip = out / "clip.mp4"
write_video(Scene(Script(22, [Visit("car", 2 + 5 * n, leftward=n % 2 == 1) for n in range(4)])), clip)
encoder, shots = load_encoder(config.model), []
pipeline = Pipeline(config, encoder, lambda shot, frame: shots.append(shot))
experiences = [each for frame in read_samples(clip) for each in pipeline.push(frame).experiences]
pipeline.flush()
clip.unlink()

with Outbox(config) as outbox:
    headers = []
    for place, shot in enumerate(shots):
        outbox.report(camera_up=place != 1, frozen=place == 2, activity=place == 3)
        headers.append(outbox.send(replace(shot, time=outbox.status.time, score=1.0)))
    # So that the subscriber's folder has a gap.
    lost = config.state_dir / picture_path(headers[1])
    lost.rename(out / "aside")
    with Subscriber([config.publish.endpoint], folder=out / "received") as subscriber:
        while subscriber.receive(2):
            pass
    (out / "aside").rename(lost)
    requests = [Request(), *(Request(series=outbox.status.series, after=n, span=1) for n in (0, 4))]
    with zmq.Context() as context, context.socket(zmq.REQ) as client:
        client.connect("tcp://127.0.0.1:19556")
        replies = [client.send(each.to_json()) or client.recv_multipart()[0] for each in requests]
    messages = {
        "Header": [header.to_json() for header in headers[:2]],
        "Status": [outbox.status.to_json()],
        "Request": [each.to_json() for each in requests],
        "Reply": replies,
    }
(out / "messages.json").write_text(json.dumps({k: list(map(json.loads, v)) for k, v in messages.items()}))
schemas = {each.__name__: each.model_json_schema() for each in (Header, Status, Request, Reply, Refusal)}
(out / "schemas.json").write_text(json.dumps(schemas))

learning = LearningFolder(config.state_dir)
learning.path.mkdir()
windows = ExperienceStore(learning.experience_file, encoder.identity)
for experience in experiences[:3]:
    windows.add(experience)
windows.close()
# The reset keeps megabytes of weights out of the repository.
learning.candidate_file.write_bytes(save(dict(factory_policy().weights)))
for outcome in ("rejected", "accepted", "reset"):
    learning.record(Entry(outcome=outcome), encoder.identity)

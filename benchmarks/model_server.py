"""Real footage with the networks in this process, on a Triton server, and on the CPU while that is away.

    python -m benchmarks.model_server FOOTAGE [--scenes NAME ...]

Needs tritonserver on PATH; .ci/install-triton installs one. The server runs on the CPU, in fp32.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.footage import HELD_OUT, Footage
from benchmarks.watched import Watched, headers
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.daemon.service import DETECTOR_SHARE_WITHOUT_SERVER
from edge_summarizer.models import triton
from edge_summarizer.models.loading import load_models
from edge_summarizer.models.repository import write_repository
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.video.files import read_samples
from edge_summarizer.watcher import Watcher
from tests.support.triton import Triton


def measure(name, footage, scenes, models, detector_share=1.0):
    """Prints a row, and returns each pick's scene, time and subjects."""
    picks, calls, seconds, started = {}, 0, 0, time.process_time()
    for scene in scenes:
        watcher, watched = Watcher(*models), Watched()
        watcher.limit_detector(detector_share)
        for sample in read_samples(footage.video(scene)):
            watched.push(watcher, sample)
        picks[scene] = headers(watched.finish(watcher).picks(factory_policy()))
        calls, seconds = calls + watched.calls, seconds + watched.seconds
    cores, subject_f = (time.process_time() - started) / seconds, footage.subject_f(footage.subjects(picks))
    count = sum(map(len, picks.values()))
    print(f"| {name} | {count} | {subject_f:.3f} | {calls / seconds:.2f} | {cores:.3f} |", flush=True)
    return {
        (scene, pick["media_time"], *((each["id"], each["kind"]) for each in pick["subjects"]))
        for scene in picks
        for pick in picks[scene]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--scenes", nargs="+", default=HELD_OUT)
    arguments = parser.parse_args()
    clips = Footage(arguments.footage), arguments.scenes
    model = ModelConfig(backbone="resnet50", device="cpu")
    # A server on a busy CPU is slow, and every call must be its own.
    triton.DEADLINE_SECONDS = 120
    print("| The networks run | Pictures | Subject F | Detector calls a second | Cores of the camera |")
    print("|---" * 5 + "|")
    own = measure("In the camera, fp32", *clips, load_models(model.model_copy(update={"precision": "float"})))
    with tempfile.TemporaryDirectory() as folder:
        list(write_repository(model, Path(folder, "models")))
        with Triton(Path(folder, "models"), Path(folder, "triton.log")) as server:
            models = load_models(model.model_copy(update={"server": server.address}))
            served = measure("On the server, fp32", *clips, models)
            assert not models.server.missed_calls, models.server.fault
    measure("In the camera, with no model.server", *clips, load_models(model))
    measure("In the camera, while the server is away", *clips, models, DETECTOR_SHARE_WITHOUT_SERVER)
    print(f"\nThe server gave {len(own & served)} of the {len(own)} picks, and {len(served - own)} others")


if __name__ == "__main__":
    main()

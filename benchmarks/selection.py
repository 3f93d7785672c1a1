"""Subject F and event F on real footage, with what the detector costs, and without each learned part.

    python -m benchmarks.selection FOOTAGE SCRATCH [--ways ours ...]

SCRATCH keeps what was watched, so empty it after a change to anything but the policy.
"""

import argparse
import json
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.footage import HELD_OUT, Footage
from benchmarks.rules import PeakRule
from benchmarks.watched import headers, kept, watch
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.detect.named import detect
from edge_summarizer.models.loading import Models, load_models
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.video.files import read_samples

WAYS = {"ours": "edge-summarizer", "blind": "No detector", "noise": "Random numbers for ResNet's output"}
PEERS = {"Motion": "motion", "DVR-Scan": "dvr-scan", "FFmpeg's scene filter": "ffmpeg-scene"}
COLUMNS = "Subject F | Found | Own id | Stray | Size | Event F | Caught | Repeats | Empty"


def watch_timed(video, models):
    started = time.process_time()
    watched = watch(read_samples(video), models)
    watched.cpu_seconds = time.process_time() - started
    return watched


def models_of(way, models):
    rng = np.random.default_rng(0)

    def noise(crops):
        return rng.standard_normal((len(crops), models.encoder.width), np.float32)

    return {"ours": models, "blind": Models(models.encoder, None), "noise": Models(noise, models.detector)}[
        way
    ]


def every_ten_seconds(video, detector):
    """Each such frame lists whatever the detector is sure of, under a new id."""
    found = []
    for sample in read_samples(video):
        if sample.media_time >= 10 * len(found):
            sure = [each for each in detect(detector, sample) if each.score >= 0.9] if detector else []
            subjects = [
                {"id": (len(found), at), "kind": each.kind, "box": each.box} for at, each in enumerate(sure)
            ]
            found.append({"media_time": sample.media_time, "subjects": subjects})
    return found


def figures(footage, picks):
    subjects, events = footage.subjects(picks), footage.pooled(picks)
    cells = [""] * 9
    if found := subjects["found"]:
        own, size = f"{subjects['own id'] / subjects['subjects']:.0%}", f"{subjects['size'] / found:.2f}"
        cells[:5] = (
            f"{footage.subject_f(subjects):.3f}",
            f"{found} of {subjects['subjects']}",
            own,
            subjects["stray"],
            size,
        )
    if events:
        cells[5:] = f"{events.f:.3f}", f"{events.caught} of {events.events}", events.repeats, events.empty
    return " | ".join(map(str, cells))


def table(title, rows, extra=""):
    head = f"| {title} | {COLUMNS} |{extra}"
    print(head, "|---" * (head.count("|") - 1) + "|", *rows, "", sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--held-out", action="store_true", help="watch only the held-out cameras")
    parser.add_argument("--backbone", default="resnet50")
    arguments = parser.parse_args()
    footage, models = Footage(arguments.footage), load_models(ModelConfig(backbone=arguments.backbone))

    scenes = HELD_OUT if arguments.held_out else footage.scenes

    def for_each_scene(name, make):
        return {
            scene: kept(arguments.scratch / name / scene, partial(make, footage.video(scene)))
            for scene in scenes
        }

    def picks(watched, policy):
        return {scene: headers(each.picks(policy)) for scene, each in watched.items()}

    watched = {
        way: for_each_scene(way, partial(watch_timed, models=models_of(way, models)))
        for way in arguments.ways
    }
    ways = {WAYS[way]: picks(its, factory_policy()) for way, its in watched.items()}
    if "ours" in watched and not arguments.held_out:
        ours = ways[WAYS["ours"]]
        (arguments.scratch / "picks.json").write_text(json.dumps(ours))
        rows = [
            f"| {scene}{' (held out)' * (scene in HELD_OUT)} | {figures(footage, {scene: ours[scene]})} "
            f"| {each.calls / each.seconds:.2f} | {each.cpu_seconds / each.seconds:.3f} |"
            for scene, each in watched["ours"].items()
        ]
        table("Scene", rows, " Detector calls a second | CPU seconds a second |")
        found, wrong = footage.kinds(ours)
        events = Counter(event["kind"] for each in footage.labels.values() for event in each["events"])
        print(*(f"{kind}: {count} of {events[kind]} named" for kind, count in found.items()), sep="; ")
        print(f"{wrong:.1%} of the names are wrong\n")
        ways["A peak rule in the GRU's place"] = picks(watched["ours"], PeakRule())
        peers = {name: footage.peer(file) for name, file in PEERS.items()}
        peers[WAYS["ours"]] = {scene: ours[scene] for scene in peers["Motion"]}
        table(
            "On the peers' scenes", [f"| {name} | {figures(footage, its)} |" for name, its in peers.items()]
        )
    ways["A frame every 10 s, with the detector's boxes"] = for_each_scene(
        "every", partial(every_ten_seconds, detector=models.detector)
    )
    groups = {"Held-out cameras": HELD_OUT} | ({} if arguments.held_out else {"All cameras": scenes})
    for title, group in groups.items():
        parts = {name: {scene: its[scene] for scene in group} for name, its in ways.items()}
        table(title, [f"| {name} | {figures(footage, its)} |" for name, its in parts.items()])


if __name__ == "__main__":
    main()

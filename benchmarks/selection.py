"""Pooled event F and kinds on labelled footage, with each camera held out of the head's fitting."""

import argparse
import json
from contextlib import nullcontext
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.footage import Footage
from benchmarks.rules import Mog2Background, PeakRule
from benchmarks.watched import Watched, headers, kept
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summary.watcher import Watcher
from edge_summarizer.training.examples import camera_of, gather
from edge_summarizer.video.files import read_samples

FOLDS = 4
# Its terms forbid commercial use, so no head is fitted on it.
NEVER_FITTED = "mot"
OURS, MOG2 = "ResNet-50", "OpenCV's MOG2 as the gate"
PEERS = {"Motion": "motion", "DVR-Scan": "dvr-scan", "FFmpeg's scene filter": "ffmpeg-scene"}


def held_out_heads(footage, pictures, scratch):
    """For each scene, a head that was fitted without its camera."""
    from edge_summarizer.training.head import fit_head

    scenes = [footage.folder / scene for scene in footage.labels if not scene.startswith(NEVER_FITTED)]
    encode = load_encoder(ModelConfig(backbone="resnet50"))
    examples = kept(scratch / "examples", lambda: gather(encode, scenes, pictures))
    cameras = sorted({camera_of(scene.name) for scene in scenes})
    heads = {}
    for fold in range(FOLDS):
        fitted = [each for each in examples if each.camera not in cameras[fold::FOLDS]]
        heads |= dict.fromkeys(
            cameras[fold::FOLDS], kept(scratch / f"head-{fold}", partial(fit_head, fitted))
        )
    return {scene: heads.get(camera_of(scene), heads[cameras[0]]) for scene in footage.labels}


def watch_every_way(video, head):
    rng = np.random.default_rng(0)
    resnet50, resnet18 = (load_encoder(ModelConfig(backbone=name)) for name in ("resnet50", "resnet18"))

    def noise(crops):
        return rng.standard_normal((len(crops), 1000), np.float32)

    watchers = {
        OURS: Watcher(resnet50, head),
        "The same head on ResNet-18": Watcher(resnet18, head),
        "Random numbers for ResNet's output": Watcher(noise, head),
        "No network: the head on cues alone": Watcher(lambda crops: noise(crops) * 0, head.without_names()),
        MOG2: Watcher(resnet50, head),
    }
    watched = {name: Watched() for name in watchers}
    for sample in read_samples(video):
        for name, watcher in watchers.items():
            with (
                patch("edge_summarizer.gate.gate.Background", Mog2Background)
                if name == MOG2
                else nullcontext()
            ):
                watched[name].push(watcher, sample)
    return {name: watched[name].finish(watcher) for name, watcher in watchers.items()}


def row(name, footage, picks):
    score, (found, wrong) = footage.pooled(picks), footage.kinds(picks)
    counts = [score.caught, score.pictures, score.repeats, score.empty, *found.values()]
    return f"| {name} | {score.f:.3f} | {' | '.join(map(str, counts))} | {wrong:.1%} |"


def at_times(times):
    return {scene: [{"media_time": time} for time in its] for scene, its in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("pictures", type=Path, help="the public pictures that train-head takes")
    parser.add_argument("scratch", type=Path, help="keeps heads and more; empty it after a change")
    arguments = parser.parse_args()
    footage = Footage(arguments.footage)
    heads = held_out_heads(footage, arguments.pictures, arguments.scratch)

    def watch_all():
        with get_context("spawn").Pool() as pool:
            jobs = [(footage.video(scene), head) for scene, head in heads.items()]
            return dict(zip(heads, pool.starmap(watch_every_way, jobs, chunksize=1), strict=True))

    watched = kept(arguments.scratch / "watched", watch_all)

    def picks(way, policy):
        return {scene: headers(ways[way].picks(policy)) for scene, ways in watched.items()}

    rows = {way: picks(way, factory_policy()) for way in next(iter(watched.values()))}
    rows["A peak rule in the GRU's place"] = picks(OURS, PeakRule())
    rows["A frame every 10 s"] = at_times(
        {scene: np.arange(0, its["seconds"], 10) for scene, its in footage.labels.items()}
    )
    for name, file in PEERS.items():
        rows[name] = at_times(json.loads((footage.folder / "peers" / f"{file}.json").read_text()))
    rows[f"{OURS}, on the scenes of the other programs"] = {
        scene: rows[OURS][scene] for scene in rows["Motion"]
    }
    (arguments.scratch / "picks.json").write_text(json.dumps(rows[OURS]))
    print(
        "| Selector | Pooled F | Caught | Pictures | Repeats | Empty | People | Vehicles | Animals | Wrong |"
    )
    print("|---" * 10 + "|", *(row(name, footage, its) for name, its in rows.items()), sep="\n")


if __name__ == "__main__":
    main()

"""The backbone alone: time per call, time to load, memory per process, and int8 against fp32 on real crops.

    python -m benchmarks.backbone FOOTAGE

FOOTAGE holds one folder per fixed camera, each with a file called video.*. ResNet-152 runs on seeded weights
unless --weights names real ones; then its fidelity says nothing about the real network.
"""

import argparse
import itertools
import multiprocessing
import time
from pathlib import Path

import cv2
import numpy as np
import psutil

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.build.fidelity import compare_features
from edge_summarizer.models.cache import cache_root
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.models.sessions import seconds_per_call
from edge_summarizer.samples import CROP_SIDE
from edge_summarizer.video.files import read_samples

PAIRS_PER_CLIP = 6
SAMPLES_PER_CLIP = 150


def real_crops(footage):
    """The largest change from each clip's median picture, followed by the same spot of that median."""
    crops = []
    for path in sorted(footage.glob("*/video.*")):
        samples = itertools.islice(read_samples(path), 0, SAMPLES_PER_CLIP, 3)
        pictures = [sample.rgb(320, 320 * sample.height // sample.width) for sample in samples]
        empty = np.median(pictures, axis=0).astype(np.uint8)
        pairs = []
        for picture in pictures:
            changed = cv2.blur(cv2.absdiff(picture, empty).max(axis=2), (5, 5)) > 35
            blobs = cv2.connectedComponentsWithStats(changed.astype(np.uint8))[2][1:]
            if len(blobs) and blobs[:, 4].max() > 60:
                left, top, width, height, _ = blobs[blobs[:, 4].argmax()]
                box = np.s_[top : top + height, left : left + width]
                pairs.append([cv2.resize(each[box], (CROP_SIDE, CROP_SIDE)) for each in (picture, empty)])
        crops += itertools.chain(*pairs[:: max(1, len(pairs) // PAIRS_PER_CLIP)][:PAIRS_PER_CLIP])
    return np.stack(crops)


def serve(model, pipe):
    started = time.process_time()
    encoder = load_encoder(model)
    batch = np.zeros((encoder.shape.batch, encoder.shape.side, encoder.shape.side, 3), np.uint8)
    encoder(batch)
    pipe.send((time.process_time() - started, seconds_per_call(encoder, batch, 9, time.process_time)))
    pipe.recv()


def cost(model):
    """Seconds to load and per call, then the resident MB of one process, and the PSS that a second adds."""
    context = multiprocessing.get_context("spawn")
    servers, resident, summed = [], [], []
    for _ in range(2):
        pipe, far_end = context.Pipe()
        servers.append((context.Process(target=serve, args=(model, far_end)), pipe))
        servers[-1][0].start()
        timings = pipe.recv()
        memory = [psutil.Process(process.pid).memory_full_info() for process, _ in servers]
        resident.append(memory[0].rss / 1e6)
        summed.append(sum(each.pss for each in memory) / 1e6)
    # Other programs on the host may map the same files, which lowers PSS but never the private part.
    further = max(summed[1] - summed[0], memory[1].uss / 1e6)
    for process, pipe in servers:
        pipe.send(None)
        process.join()
    return *timings, resident[0], further


def seeded_resnet152():
    path = cache_root(None) / "seeded-resnet152.safetensors"
    if not path.exists():
        from edge_summarizer.models.build.seeded import write_seeded_weights

        path.parent.mkdir(parents=True, exist_ok=True)
        write_seeded_weights("resnet152", path)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--weights", type=Path, help="real ResNet-152 weights")
    arguments = parser.parse_args()
    crops = real_crops(arguments.footage)
    print(f"{len(crops) // 2} pairs of real crops\n")
    print("| Backbone | Precision | Load s | Call ms | First MB | Further MB | Real crops | prepare |")
    print("|---|---|---|---|---|---|---|---|")
    choices = {"resnet18": None, "resnet50": None, "resnet152": arguments.weights or seeded_resnet152()}
    for backbone, weights in choices.items():
        features = []
        for precision in ("float", "auto"):
            model = ModelConfig(backbone=backbone, weights=weights, device="cpu", precision=precision)
            encoder = load_encoder(model)
            features.append(encoder(crops))
            used, verdict = encoder.precision, encoder.facts.get("int8", "")
            del encoder  # it would share the weights too
            load, call, resident, further = cost(model)
            fidelity = compare_features(features[-1], features[0]) if used == "int8" else ""
            print(
                f"| {backbone} | {used} | {load:.2f} | {1000 * call:.0f} | {resident:.0f} | {further:.0f} "
                f"| {fidelity} | {verdict} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

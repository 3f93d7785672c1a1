"""Each network alone: the time of a call, and int8 against fp32 on real pictures.

    python -m benchmarks.models FOOTAGE

FOOTAGE holds one folder per fixed camera, each with a file called video.*. ResNet-152 is a stand-in unless
--weights names real ones, so its fidelity then says little about the real network.
"""

import argparse
import itertools
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.deepened import deepened_resnet152
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.build.fidelity import compare_detections, compare_features
from edge_summarizer.models.loading import load_detector, load_encoder
from edge_summarizer.models.sessions import seconds_per_call
from edge_summarizer.samples import CROP_SIDE
from edge_summarizer.video.files import read_samples

PAIRS_PER_CLIP = 3
SAMPLES_PER_CLIP = 60


def real_pictures(footage):
    """One from each clip, five seconds in."""
    clips = (read_samples(path) for path in sorted(footage.glob("*/video.*")))
    return [each.rgb(640, 352) for samples in clips for each in itertools.islice(samples, 25, 26)]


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


def report(name, load, settings, example, measure):
    """`measure` compares the network in int8 with the one in fp32."""
    exact, auto = (load(ModelConfig(device="cpu", precision=each, **settings)) for each in ("float", "auto"))
    times = [
        f"{1000 * seconds_per_call(each, example, 9, time.process_time):.0f} ms" for each in (exact, auto)
    ]
    fidelity = measure(auto, exact) if auto.precision == "int8" else "int8 was refused"
    print(f"| {name} | {' | '.join(times)} | {fidelity} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--weights", type=Path, help="real ResNet-152 weights")
    arguments = parser.parse_args()
    crops, pictures = real_crops(arguments.footage), real_pictures(arguments.footage)
    print(f"{len(pictures)} real pictures, and {len(crops) // 2} pairs of real crops\n")
    print("| Network | A call in fp32 | In int8 | int8 against fp32 |\n|---|---|---|---|")
    report(
        "detr",
        load_detector,
        {},
        pictures[0],
        lambda *both: compare_detections(*([*map(each, pictures)] for each in both)),
    )
    choices = {"resnet18": None, "resnet50": None, "resnet152": arguments.weights or deepened_resnet152()}
    for backbone, weights in choices.items():
        report(
            backbone,
            load_encoder,
            {"backbone": backbone, "weights": weights},
            crops[:1],
            lambda *both: compare_features(*(each(crops) for each in both)),
        )


if __name__ == "__main__":
    main()

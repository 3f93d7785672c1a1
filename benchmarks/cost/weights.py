"""Seeded ResNet-152 weights that can tell a subject from the empty spot.

Plain seeded weights give nearly one feature for every picture, so the summarizer would drop real subjects and
skip their JPEGs. Here the last layer fires only on its strongest inputs. The arithmetic stays the same.
"""

from pathlib import Path

import numpy as np

from benchmarks.backbone import seeded_resnet152
from benchmarks.cost.streams import Streams
from edge_summarizer.samples import CROP_SIDE
from edge_summarizer.video.files import read_samples

THRESHOLD_DEVIATIONS = 2


def discerning_weights(streams: Streams) -> Path:
    path = streams.cache / "resnet152.safetensors"
    if not path.exists():
        write_with_thresholds(path, np.concatenate([tiles(streams.file(k)) for k in ("5% active", "busy")]))
    return path


def tiles(video: Path) -> np.ndarray:
    picture = next(read_samples(video)).rgb(5 * CROP_SIDE, 3 * CROP_SIDE)
    return picture.reshape(3, CROP_SIDE, 5, CROP_SIDE, 3).swapaxes(1, 2).reshape(-1, CROP_SIDE, CROP_SIDE, 3)


def write_with_thresholds(path: Path, crops: np.ndarray) -> None:
    import safetensors.torch
    import torch
    import torchvision

    resnet = torchvision.models.resnet152().eval().requires_grad_(False)
    resnet.load_state_dict(safetensors.torch.load_file(seeded_resnet152()))
    before_pooling = torch.nn.Sequential(*list(resnet.children())[:-2])
    activations = before_pooling((torch.from_numpy(crops).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225)
    deviation, mean = torch.std_mean(activations, dim=(0, 2, 3))
    resnet.layer4[-1].bn3.bias -= mean + THRESHOLD_DEVIATIONS * deviation
    safetensors.torch.save_file(resnet.state_dict(), path)

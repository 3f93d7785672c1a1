"""Untrained weights for tests and timings, where the real ones cannot be had. This imports torch."""

from pathlib import Path

import safetensors.torch
import torch
import torchvision
from torch import nn


def write_seeded_weights(backbone: str, path: Path, seed: int = 0) -> Path:
    """Write a .safetensors or .pth file. Activations stay near 1; a fresh torchvision net's explode."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        resnet = torchvision.models.get_model(backbone)
        for name, module in resnet.named_modules():
            if isinstance(module, nn.BatchNorm2d):
                ends_a_block = name.endswith(".bn2" if backbone == "resnet18" else ".bn3")
                module.weight.uniform_(0.7, 1.3).mul_(0.1 if ends_a_block else 1)
                module.bias.normal_(0, 0.1)
                module.momentum = 1.0
        # One pass in training mode gives each batch norm the statistics of its input.
        resnet(nn.functional.interpolate(2 * torch.randn(4, 3, 12, 12), size=96, mode="bilinear"))
    if path.suffix == ".safetensors":
        safetensors.torch.save_file(resnet.state_dict(), path)
    else:
        torch.save(resnet.state_dict(), path)
    return path

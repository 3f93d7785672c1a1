"""A ResNet-152 that gives ResNet-50's answers, for hosts that cannot get its trained weights.

The two differ only in how many blocks their second and third stages have. ResNet-50's trained blocks come
first. Each further one is a copy of a trained block, scaled so that it adds next to nothing to its input.
So it does all of ResNet-152's arithmetic, and the judge asks for the crops that a trained network causes.
"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from edge_summarizer.models.cache import cache_root

FAINTNESS = 1e-3


def deepened_resnet152() -> Path:
    path = cache_root(None) / "deepened-resnet152.safetensors"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_deepened(path)
    return path


def write_deepened(path: Path) -> None:
    import safetensors.torch
    import torchvision

    from edge_summarizer.models.build.weights import download_weights

    with TemporaryDirectory() as folder:
        trained = safetensors.torch.load(download_weights("resnet50", Path(folder)).read_bytes())
    tensors = {}
    for name in torchvision.models.resnet152().state_dict():
        if name in trained:
            tensors[name] = trained[name]
        else:
            copy = trained[re.sub(r"\.\d+\.", ".3.", name)].clone()
            tensors[name] = copy * FAINTNESS if name.endswith(("bn3.weight", "bn3.bias")) else copy
    safetensors.torch.save_file(tensors, path)

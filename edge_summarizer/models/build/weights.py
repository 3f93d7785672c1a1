"""Weights from the hub, and torchvision's ResNet filled with them or from a file. This imports torch."""

import logging
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
import torchvision
from torch import Tensor, nn

from edge_summarizer.errors import ConfigError, UserError

log = logging.getLogger(__name__)

HUB_FILE = "model.safetensors"
# A network that is not listed follows its main branch.
HUB_REVISIONS = {
    "detr": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "resnet18": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Stages(nn.Module):
    """RGB bytes (count, height, width, 3) to the maps of a ResNet's last stage."""

    def __init__(self, resnet: nn.Module, count: int = 4) -> None:
        super().__init__()
        # The stages follow four layers that halve the picture twice.
        self.layers = nn.Sequential(*list(resnet.children())[: 4 + count])

    def forward(self, pictures: Tensor) -> Tensor:
        mean, std = (255 * torch.tensor(each).view(1, 3, 1, 1) for each in (IMAGENET_MEAN, IMAGENET_STD))
        maps: Tensor = self.layers((pictures.permute(0, 3, 1, 2).float() - mean) / std)
        return maps


def download_weights(network: str, folder: Path) -> Path:
    """The hub's weights: the user's own copy if the hub client has one, else a download into `folder`."""
    repository = "facebook/detr-resnet-50" if network == "detr" else f"timm/{network}.a1_in1k"
    revision = HUB_REVISIONS.get(network)
    try:
        copy = huggingface_hub.try_to_load_from_cache(repository, HUB_FILE, revision=revision)
        if isinstance(copy, str):
            return Path(copy)
    except PermissionError:
        pass  # a service may not see any home folder
    log.info("Downloading %s from the Hugging Face hub", repository)
    try:
        return Path(
            huggingface_hub.hf_hub_download(repository, HUB_FILE, revision=revision, local_dir=folder)
        )
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        problem = f"Cannot download {repository} from the Hugging Face hub ({_cause(error)})"
        raise UserError(f"{problem}. {_remedy(network)}") from None


def _remedy(network: str) -> str:
    if network == "detr":
        return "Run `edge-summarizer prepare` once this host has internet, and start again"
    return (
        f"Choose another backbone, such as {'resnet18' if network == 'resnet50' else 'resnet50'}, or a local "
        ".safetensors or .pth file. In a config, these are model.backbone and model.weights"
    )


def _cause(error: BaseException) -> str:
    """The innermost reason. The client's own messages run over many lines and may hold signed addresses."""
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    if error.__cause__:
        return _cause(error.__cause__)
    return getattr(error, "strerror", None) or type(error).__name__


def load_network(backbone: str, path: Path) -> Stages:
    with torch.device("meta"):
        resnet = torchvision.models.get_model(backbone)
    expected = {name: tensor.shape for name, tensor in _used(resnet.state_dict()).items()}
    tensors = _used(_read_tensors(path))
    found = {name: tensor.shape for name, tensor in tensors.items()}
    wrong = sorted({name for name, _ in expected.items() ^ found.items()})
    if wrong:
        raise ConfigError(
            f"{path} does not hold {backbone} weights: {len(wrong)} tensors are missing, extra or of another "
            f"shape, such as {wrong[0]}. Set model.backbone to the network that the file is for"
        )
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ConfigError(f"{path} holds weights that are not finite numbers. Get the file again")
    resnet.to_empty(device="cpu").load_state_dict(tensors, strict=False)
    return Stages(resnet).eval()


def _used(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Without the classes and the training counters, which differ between otherwise equal files."""
    return {
        name: tensor
        for name, tensor in tensors.items()
        if not name.startswith("fc.") and not name.endswith("num_batches_tracked")
    }


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix.lower() == ".safetensors":
            saved: Any = safetensors.torch.load_file(path)
        else:
            saved = torch.load(path, map_location="cpu", weights_only=True)
        # Training scripts wrap the tensors in a checkpoint, and DataParallel prefixes their names.
        tensors = saved.get("state_dict", saved.get("model", saved))
        return {name.removeprefix("module."): tensor.float() for name, tensor in tensors.items()}
    except Exception:  # each of the formats fails in many ways of its own
        raise ConfigError(
            f"{path} is not a .safetensors file or a torch state dict (.pth), or it is cut short"
        ) from None

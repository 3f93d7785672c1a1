"""Everything that a prepared graph depends on, and from that, where in the cache it lies."""

import hashlib
import platform
import re
from pathlib import Path
from typing import Literal, NamedTuple

import onnxruntime
from pydantic import BaseModel

from edge_summarizer.config.schema import Backbone, ModelConfig
from edge_summarizer.errors import ConfigError
from edge_summarizer.models.cache import cache_root, checksum
from edge_summarizer.samples import CROP_SIDE, CROPS_PER_CALL

# Raise it when graphs are built differently. The export stays, so an upgrade needs no internet for this.
BUILD_VERSION = 2

Target = Literal["cuda", "cpu-float", "cpu-auto", "triton-fp16", "triton-fp32"]


class InputShape(NamedTuple):
    batch: int
    side: int


CAMERA_SHAPE = InputShape(CROPS_PER_CALL, CROP_SIDE)


class Recipe(BaseModel, frozen=True):
    network: Backbone | Literal["detr"]
    weights: Path | None = None
    shape: InputShape | None = None
    """None for the detector, which takes one picture of any size."""
    target: Target
    folder: Path
    """Holds the export of these weights and every graph built from it."""

    @property
    def export_folder(self) -> Path:
        return self.folder / "export"

    @property
    def build_folder(self) -> Path:
        host = f"-{_host_key()}" if self.target.startswith("cpu") else ""
        return self.folder / f"{self._build_name}-v{BUILD_VERSION}{host}"

    def outdated_builds(self) -> list[Path]:
        """The folders of the same graph, as it was built before an upgrade or a change of CPU."""
        return [path for path in self.folder.glob(f"{self._build_name}*") if path != self.build_folder]

    @property
    def _build_name(self) -> str:
        return f"{self.shape.batch}x{self.shape.side}-{self.target}" if self.shape else self.target


def recipe_for(model: ModelConfig, shape: InputShape, target: Target) -> Recipe:
    try:
        source = checksum(model.weights)[:12] if model.weights else "hub"
    except OSError as error:
        raise ConfigError(f"Cannot read the weights file {model.weights}: {error.strerror}") from None
    folder = cache_root(model.cache_dir) / f"{model.backbone}-{source}"
    return Recipe(network=model.backbone, weights=model.weights, shape=shape, target=target, folder=folder)


def detector_recipe(model: ModelConfig, target: Target) -> Recipe:
    return Recipe(network="detr", target=target, folder=cache_root(model.cache_dir) / "detr-hub")


def own_detector_name(file: Path) -> str:
    """The name on a model server. Two files that have one name may hold other weights."""
    return f"detector-{checksum(file)[:12]}"


def vector_instructions() -> list[str]:
    cpu = Path("/proc/cpuinfo")
    return sorted(
        set(re.findall(r"\b(?:avx|amx|asimd|sve|i8mm)\w*", cpu.read_text() if cpu.exists() else ""))
    )


def _host_key() -> str:
    """An optimised graph suits one ONNX Runtime and one set of vector instructions."""
    host = [onnxruntime.__version__, platform.machine(), *vector_instructions()]
    return hashlib.sha256(" ".join(host).encode()).hexdigest()[:8]

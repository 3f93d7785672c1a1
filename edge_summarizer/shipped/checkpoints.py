"""Policies as files."""

from importlib.resources import files

import numpy as np
from safetensors.numpy import load, save

from edge_summarizer.summary.policy import Policy

FACTORY_FILE = files(__package__) / "policy.safetensors"
SCALE = ".scale"


def factory_policy() -> Policy:
    return unpack(FACTORY_FILE.read_bytes())


def pack(policy: Policy) -> bytes:
    """Large matrices as bytes with a scale for each row, which makes the file a quarter of the size."""
    tensors: dict[str, np.ndarray] = {}
    for name, values in policy.weights.items():
        if values.size < 100_000:
            tensors[name] = values
        else:
            tensors[name + SCALE] = np.abs(values).max(axis=1, keepdims=True) / 127
            tensors[name] = np.rint(values / tensors[name + SCALE]).astype(np.int8)
    return save(tensors, metadata={"format": "1"})


def unpack(data: bytes, version: int = 0) -> Policy:
    tensors = load(data)
    weights = {name: values for name, values in tensors.items() if not name.endswith(SCALE)}
    return Policy(
        {name: values * tensors.get(name + SCALE, np.float32(1)) for name, values in weights.items()}, version
    )

"""Policies as files."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
from safetensors.numpy import load, save

from edge_summarizer.arrays import Floats
from edge_summarizer.select.policy import Policy


@cache
def factory_policy() -> Policy:
    return Policy(unpack((files(__package__) / "policy.safetensors").read_bytes()))


def pack(weights: Mapping[str, Floats], origin: str = "") -> bytes:
    """`origin` says how they were made, and goes into the file's header."""
    return save(
        {name: np.ascontiguousarray(values, np.float16) for name, values in weights.items()},
        {"origin": origin} if origin else None,
    )


def unpack(data: bytes) -> dict[str, Floats]:
    return {name: values.astype(np.float32) for name, values in load(data).items()}

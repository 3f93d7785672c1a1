"""The compact form of a subject's embedding, which travels in every header as `feature`."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from edge_summarizer.arrays import Floats, unit_length

COMPACT_WIDTH = 192
_COMPACT = re.compile(r"[A-Za-z0-9+/]{256}")
_ZEROS = "A" * 256


@cache
def _projection(width: int) -> Floats:
    """Random signs keep cosines. They come from a hash, as numpy's generators may change with a release."""
    noise = hashlib.shake_128(b"edge-summarizer feature 1").digest(width * COMPACT_WIDTH // 8)
    bits = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(width, COMPACT_WIDTH)
    return (2.0 * bits - 1).astype(np.float32)


def compact(embedding: Floats) -> str:
    projected = np.nan_to_num(embedding @ _projection(len(embedding)))
    scaled = np.round(projected * 127 / max(float(np.abs(projected).max()), 1e-12))
    return base64.b64encode(scaled.astype(np.int8).tobytes()).decode()


def expand(compacted: Sequence[str]) -> Floats:
    """One unit vector per compact embedding. One in a form that we do not know gives zeros."""
    known = [each if _COMPACT.fullmatch(each) else _ZEROS for each in compacted]
    values = np.frombuffer(base64.b64decode("".join(known)), np.int8)
    return unit_length(values.reshape(-1, COMPACT_WIDTH).astype(np.float32))

"""The compact form of a subject's embedding, which travels in every header as `feature`."""

import base64
import re
from collections.abc import Sequence

import numpy as np

from edge_summarizer.arrays import Floats, projected, unit_length

COMPACT_WIDTH = 192
_COMPACT = re.compile(r"[A-Za-z0-9+/]{256}")
_ZEROS = "A" * 256


def compact(embedding: Floats) -> str:
    values = np.nan_to_num(projected(embedding, COMPACT_WIDTH))
    scaled = np.round(values * 127 / max(float(np.abs(values).max()), 1e-12))
    return base64.b64encode(scaled.astype(np.int8).tobytes()).decode()


def expand(compacted: Sequence[str]) -> Floats:
    """One unit vector per compact embedding. One in a form that we do not know gives zeros."""
    known = [each if _COMPACT.fullmatch(each) else _ZEROS for each in compacted]
    values = np.frombuffer(base64.b64decode("".join(known)), np.int8)
    return unit_length(values.reshape(-1, COMPACT_WIDTH).astype(np.float32))

"""Keeps a run over many files as small as a run over a few."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def cheap_collections() -> Iterator[None]:
    """Within it, `gc.collect` passes over all that is alive now, which is mostly modules."""
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def release_memory() -> None:
    """glibc keeps what threads have freed, but takes new memory for a large picture."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)

"""Gives freed memory back to the system."""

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
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    """glibc keeps what was freed, and a full-size picture and its decoder leave much."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)

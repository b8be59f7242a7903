"""Limit Python's cycle collector during work that allocates millions of objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_garbage_collection() -> Iterator[None]:
    """Raise the collector's threshold, since its passes would double the time. Also a decorator."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)

"""Keeping the processors busy with batches, and not with Python's bookkeeping."""

import gc
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import polars as pl

from mmaudit import parallel

A = TypeVar("A")
B = TypeVar("B")

# One batch's Python runs while another's polars does. More threads would only wait for the GIL.
_THREADS = 2
_OBJECTS_BETWEEN_SEARCHES = 2_000_000
_SECONDS_BETWEEN_SWITCHES = 0.0003


def map_ahead(function: Callable[[A], B], items: Iterable[A]) -> Generator[B]:
    """As `map`, but working on the next few items meanwhile. Closing it cancels them."""
    pool = ThreadPoolExecutor(_THREADS)
    try:
        yield from parallel.map_ahead(pool, function, items, ahead=_THREADS + 1)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def tuned_for_batches() -> Iterator[None]:
    """Search rarely for reference cycles, of which rows have none, and pass the GIL on sooner.

    A batch is small already, so polars' streaming engine would only add copies.
    """
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(_OBJECTS_BETWEEN_SEARCHES)
    sys.setswitchinterval(_SECONDS_BETWEEN_SWITCHES)
    try:
        with pl.Config(engine_affinity="in-memory"):
            yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)

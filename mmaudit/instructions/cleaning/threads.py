"""Keeping the processors busy with batches, and not with Python's bookkeeping."""

import gc
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

# One batch's Python runs while another's polars does. More threads would only wait for the GIL.
_THREADS = 2
_OBJECTS_BETWEEN_SEARCHES = 2_000_000


def map_ahead(function: Callable[[A], B], items: Iterable[A]) -> Generator[B]:
    """As `map`, but working on the next few items in threads."""
    pending: deque[Future[B]] = deque()
    pool = ThreadPoolExecutor(_THREADS)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def without_cycle_search() -> Iterator[None]:
    """Rows hold no reference cycles, and searching them for some would take a fifth of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_SEARCHES)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)

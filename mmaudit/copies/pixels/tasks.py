"""Handing pixel work to the executor."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from mmaudit.executors import run_tasks

T = TypeVar("T")
R = TypeVar("R")


def run_pixel_tasks(task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `run_tasks`. The images are too small for OpenCV's and BLAS's own threads to help."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield from run_tasks(partial(_in_one_thread, task), items)
    finally:
        cv2.setNumThreads(before)


def _in_one_thread(task: Callable[[T], R], item: T) -> R:
    if cv2.getNumThreads() > 1:  # on a Ray worker, whose BLAS has been limited by Ray
        cv2.setNumThreads(1)
    return task(item)

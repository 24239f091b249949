"""Importing FAISS, which comes as either of two packages that overwrite each other."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import Any

from mmaudit.errors import MmauditError

_PACKAGES = ("faiss-cpu", "faiss-gpu", "faiss-gpu-cu11", "faiss-gpu-cu12", "faiss-gpu-cuvs")
_INSTALL = "`pip install faiss-cpu` (or faiss-gpu for a machine with CUDA)"


def check_faiss() -> None:
    """Say now, before hours of encoding, if the search would fail. Does not load FAISS."""
    installed = [name for name in _PACKAGES if any(metadata.distributions(name=name))]
    if len(installed) > 1:
        raise MmauditError(
            f"Both {' and '.join(installed)} are installed, and they overwrite each other. "
            f"Run `pip uninstall -y {' '.join(installed)}`, then {_INSTALL}."
        )
    if find_spec("faiss") is None:
        raise MmauditError(f"The search needs FAISS, which is not installed. Run {_INSTALL}.")


@functools.cache
def import_faiss() -> Any:
    check_faiss()
    try:
        return import_module("faiss")
    except ImportError as error:
        raise MmauditError(
            f"FAISS is installed but does not load ({error}). Uninstall it, then run {_INSTALL}."
        ) from error


@contextmanager
def faiss_threads(count: int) -> Iterator[None]:
    """For calls from this thread only: OpenMP keeps the number for each thread."""
    faiss = import_faiss()
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(count)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)

"""Decoding a batch of images on every core, which a card needs to be kept busy."""

from functools import partial
from itertools import chain

from mmaudit.models.preprocessing import Pixels, Preprocessing, prepare
from mmaudit.parallel import batched, usable_cores

_MOST_PROCESSES = 32
_IMAGES_PER_TASK = 16


def prepare_in_processes(preprocessing: Preprocessing, files: list[bytes]) -> list[Pixels | str]:
    """As `prepare`. Threads would queue for the interpreter between Pillow's calls."""
    # Unlike the standard library's, loky's workers neither fork CUDA nor rerun the user's script.
    from loky import get_reusable_executor

    pool = get_reusable_executor(
        min(usable_cores(), _MOST_PROCESSES), env={"OPENBLAS_NUM_THREADS": "1"}
    )
    parts = pool.map(partial(prepare, preprocessing), batched(files, _IMAGES_PER_TASK))
    return list(chain.from_iterable(parts))

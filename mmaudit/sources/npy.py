"""Users' own vectors."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmaudit.errors import MmauditError
from mmaudit.sources.files import is_remote, local_path, open_input


def read_vectors(source: Any, name: str) -> NDArray[Any]:
    """A matrix with a row per image, from an array or a `.npy` file. A local file is mapped."""
    if isinstance(source, str | os.PathLike):
        with open_input(source) as file:
            try:
                if is_remote(source):
                    array = np.lib.format.read_array(file, allow_pickle=False)
                else:
                    array = np.lib.format.open_memmap(local_path(source), mode="r")
            except ValueError as error:
                raise MmauditError(
                    f"{name} is not a whole .npy file of numbers ({error}). "
                    "Write it with numpy.save(path, array.astype('float32'))."
                ) from None
    else:
        array = np.asarray(source)
    if array.ndim != 2 or 0 in array.shape or array.dtype.kind not in "fiu":
        raise MmauditError(
            f"{name} has shape {array.shape} and type {array.dtype}. "
            "It must be a matrix of numbers with one row per image, and at least one row."
        )
    return array

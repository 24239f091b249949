"""Vectors as the join sees them: unit length, whatever is stored, and never copied whole."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mmaudit.errors import MmauditError
from mmaudit.parallel import slices

Rows = NDArray[np.int64]
Floats = NDArray[Any]

# Within these lengths, fp32 products of the stored numbers neither overflow nor vanish.
_SHORTEST, _LONGEST = 1e-15, 1e15


@dataclass(frozen=True)
class Vectors:
    array: Floats
    """As stored, perhaps mapped from disk."""
    inverse_lengths: Floats
    rows: Rows
    """The rows of `array` that this view holds."""

    @classmethod
    def of(cls, array: Floats, name: str = "the array") -> Self:
        """Measure every row, and refuse those that have no direction."""
        array = np.asarray(array)  # a plain view of a memmap indexes faster
        lengths = np.empty(len(array))
        with np.errstate(all="ignore"):
            for part in slices(len(array), 1024):
                block = array[part].astype(np.float64)
                lengths[part] = np.sqrt(np.einsum("ij,ij->i", block, block))
        faults = {
            "NaN or infinity": ~np.isfinite(lengths),
            "only zeros": lengths == 0,
            f"a length outside {_SHORTEST:g} to {_LONGEST:g}": (
                (lengths < _SHORTEST) | (lengths > _LONGEST)
            ),
        }
        for fault, mask in faults.items():
            if (bad := np.flatnonzero(mask)).size:
                others = f", as do {bad.size - 1:,} more rows" if bad.size > 1 else ""
                raise MmauditError(
                    f"{name}: row {bad[0]} (counting from 0) has {fault}{others}. A cosine cannot "
                    "be computed: encode those images again, or remove their rows from both files."
                )
        return cls(array, 1 / lengths, np.arange(len(array)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Rows | slice) -> "Vectors":
        return Vectors(self.array, self.inverse_lengths, self.rows[rows])

    @property
    def width(self) -> int:
        return int(self.array.shape[1])

    def unit(self, dtype: DTypeLike = np.float32) -> Floats:
        """A copy in memory, for a view that is small enough."""
        block = self.array[self.rows].astype(dtype, copy=False)
        block *= self.inverse_lengths[self.rows, None].astype(dtype)
        return block

    def sample(self, size: int, seed: int = 0) -> Rows:
        """At most `size` row numbers, in order, the same ones every time."""
        chosen = np.random.default_rng(seed).choice(len(self), min(size, len(self)), replace=False)
        return np.sort(chosen)

    def dots(self, other: "Vectors", dtype: DTypeLike) -> Floats:
        """The cosine of each row with the same row of `other`."""
        products = np.empty(len(self), dtype)
        for part in slices(len(self), 256):  # stays in the cache
            ours = self.array[self.rows[part]].astype(dtype, copy=False)
            theirs = other.array[other.rows[part]].astype(dtype, copy=False)
            products[part] = np.einsum("ij,ij->i", ours, theirs)
        products *= self.inverse_lengths[self.rows] * other.inverse_lengths[other.rows]
        return products

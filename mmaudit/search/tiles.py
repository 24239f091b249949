"""Pairs within one tile, the unit of the join's work and memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mmaudit.search.vectors import Floats, Rows, Vectors

TILE_PAIRS = 1 << 21
"""No tile holds more pairs than this, however alike the vectors are."""

FP32_SLACK = 1e-4
"""More than rounding can move an fp32 cosine."""

# A matrix product does about this many pairs in the time that one is gathered and multiplied.
_DENSE_SPEEDUP = 32


@dataclass(frozen=True)
class Tile:
    """Pair k is rows `left_rows[i[k]]` and `right_rows[j[k]]`."""

    left_rows: Rows
    right_rows: Rows
    i: Rows
    j: Rows

    def __len__(self) -> int:
        return len(self.i)

    def where(self, keep: NDArray[np.bool_]) -> "Tile":
        return Tile(self.left_rows, self.right_rows, self.i[keep], self.j[keep])

    def cosines(self, left: Vectors, right: Vectors, sums: DTypeLike = np.float64) -> Floats:
        """Each pair's fp32 cosine. Summing in fp64 makes it the same in any tile."""
        left_rows, i = _used(self.left_rows, self.i)
        right_rows, j = _used(self.right_rows, self.j)
        if len(left_rows) * len(right_rows) < _DENSE_SPEEDUP * len(self):
            cosines = (left[left_rows].unit(sums) @ right[right_rows].unit(sums).T)[i, j]
        else:
            cosines = left[left_rows[i]].dots(right[right_rows[j]], sums)
        return np.asarray(cosines, np.float32)


@dataclass(frozen=True)
class Scan:
    """One tile's search. It may propose too many pairs, never too few."""

    run: Callable[[], Tile]
    rows_done: int
    """How many left rows earlier scans have finished."""


@dataclass(frozen=True)
class Matches:
    """Some of the join's pairs."""

    tile: Tile
    cosine: NDArray[np.float32]

    @property
    def left(self) -> Rows:
        return self.tile.left_rows[self.tile.i]

    @property
    def right(self) -> Rows:
        return self.tile.right_rows[self.tile.j]


def _used(rows: Rows, index: Rows) -> tuple[Rows, NDArray[Any]]:
    """The rows that `index` names, and `index` renumbered to suit."""
    used = np.zeros(len(rows), dtype=bool)
    used[index] = True
    return rows[used], (np.cumsum(used) - 1)[index]

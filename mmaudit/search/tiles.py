"""Pairs within one tile, the unit of the join's work and memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mmaudit.parallel import slices
from mmaudit.search.vectors import Floats, Rows, Vectors

TILE_PAIRS = 1 << 20
"""No more pairs than this are handled at once, however alike the vectors are."""

FP32_SLACK = 1e-4
"""More than rounding can move an fp32 cosine."""

# A matrix product does about this many pairs in the time that one is gathered and multiplied.
_DENSE_SPEEDUP = 32
_PATCH_ROWS = 1024


@dataclass(frozen=True)
class Tile:
    """Pair k is rows `left_rows[i[k]]` and `right_rows[j[k]]`."""

    left_rows: Rows
    right_rows: Rows
    i: Rows
    j: Rows

    def __len__(self) -> int:
        return len(self.i)

    def where(self, keep: NDArray[np.bool_] | Rows) -> "Tile":
        return Tile(self.left_rows, self.right_rows, self.i[keep], self.j[keep])

    def cosines(self, left: Vectors, right: Vectors) -> Floats:
        """Each pair's fp32 cosine. Summing in fp64 makes it the same in any tile."""
        tile = self._compact()
        cosines = np.empty(len(self), np.float32)
        for pairs in tile._patches():
            cosines[pairs] = tile.where(pairs)._compact()._cosines_at_once(left, right)
        return cosines

    def _compact(self) -> "Tile":
        (left_rows, i), (right_rows, j) = (
            _used(self.left_rows, self.i),
            _used(self.right_rows, self.j),
        )
        return Tile(left_rows, right_rows, i, j)

    def _patches(self) -> Iterator[Rows]:
        """The pairs, in sets that name few enough rows to be read at once."""
        columns = len(self.right_rows) // _PATCH_ROWS + 1
        patch = self.i // _PATCH_ROWS * columns + self.j // _PATCH_ROWS
        order = np.argsort(patch.astype(np.min_scalar_type(patch.max(initial=0))), kind="stable")
        starts = np.flatnonzero(np.diff(patch[order], prepend=-1))
        starts = starts[np.diff(starts // _PATCH_ROWS, prepend=-1) > 0]  # thin ones go together
        return (order[low:high] for low, high in pairwise([*starts.tolist(), len(self)]))

    def _cosines_at_once(self, left: Vectors, right: Vectors) -> Floats:
        ours, theirs = (
            left[self.left_rows].unit(np.float64),
            right[self.right_rows].unit(np.float64),
        )
        if len(ours) * len(theirs) < _DENSE_SPEEDUP * len(self):
            return np.asarray((ours @ theirs.T)[self.i, self.j])
        parts = slices(len(self), 64)  # stays in the cache
        return np.concatenate([np.vecdot(ours[self.i[p]], theirs[self.j[p]]) for p in parts])


@dataclass(frozen=True)
class Matches:
    """Some of the join's pairs."""

    tile: Tile
    cosine: NDArray[np.float32]

    @classmethod
    def among(cls, tile: Tile, left: Vectors, right: Vectors, threshold: float) -> "Matches":
        """Those pairs of `tile` whose cosine is strictly above `threshold`."""
        cosine = tile.cosines(left, right)
        above = cosine > np.float32(threshold)
        return cls(tile.where(above), cosine[above])

    @property
    def left(self) -> Rows:
        return self.tile.left_rows[self.tile.i]

    @property
    def right(self) -> Rows:
        return self.tile.right_rows[self.tile.j]


def _used(rows: Rows, index: Rows) -> tuple[Rows, Rows]:
    """The rows that `index` names, and `index` renumbered to suit."""
    if 16 * len(index) < len(rows):
        named, index = np.unique(index, return_inverse=True)
        return rows[named], index
    used = np.zeros(len(rows), dtype=bool)
    used[index] = True
    return rows[used], (np.cumsum(used) - 1)[index]

"""Grouping sketches into cells, so that most rows need not be compared with most cells.

Take the line from a block's cell centre to a query's. If the query lies further along it than
every row of the block, by more than the search radius, then it is near none of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmaudit.parallel import slices
from mmaudit.search.faiss_library import import_faiss
from mmaudit.search.tiles import FP32_SLACK
from mmaudit.search.vectors import Floats, Rows

_ROWS_PER_CELL, _MOST_CELLS, _BLOCK_ROWS = 320, 8192, 1024


def find_centres(sketches: Floats) -> Floats:
    cells = int(np.clip(len(sketches) // _ROWS_PER_CELL, 1, _MOST_CELLS))
    kmeans = import_faiss().Kmeans(
        sketches.shape[1], cells, niter=8, min_points_per_centroid=1, max_points_per_centroid=64
    )
    kmeans.train(sketches)
    return np.asarray(kmeans.centroids)


@dataclass(frozen=True)
class Cells:
    """Sketches sorted by their nearest centre."""

    centres: Floats
    rows: Rows
    """The row that each sorted sketch came from."""
    sketches: Floats
    cell: Rows
    along_own_centre: Floats

    @classmethod
    def sort(cls, sketches: Floats, centres: Floats) -> Self:
        cell = import_faiss().knn(sketches, centres, 1)[1][:, 0]
        rows = np.argsort(cell, kind="stable")
        sketches, cell = sketches[rows], cell[rows]
        return cls(centres, rows, sketches, cell, np.einsum("ij,ij->i", sketches, centres[cell]))

    def blocks(self) -> Iterator[slice]:
        """Runs of sketches that share a cell."""
        start = 0
        for end in np.cumsum(np.bincount(self.cell)).tolist():
            yield from slices(end, _BLOCK_ROWS, start)
            start = end

    def near(self, block: Floats, cell: int, floor: float, start: int) -> Rows:
        """Positions from `start` on whose product with a row of `block` may exceed `floor`."""
        radius = np.sqrt(2 - 2 * floor + FP32_SLACK, dtype=np.float32)
        lines = self.centres - self.centres[cell]
        reach = (lines @ block.T).max(axis=1) + radius * np.linalg.norm(lines, axis=1) + FP32_SLACK
        along = self.along_own_centre[start:] - self.sketches[start:] @ self.centres[cell]
        return start + np.flatnonzero(along <= reach[self.cell[start:]])

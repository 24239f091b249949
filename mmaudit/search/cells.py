"""Grouping vectors into cells, so that most rows need not be compared with most cells.

Take the line from a block's cell centre to a query's. If the query lies further along it than
every row of the block, by more than the search radius, then it is near none of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmaudit.parallel import batched, slices
from mmaudit.search.faiss_library import import_faiss
from mmaudit.search.sketch import sketch
from mmaudit.search.tiles import FP32_SLACK
from mmaudit.search.vectors import Floats, Rows

_ROWS_PER_CELL, _MOST_CELLS, _BLOCK_ROWS = 200, 4096, 1024
_BLOCKS_AT_ONCE = 32


def find_centres(coordinates: Floats, queries: int) -> Floats:
    """Each cell costs every row one comparison, so a few queries get only a few cells."""
    cells = min(len(coordinates) // _ROWS_PER_CELL, queries // _ROWS_PER_CELL, _MOST_CELLS)
    kmeans = import_faiss().Kmeans(
        coordinates.shape[1],
        max(1, cells),
        niter=5,
        min_points_per_centroid=1,
        max_points_per_centroid=32,
    )
    kmeans.train(coordinates)
    return np.asarray(kmeans.centroids)


@dataclass(frozen=True)
class Cells:
    """Vectors sorted by their nearest centre."""

    centres: Floats
    rows: Rows
    """The row that each position came from."""
    cell: Rows
    coordinates: Floats
    sketches: Floats
    along_own_centre: Floats

    @classmethod
    def sort(cls, coordinates: Floats, centres: Floats, sketch_width: int) -> Self:
        cell = import_faiss().knn(coordinates, centres, 1)[1][:, 0]
        rows = np.argsort(cell, kind="stable")
        coordinates, cell = coordinates[rows], cell[rows]
        along = np.empty(len(rows), np.float32)
        for block in _blocks(cell):
            along[block] = coordinates[block] @ centres[cell[block.start]]
        return cls(centres, rows, cell, coordinates, sketch(coordinates, sketch_width), along)

    def neighbourhoods(self, queries: "Cells", floor: float) -> Iterator[tuple[slice, Rows]]:
        """Each block of positions here, with the queries whose cosine to it may exceed `floor`.

        If `queries` is this object, only those from the block's own start on.
        """
        radius = np.sqrt(2 - 2 * floor + FP32_SLACK, dtype=np.float32)
        for blocks in batched(_blocks(self.cell), _BLOCKS_AT_ONCE):
            first = blocks[0].start if queries is self else 0
            centres = self.centres[self.cell[[block.start for block in blocks]]]
            products = centres @ queries.coordinates[first:].T
            for block, centre, along_centre in zip(blocks, centres, products, strict=True):
                lines = self.centres - centre
                reach = (lines @ self.coordinates[block].T).max(axis=1) + FP32_SLACK
                reach += radius * np.sqrt(np.einsum("ij,ij->i", lines, lines))
                start = block.start if queries is self else 0
                along = queries.along_own_centre[start:] - along_centre[start - first :]
                yield block, start + np.flatnonzero(along <= reach.take(queries.cell[start:]))


def _blocks(cell: Rows) -> Iterator[slice]:
    """Runs of positions that share a cell."""
    start = 0
    for end in np.cumsum(np.bincount(cell)).tolist():
        yield from slices(end, _BLOCK_ROWS, start)
        start = end

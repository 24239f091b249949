"""Cells of like vectors, which spare most rows a comparison with most blocks.

A block is a run of a group's rows from one cell. The exact search takes the line from a block's
centre to that of a query's block. If the query lies further along it than every row of the block,
by more than the search radius, then it is near none of them. The approximate search is an
inverted file: a query meets only the blocks of its nearest cells.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mmaudit.parallel import slices, usable_cores
from mmaudit.search.faiss_library import faiss_threads, import_faiss
from mmaudit.search.tiles import FP32_SLACK
from mmaudit.search.vectors import Floats, Rows, sample_rows
from mmaudit.sources.row_file import RowFile

PROBES = 32
"""How many of its nearest cells a row meets in the approximate search."""

CellNumbers = NDArray[np.uint16]

_WIDTH = 160  # groups of images lie apart in many more directions than a scan can afford
_ROWS_PER_CELL, _MOST_CELLS = 200, 16_384
_TRAINING_ROWS_PER_CELL = 32


def cell_count(rows: int) -> int:
    """Each cell costs every row one comparison, so their number grows only as the root."""
    return max(1, min(rows // _ROWS_PER_CELL, 4 * math.isqrt(rows), _MOST_CELLS))


class Quantizer:
    """FAISS's k-means, trained on a sample of the given rows of each file of wide sketches."""

    def __init__(self, sources: list[tuple[RowFile, Rows]], cells: int) -> None:
        share = cells * _TRAINING_ROWS_PER_CELL / sum(len(rows) for _, rows in sources)
        chosen = [rows[sample_rows(len(rows), math.ceil(share * len(rows)))] for _, rows in sources]
        width = min(_WIDTH, sources[0][0].shape[1])
        sketches = (
            sketch
            for (file, _), rows in zip(sources, chosen, strict=True)
            for part in slices(len(rows), 4096)
            for sketch in file[rows[part]][:, :width]
        )
        sample = np.fromiter(sketches, (np.float32, width), sum(map(len, chosen)))
        kmeans = import_faiss().Kmeans(width, cells, niter=5, min_points_per_centroid=1)
        with faiss_threads(usable_cores()):
            kmeans.train(sample)
        self._index = kmeans.index

    def nearest(self, wide: Floats, count: int) -> CellNumbers:
        with faiss_threads(1):
            found = self._index.search(np.ascontiguousarray(wide[:, :_WIDTH]), count)[1]
        return np.asarray(found, np.uint16)


@dataclass(frozen=True)
class Part:
    """A group's rows in memory: all that a worker needs of it."""

    wide: Floats
    ends: Rows
    """Of the blocks."""
    narrow: Floats | None = None
    centres: Floats | None = None
    """Of the blocks, in the exact search."""
    along_own_centre: Floats | None = None
    probes: CellNumbers | None = None
    """In the approximate search, each row's nearest cells, its own first."""

    def __len__(self) -> int:
        return len(self.wide)

    @property
    def sizes(self) -> Rows:
        return np.diff(self.ends, prepend=0)

    def blocks(self) -> Iterator[slice]:
        return (slice(low, high) for low, high in pairwise([0, *self.ends.tolist()]))


def block_centres(part: Part) -> dict[str, Any]:
    """The fields of `part` that `within_reach` needs."""
    blocks = [part.wide[block, :_WIDTH] for block in part.blocks()]
    centres = np.array([block.mean(axis=0) for block in blocks])
    along = np.concatenate([block @ centre for block, centre in zip(blocks, centres, strict=True)])
    return {"centres": centres, "along_own_centre": along}


def within_reach(base: Part, queries: Part, floor: float) -> Iterator[Rows]:
    """For each block of `base`, the queries whose product with one of its rows may pass `floor`."""
    assert base.centres is not None and base.along_own_centre is not None
    assert queries.centres is not None and queries.along_own_centre is not None
    radius = math.sqrt(2 - 2 * floor + FP32_SLACK)
    ours, theirs = base.centres.astype(np.float64), queries.centres.astype(np.float64)
    squares = np.vecdot(ours, ours)[:, None] + np.vecdot(theirs, theirs) - 2 * ours @ theirs.T
    margins = (radius * np.sqrt(squares.clip(0)) + FP32_SLACK).astype(np.float32)
    products, sizes = base.centres @ queries.wide[:, :_WIDTH].T, queries.sizes
    for block, margin, along in zip(base.blocks(), margins, products, strict=True):
        ahead = base.wide[block, :_WIDTH] @ queries.centres.T
        ahead -= base.along_own_centre[block, None]
        along += (ahead.max(axis=0) + margin).repeat(sizes)
        yield np.flatnonzero(queries.along_own_centre <= along)


def probing(base: Part, queries: Part) -> NDArray[np.bool_]:
    """For each block of `base` and each query, whether the query probes the block's cell."""
    assert base.probes is not None and queries.probes is not None
    cells = base.probes[base.ends - 1, 0]
    # A group's cells are consecutive. Lower ones wrap round to high numbers.
    relative, span = (queries.probes - cells[0]).ravel(), cells[-1] - cells[0] + 1
    hits = np.flatnonzero(relative < span)
    probed = np.zeros((span, len(queries)), dtype=bool)
    probed[relative[hits], hits // queries.probes.shape[1]] = True
    return np.asarray(probed[cells - cells[0]])

"""Finding candidate pairs with half-precision matrix products, which a GPU does fastest."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from mmaudit.parallel import slices
from mmaudit.search.tiles import TILE_PAIRS, Scan, Tile
from mmaudit.search.vectors import Vectors

# Rounding two unit vectors and their product to fp16 moves a cosine by under 0.0015.
_FP16_SLACK = 4e-3
_RESIDENT_ROWS = 1 << 20
_TILE_ROWS = 1 << 14


def torch_scans(
    left: Vectors, right: Vectors | None, threshold: float, device: str
) -> Iterator[Scan]:
    """Keep a stretch of `left` on the device, and stream the other side past it."""
    queries = left if right is None else right
    for stretch in slices(len(left), _RESIDENT_ROWS):
        blocks = list(slices(stretch.stop, _TILE_ROWS, stretch.start))
        resident = {block.start: _upload(left[block], device) for block in blocks}
        for part in slices(len(queries), _TILE_ROWS, stretch.start if right is None else 0):
            uploaded = resident.get(part.start) if right is None else None
            if uploaded is None:
                uploaded = _upload(queries[part], device)
            for block in blocks:
                if right is None and block.start > part.start:
                    break
                scores = resident[block.start] @ uploaded.T
                if right is None and block.start == part.start:
                    scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).tril_(), -2)
                for tile in _tiles(scores, threshold - _FP16_SLACK, block, part):
                    yield Scan(partial(_found, tile), stretch.start)


def _found(tile: Tile) -> Tile:
    return tile


def _upload(vectors: Vectors, device: str) -> torch.Tensor:
    unit = torch.from_numpy(vectors.unit()).to(device)
    return unit.half() if unit.is_cuda else unit


def _tiles(scores: torch.Tensor, floor: float, block: slice, part: slice) -> Iterator[Tile]:
    """The entries above `floor`, a bounded number at a time."""
    rows = torch.nonzero(scores.amax(dim=1) > floor)[:, 0]
    if not len(rows):
        return
    above = scores[rows] > floor
    left_rows, right_rows = block.start + rows.cpu().numpy(), np.arange(part.start, part.stop)
    few = int(above.count_nonzero()) <= TILE_PAIRS
    for some in slices(len(rows), len(rows) if few else TILE_PAIRS // len(right_rows)):
        i, j = torch.nonzero(above[some]).T.cpu().numpy()
        yield Tile(left_rows[some], right_rows, i, j)

"""Finding candidate pairs with FAISS, over sketches where they help."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from mmaudit.parallel import slices
from mmaudit.search.cells import Cells, find_centres
from mmaudit.search.faiss_library import import_faiss
from mmaudit.search.sketch import choose_projection
from mmaudit.search.tiles import FP32_SLACK, TILE_PAIRS, Scan, Tile
from mmaudit.search.vectors import Floats, Rows, Vectors

Search = Callable[[Floats, Floats, float], tuple[Rows, Rows]]
"""(queries, base, floor) -> the positions of every pair whose product is above the floor."""

_FLAT_BLOCK_ROWS = 1024
_TOP_K = 128


def range_search(queries: Floats, base: Floats, floor: float) -> tuple[Rows, Rows]:
    faiss = import_faiss()
    faiss.omp_set_num_threads(1)  # for this thread: tiles run side by side instead
    index = faiss.IndexFlatIP(base.shape[1])
    index.add(base)
    return _positions(*index.range_search(queries, floor))


def top_k_search(queries: Floats, base: Floats, floor: float) -> tuple[Rows, Rows]:
    """For faiss-gpu, which has no range search. A query whose list is full is redone on the CPU."""
    faiss = import_faiss()
    from faiss.contrib.exhaustive_search import range_search_gpu

    index = on_card = faiss.IndexFlatIP(base.shape[1])
    index.add(base)
    if faiss.get_num_gpus():
        on_card = faiss.index_cpu_to_gpu(_gpu_resources(), 0, index)
    return _positions(*range_search_gpu(queries, floor, on_card, index, gpu_k=_TOP_K))


@cache
def _gpu_resources() -> object:
    return import_faiss().StandardGpuResources()


def _positions(limits: Rows, products: Floats, found: Rows) -> tuple[Rows, Rows]:
    counts = (limits[1:] - limits[:-1]).astype(np.int64)
    # With no matches at all, FAISS's `found` is an array of floats.
    return np.repeat(np.arange(len(counts)), counts), found.astype(np.int64, copy=False)


def faiss_scans(
    left: Vectors, right: Vectors | None, threshold: float, search: Search
) -> Iterator[Scan]:
    floor = threshold - FP32_SLACK
    other = left if right is None else right
    projection = choose_projection(left, other, floor)
    if projection is None:
        return _flat_scans(left, right, floor, search)
    coordinates = projection.coordinates(left)
    centres = find_centres(coordinates, len(other))
    base = queries = Cells.sort(coordinates, centres, projection.scan_width)
    if right is not None:
        queries = Cells.sort(projection.coordinates(right), centres, projection.scan_width)
    return _pruned_scans(base, queries, floor, search)


def _flat_scans(
    left: Vectors, right: Vectors | None, floor: float, search: Search
) -> Iterator[Scan]:
    queries = left if right is None else right

    def scan(block: slice, base: Floats, part: slice) -> Tile:
        j, i = search(queries[part].unit(), base, floor)
        tile = Tile(np.arange(block.start, block.stop), np.arange(part.start, part.stop), i, j)
        return tile.where(block.start + i < part.start + j) if right is None else tile

    for block in slices(len(left), _FLAT_BLOCK_ROWS):
        base = left[block].unit()
        start = block.start if right is None else 0
        for part in slices(len(queries), TILE_PAIRS // _FLAT_BLOCK_ROWS, start):
            yield Scan(partial(scan, block, base, part), block.start)


def _pruned_scans(base: Cells, queries: Cells, floor: float, search: Search) -> Iterator[Scan]:
    def scan(block: slice, near: Rows) -> Tile:
        # Most queries match nothing, and a row's maximum is found faster than its matches.
        best = (base.sketches[block] @ queries.sketches.take(near, axis=0).T).max(axis=0)
        near = i = j = near[best > floor]
        if near.size:
            j, i = search(queries.sketches[near], base.sketches[block], floor)
        tile = Tile(base.rows[block], queries.rows[near], i, j)
        return tile.where(block.start + i < near[j]) if queries is base else tile

    for block, near in base.neighbourhoods(queries, floor):
        for part in slices(len(near), TILE_PAIRS // (block.stop - block.start)):
            yield Scan(partial(scan, block, near[part]), block.start)

"""Finding a tile's candidate pairs with FAISS, over sketches and cells where they help."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np

from mmaudit.parallel import slices
from mmaudit.search.cells import Part, probing, within_reach
from mmaudit.search.faiss_library import faiss_threads, import_faiss
from mmaudit.search.tiles import TILE_PAIRS
from mmaudit.search.vectors import Floats, Rows

Search = Callable[[Floats, Floats, float], tuple[Rows, Rows]]
"""(queries, base, floor) -> the positions of every pair whose product is above the floor."""

_TOP_K = 128
_PRODUCTS_IN_CACHE = 1 << 19
_card = threading.Lock()  # FAISS's resources are not thread-safe


def range_search(queries: Floats, base: Floats, floor: float) -> tuple[Rows, Rows]:
    index = import_faiss().IndexFlatIP(base.shape[1])
    index.add(base)
    with faiss_threads(1):  # tiles run side by side instead
        return _positions(*index.range_search(queries, floor))


def top_k_search(queries: Floats, base: Floats, floor: float) -> tuple[Rows, Rows]:
    """For faiss-gpu, which has no range search. A query whose list is full is redone on the CPU."""
    faiss = import_faiss()
    from faiss.contrib.exhaustive_search import range_search_gpu

    def on_card(index: object) -> object:
        return faiss.index_cpu_to_gpu(_gpu_resources(), 0, index) if faiss.get_num_gpus() else index

    index = faiss.IndexFlatIP(base.shape[1])
    index.add(base)
    with _card:
        return _positions(*range_search_gpu(queries, floor, on_card(index), index, gpu_k=_TOP_K))


@cache
def _gpu_resources() -> object:
    return import_faiss().StandardGpuResources()


def _positions(limits: Rows, products: Floats, found: Rows) -> tuple[Rows, Rows]:
    counts = (limits[1:] - limits[:-1]).astype(np.int64)
    # With no matches at all, FAISS's `found` is an array of floats.
    return np.repeat(np.arange(len(counts)), counts), found.astype(np.int64, copy=False)


def faiss_scan(
    base: Part, other: Part | None, floor: float, search: Search
) -> Iterator[tuple[Rows, Rows]]:
    """Positions in `base` and `other` of the pairs above `floor`. Alone, `base` meets itself."""
    queries = base if other is None else other
    if base.probes is not None:
        yield from _probed_scan(base, other, floor, search)
        return
    near: Iterable[Rows] = [np.arange(len(queries))] * len(base.ends)
    if base.centres is not None:
        near = within_reach(base, queries, floor)
    if other is None:
        near = (rows[rows > block.start] for block, rows in zip(base.blocks(), near, strict=True))
    for i, j in _scan(base, queries, near, floor, search):
        yield (i[i < j], j[i < j]) if other is None else (i, j)


def _probed_scan(
    base: Part, other: Part | None, floor: float, search: Search
) -> Iterator[tuple[Rows, Rows]]:
    """A pair is found if either row probes the other's cell, and once if both do."""
    queries = base if other is None else other
    probed = probing(base, queries)
    block_of = np.arange(len(base.ends)).repeat(base.sizes)
    for i, j in _scan(base, queries, map(np.flatnonzero, probed), floor, search):
        keep = slice(None) if other is not None else (i < j) | ~probed[block_of[j], i]
        yield i[keep], j[keep]
    if other is not None:
        for j, i in _scan(other, base, map(np.flatnonzero, probing(other, base)), floor, search):
            keep = ~probed[block_of[i], j]
            yield i[keep], j[keep]


def _scan(
    base: Part, queries: Part, near_each_block: Iterable[Rows], floor: float, search: Search
) -> Iterator[tuple[Rows, Rows]]:
    for block, near in zip(base.blocks(), near_each_block, strict=True):
        if base.narrow is not None and queries.narrow is not None:
            near = near[_best(base.narrow[block], queries.narrow, near) > floor]
            near = near[_best(base.wide[block], queries.wide, near) > floor]
        for part in slices(len(near), TILE_PAIRS // (block.stop - block.start)):
            j, i = search(queries.wide.take(near[part], axis=0), base.wide[block], floor)
            yield block.start + i, near[part][j]


def _best(block: Floats, queries: Floats, near: Rows) -> Floats:
    """Most queries match nothing, and a row's maximum is found faster than its matches."""
    best = np.empty(len(near), np.float32)
    for part in slices(len(near), _PRODUCTS_IN_CACHE // len(block)):
        (block @ queries.take(near[part], axis=0).T).max(axis=0, out=best[part])
    return best

"""Putting any number of pairs in order, in bounded memory."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmaudit.parallel import slices
from mmaudit.sources.row_file import RowFile

PAIR = np.dtype([("a", "i8"), ("b", "i8"), ("clip_cosine", "f4"), ("ssl_cosine", "f4")])
Pairs = NDArray[np.void]

_PAGE_PAIRS, _PAGES_AT_ONCE = 4096, 512


def as_table(pairs: Pairs) -> pl.DataFrame:
    return pl.DataFrame({name: np.ascontiguousarray(pairs[name]) for name in PAIR.names or ()})


def hardest_first(pairs: RowFile, folder: Path | None) -> RowFile:
    """By the gap between the cosines, then by the images. `pairs` is left in sorted runs.

    The runs are merged by reading their pages in the order of each page's first pair: whatever
    comes before the next unread page is then in its place.
    """
    firsts = []
    for run in slices(len(pairs), _PAGE_PAIRS * _PAGES_AT_ONCE):
        block = pairs[run]
        pairs.write(run.start, block := block[_order(block)])
        firsts.append(block[::_PAGE_PAIRS].copy())
    if len(firsts) <= 1:
        return pairs
    heads = np.concatenate(firsts)
    pages = _order(heads)
    merged, waiting = RowFile.temporary(PAIR, (0,), folder), np.empty(0, PAIR)
    for batch in slices(len(pages), _PAGES_AT_ONCE):
        read = [pairs[start : start + _PAGE_PAIRS] for start in pages[batch] * _PAGE_PAIRS]
        next_head = heads[pages[batch.stop : batch.stop + 1]]
        block = np.concatenate([next_head, waiting, *read])
        order = _order(block)
        done = int(np.argmin(order)) if len(next_head) else len(order)
        merged.append(block[order[:done]])
        waiting = block[order[done + 1 :]]
    return merged


def _order(pairs: Pairs) -> NDArray[np.int64]:
    gap = pl.col("ssl_cosine") - pl.col("clip_cosine")
    order = as_table(pairs).select(pl.arg_sort_by(gap, "a", "b")).to_series()
    return order.to_numpy().astype(np.int64)

"""The join: a scan proposes pairs, tile by tile, and exact cosines decide."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from mmaudit.hardware import may_have_gpu, torch_device
from mmaudit.parallel import map_ahead, usable_cores
from mmaudit.progress import progress
from mmaudit.search.faiss_library import import_faiss
from mmaudit.search.faiss_scan import faiss_scans, range_search, top_k_search
from mmaudit.search.tiles import FP32_SLACK, Matches, Scan
from mmaudit.search.vectors import Vectors

Engine = Literal["faiss", "faiss-gpu", "torch"]

_LARGE_JOIN_PAIRS = 10**9  # smaller joins end before a GPU has started or a bar is of use


def threshold_join(
    left: Vectors,
    right: Vectors | None,
    threshold: float,
    *,
    device: str = "auto",
    engine: Engine | None = None,
) -> Iterator[Matches]:
    """Yield every pair whose fp32 cosine is strictly above `threshold`, in no set order.

    Without `right`, `left` is joined with itself, and each pair comes once, either way round.
    """
    other = left if right is None else right
    if not len(left) or not len(other) or threshold >= 1:
        return
    large = len(left) * len(other) >= _LARGE_JOIN_PAIRS
    engine = engine or _choose_engine(device if large else "cpu")
    if engine == "torch":
        from mmaudit.search.torch_scan import torch_scans

        scans = torch_scans(left, right, threshold, torch_device(device))
    else:
        search = range_search if engine == "faiss" else top_k_search
        scans = faiss_scans(left, right, threshold, search)

    def decide(scan: Scan) -> tuple[Matches, int]:
        tile = scan.run()
        tile = tile.where(tile.cosines(left, other, np.float32) > threshold - FP32_SLACK)
        cosine = tile.cosines(left, other)
        above = cosine > np.float32(threshold)
        return Matches(tile.where(above), cosine[above]), scan.rows_done

    workers = 1 if engine == "faiss-gpu" else usable_cores()  # its resources are not thread-safe
    shown = progress("Searching", len(left)) if large else nullcontext(lambda n: None)
    own_threads = ThreadpoolController().select(user_api="blas").limit(limits=1)
    with shown as advance, own_threads, ThreadPoolExecutor(workers) as pool:
        counted = 0
        for matches, rows_done in map_ahead(pool, decide, scans, 2 * workers):
            advance(rows_done - counted)
            counted = rows_done
            if len(matches.cosine):
                yield matches
        advance(len(left) - counted)


def _choose_engine(device: str) -> Engine:
    if sys.platform == "darwin" and "torch" in sys.modules:
        return "torch"  # there FAISS and torch each bring an OpenMP, and the two crash together
    if device == "cpu" or not may_have_gpu():
        return "faiss"
    # Not by default: on a card, the torch kernel has yet to pass test_equals_brute_force.
    if device != "auto":
        return "torch"
    if import_faiss().get_num_gpus() and torch_device(device) == "cpu":
        return "faiss-gpu"
    return "faiss"

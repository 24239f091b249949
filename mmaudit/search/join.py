"""The join: a scan proposes pairs, tile by tile, and exact cosines decide."""

import functools
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from mmaudit.estimates import Meter
from mmaudit.executors import run_tasks
from mmaudit.hardware import may_have_gpu, torch_device
from mmaudit.parallel import in_threads
from mmaudit.progress import note
from mmaudit.search.cells import Part
from mmaudit.search.faiss_library import import_faiss
from mmaudit.search.faiss_scan import faiss_scan, range_search, top_k_search
from mmaudit.search.plan import LARGE_JOIN_PAIRS, Plan
from mmaudit.search.tiles import FP32_SLACK, TILE_PAIRS, Matches, Tile
from mmaudit.search.vectors import Rows, Vectors

Engine = Literal["faiss", "faiss-gpu", "torch"]


def threshold_join(
    left: Vectors,
    right: Vectors | None,
    threshold: float,
    *,
    device: str = "auto",
    engine: Engine | None = None,
    approximate: bool = False,
    folder: Path | None = None,
    spare: float = 0,
) -> Iterator[Matches]:
    """Yield every pair whose fp32 cosine is strictly above `threshold`, in no set order.

    Without `right`, `left` is joined with itself, and each pair comes once, either way round.
    An `approximate` join may miss pairs. `folder` takes the scratch files and keeps the finished
    tiles, which then serve any threshold that is at most `spare` lower.
    """
    other = left if right is None else right
    if not len(left) or not len(other) or threshold >= 1:
        return
    on_card = len(left) * len(other) >= LARGE_JOIN_PAIRS and not approximate
    engine = engine or _choose_engine(device if on_card else "cpu")
    scan = _Scan(engine, device, threshold - spare - FP32_SLACK)
    decide = functools.partial(Matches.among, left=left, right=other, threshold=threshold)
    with threadpool_limits(1, "blas"):
        dense = engine == "torch"
        plan = Plan(left, right, scan.floor, folder, dense=dense, approximate=approximate)
        for matches in in_threads(decide, _candidates(plan, scan, threshold - FP32_SLACK)):
            if len(matches.cosine):
                yield matches


@dataclass(frozen=True)
class _Scan:
    """One tile's search. It may propose too many pairs, never too few."""

    engine: Engine
    device: str
    floor: float

    def __call__(self, parts: tuple[Part, Part | None]) -> tuple[Rows, Rows] | None:
        """The tile's candidates, or None if they are too many to be sent at once."""
        pieces = self.pieces(parts)
        first = next(pieces)
        return first if next(pieces, None) is None else None

    def pieces(self, parts: tuple[Part, Part | None]) -> Iterator[tuple[Rows, Rows]]:
        if self.engine == "torch":
            from mmaudit.search.torch_scan import torch_scan

            return _gathered(torch_scan(*parts, self.floor, self.device))
        search = range_search if self.engine == "faiss" else top_k_search
        return _gathered(faiss_scan(*parts, self.floor, search))


def _gathered(found: Iterable[tuple[Rows, Rows]]) -> Iterator[tuple[Rows, Rows]]:
    """The same pairs in at least one piece, and in as few as `TILE_PAIRS` allows."""
    nothing = np.empty(0, np.int64)
    held, size = [(nothing, nothing)], 0
    for i, j in found:
        if size and size + len(i) > TILE_PAIRS:
            yield _joined(held)
            held, size = [], 0
        held.append((i, j))
        size += len(i)
    yield _joined(held)


def _joined(pieces: list[tuple[Rows, Rows]]) -> tuple[Rows, Rows]:
    return np.concatenate([i for i, _ in pieces]), np.concatenate([j for _, j in pieces])


def _candidates(plan: Plan, scan: _Scan, floor: float) -> Iterator[Tile]:
    total = plan.tiles_to_do
    yield from plan.finished(floor)
    if reused := total - plan.tiles_to_do:
        note(f"{reused:,} of the search's {total:,} tiles were kept from an earlier run.")
    if not plan.tiles_to_do:
        return
    plan.prepare()
    items = plan.parts(plan.to_do())
    if total == 1:
        results: Iterator[tuple[Rows, Rows] | None] = iter([None])
    elif scan.engine == "faiss":
        results = run_tasks(scan, items)
    else:
        results = run_tasks(scan, items, device=scan.device, threads=1)
    # Under Ray, the cards may all be on other machines.
    here = replace(scan, device="auto") if scan.device == "cuda" else scan
    try:
        with (
            Meter("Searching", "tiles", plan.tiles_to_do)
            if plan.is_large
            else nullcontext() as meter
        ):
            for (a, b), found in zip(plan.to_do(), results, strict=True):
                if found:
                    plan.keep(a, b, *found)
                # Scoring so many pairs, which is done here, takes longer than finding them again.
                pieces = [found] if found else here.pieces(next(plan.parts(iter([(a, b)]))))
                yield from (plan.tile(a, b, i, j) for i, j in pieces)
                if meter:
                    meter.worked(1)
    finally:
        plan.save()


def _choose_engine(device: str) -> Engine:
    if sys.platform == "darwin" and "torch" in sys.modules:
        return "torch"  # there FAISS and torch each bring an OpenMP, and the two crash together
    if device == "cpu" or (device == "auto" and not may_have_gpu()):
        return "faiss"
    # Not by default: on a card, the torch kernel has yet to pass test_equals_brute_force.
    if device != "auto":
        return "torch"
    if import_faiss().get_num_gpus() and torch_device(device) == "cpu":
        return "faiss-gpu"
    return "faiss"

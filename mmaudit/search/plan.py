"""The tiles of one join: which are finished already, and the data of the others."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import xxhash

from mmaudit.progress import progress
from mmaudit.search import cells
from mmaudit.search.cells import CellNumbers, Part, Quantizer, cell_count
from mmaudit.search.groups import Group, Side, cut
from mmaudit.search.kept import KeptTiles, RowFinder
from mmaudit.search.sketch import choose_projection
from mmaudit.search.tiles import Tile
from mmaudit.search.vectors import Rows, Vectors

LARGE_JOIN_PAIRS = 10**9
"""Smaller joins end before a GPU has started, or a bar or a kept tile is of use."""

_GROUP_ROWS, _USUAL_WIDTH = 1 << 15, 160  # a group of wider sketches has fewer rows
_DENSE_GROUP_ROWS = 1 << 18  # a card multiplies a small tile faster than it can be sent there
_FEWEST_GROUPS, _FEWEST_GROUP_ROWS = 6, 2048  # to keep several cores busy
_FEWEST_CELLS_PER_PROBE = 4  # with fewer, the exact search is as fast


class Plan:
    """Tile (a, b) is group a of the left side with group b of the right.

    A `dense` scan multiplies every pair, and so needs no cells.
    """

    def __init__(
        self,
        left: Vectors,
        right: Vectors | None,
        floor: float,
        folder: Path | None,
        *,
        dense: bool,
        approximate: bool,
    ) -> None:
        self._sides = [Side(vectors, folder) for vectors in (left, right) if vectors is not None]
        self._left, self._right = self._sides[0], self._sides[-1]
        sizes = len(self._left.vectors), len(self._right.vectors)
        self._fewest_rows, self.is_large = min(sizes), sizes[0] * sizes[1] >= LARGE_JOIN_PAIRS
        self._floor, self._dense = floor, dense
        enough = cell_count(self._fewest_rows) >= _FEWEST_CELLS_PER_PROBE * cells.PROBES
        self._approximate = approximate and enough and not dense
        self._kept: KeptTiles | None = None
        self._finders: dict[Side, RowFinder] = {}
        self._is_prepared = False
        if folder and self.is_large:
            self._open_kept(folder)
        if any(side.ungrouped().size for side in self._sides):
            self.prepare()
        self._finders.clear()
        self._to_do = np.ones((len(self._left.groups), len(self._right.groups)), dtype=bool)
        if right is None:
            self._to_do = np.triu(self._to_do)

    @property
    def tiles_to_do(self) -> int:
        return int(self._to_do.sum())

    def progress(self, task: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        return progress(task, total) if self.is_large else nullcontext(lambda n: None)

    def finished(self, floor: float) -> Iterator[Tile]:
        """The kept tiles that hold every pair above `floor`. They are no longer to do."""
        for a, base in enumerate(self._left.groups if self._kept else ()):
            assert self._kept
            wanted = np.flatnonzero(self._to_do[a]).tolist()
            numbers = {other.key if (other := self._other(a, b)) else None: b for b in wanted}
            others = {key: self._right.groups[b] for key, b in numbers.items()}
            for key, i, j in self._kept.tiles(base, others, floor):
                self._to_do[a, numbers[key]] = False
                yield self.tile(a, numbers[key], i, j)

    def to_do(self) -> Iterator[tuple[int, int]]:
        return ((a, b) for a, row in enumerate(self._to_do) for b in np.flatnonzero(row).tolist())

    def parts(self, tiles: Iterator[tuple[int, int]]) -> Iterator[tuple[Part, Part | None]]:
        base = functools.lru_cache(1)(self._left.part)
        return ((base(a), self._right.part(b) if self._other(a, b) else None) for a, b in tiles)

    def tile(self, a: int, b: int, i: Rows, j: Rows) -> Tile:
        return Tile(self._left.groups[a].rows, self._right.groups[b].rows, i, j)

    def keep(self, a: int, b: int, i: Rows, j: Rows) -> None:
        if self._kept:
            self._kept.add_tile(self._left.groups[a], self._other(a, b), self._floor, i, j)

    def save(self) -> None:
        if self._kept:
            self._kept.save()

    def _other(self, a: int, b: int) -> Group | None:
        return None if self._left is self._right and a == b else self._right.groups[b]

    def _open_kept(self, folder: Path) -> None:
        self._finders = {side: RowFinder(side.identify()) for side in self._sides}
        kind = ("dense" if self._dense else "cells") + ("1" if self._left is self._right else "2")
        if self._approximate:  # its pairs depend on the whole input, so only a rerun shares them
            whole = [side.digest for side in self._sides], self._floor, cells.PROBES
            kind = f"probed{xxhash.xxh3_128_hexdigest(repr(whole).encode())}"
        self._kept = KeptTiles(folder, kind)
        for side, finder in () if self._approximate else self._finders.items():
            side.groups = sorted(self._kept.groups_of(finder), key=lambda group: group.key)
        self._kept.make_room([group for side in self._sides for group in side.groups])

    def prepare(self) -> None:
        """Sketch every row, group the new ones, and lay the sketches out by group."""
        if self._is_prepared:
            return
        self._is_prepared = True
        # Probed cells are about twice the usual size.
        scanned = 2 * cells.PROBES / cell_count(self._fewest_rows) if self._approximate else 1
        left, right = self._left.vectors, self._right.vectors
        projection = choose_projection(left, right, self._floor, scanned)
        if projection.axes is None and not self._approximate and not self._kept:
            for side in self._sides:  # scratch files would only repeat the vectors
                self._add_groups(side, np.arange(len(side.vectors)), None, projection.width)
            return
        prunes = projection.axes is not None and not self._dense and not self._approximate
        new = {side: side.ungrouped() for side in self._sides}
        new_rows = sum(map(len, new.values()))
        steps = new_rows + sum(len(side.vectors) for side in self._sides)
        with self.progress("Preparing the search", steps) as advance:
            sources = [(side.project(projection, advance), new[side]) for side in self._sides]
            quantizer = None
            if new_rows and (prunes or self._approximate):
                quantizer = Quantizer(sources, cell_count(min(new_rows, self._fewest_rows)))
            del sources
            for side, rows in new.items():
                probes = cells.PROBES if self._approximate else 1
                cell = side.assign(rows, quantizer, probes, advance) if quantizer else None
                advance(0 if quantizer else len(rows))
                self._add_groups(side, rows, cell, projection.width)
                side.arrange(None if self._dense else projection.scan_width, with_centres=prunes)

    def _group_rows(self, width: int) -> int:
        most = _DENSE_GROUP_ROWS if self._dense else _GROUP_ROWS
        most = max(1, most * _USUAL_WIDTH // max(width, _USUAL_WIDTH))
        share = -(-max(len(side.vectors) for side in self._sides) // _FEWEST_GROUPS)
        return most if self._dense else min(most, max(share, _FEWEST_GROUP_ROWS))

    def _add_groups(self, side: Side, rows: Rows, cell: CellNumbers | None, width: int) -> None:
        cell = np.zeros(len(rows), np.uint16) if cell is None else cell
        groups = cut(rows, cell, self._group_rows(width))
        if self._kept is None:
            side.groups += groups
            return
        side.groups += [self._kept.add_group(group, self._finders[side]) for group in groups]
        # A tile is kept under its first group, so the order must not depend on the groups' age.
        side.groups.sort(key=lambda group: group.key)

"""Cutting vectors into groups that fit in memory. A tile is two groups, or one with itself.

Rows that an earlier join grouped keep their groups, and so their finished tiles. The others are
sorted by cell and cut into new ones.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from mmaudit.errors import MmauditError
from mmaudit.parallel import in_threads, slices
from mmaudit.search.cells import CellNumbers, Part, Quantizer, block_centres
from mmaudit.search.sketch import Projection, sketch
from mmaudit.search.vectors import Fingerprints, Floats, Rows, Vectors, fingerprints, to_unit
from mmaudit.sources.row_file import RowFile

_BLOCK_ROWS = 1024
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Group:
    rows: Rows
    ends: Rows
    """Of its blocks, as positions in `rows`."""
    key: str = ""
    """Its name among the kept groups."""
    absent: tuple[int, ...] | Rows = ()
    """The positions in the kept group of rows that are not here this time."""


class Side:
    """One side of a join, with its sketches in scratch files."""

    def __init__(self, vectors: Vectors, folder: Path | None) -> None:
        self.vectors = vectors
        self.groups: list[Group] = []
        self.digest: str | None = None
        """Of all the rows, once they have been identified."""
        self._folder = folder
        self._files: dict[str, RowFile] = {}
        self._centres: list[Floats] = []

    def identify(self) -> Fingerprints:
        found = np.empty((len(self.vectors), 2), "<u8")
        for part in self.vectors.parts():
            found[part] = fingerprints(self.vectors[part].stored())
        self.digest = xxhash.xxh3_128_hexdigest(found.data)
        return found

    def ungrouped(self) -> Rows:
        is_new = np.ones(len(self.vectors), dtype=bool)
        for group in self.groups:
            is_new[group.rows] = False
        return np.flatnonzero(is_new)

    def project(self, projection: Projection, advance: Callable[[int], None]) -> RowFile:
        def read(part: slice) -> tuple[bytes, Floats]:
            stored = self.vectors[part].stored()
            seen = fingerprints(stored).tobytes() if self.digest else b""
            return seen, projection.wide(to_unit(stored))

        wide = self._files["wide"] = self._new_file(np.float32, projection.width)
        digest = xxhash.xxh3_128()
        for seen, sketches in in_threads(read, self.vectors.parts()):
            digest.update(seen)
            wide.append(sketches)
            advance(len(sketches))
        if self.digest and digest.hexdigest() != self.digest:
            raise MmauditError("The vectors changed while they were being read. Run again.")
        return wide

    def assign(
        self, rows: Rows, quantizer: Quantizer, probes: int, advance: Callable[[int], None]
    ) -> CellNumbers:
        """The cell of each of `rows`. With several `probes`, they must be all the rows."""

        def nearest(part: slice) -> CellNumbers:
            return quantizer.nearest(self._files["wide"][rows[part]], probes)

        if probes > 1:
            self._files["probes"] = self._new_file(np.uint16, probes)
        cells = [np.empty(0, np.uint16)]
        for found in in_threads(nearest, slices(len(rows), _ROWS_AT_ONCE)):
            cells.append(found[:, 0].copy())
            if probes > 1:
                self._files["probes"].append(found)
            advance(len(found))
        return np.concatenate(cells)

    def arrange(self, scan_width: int | None, *, with_centres: bool) -> None:
        """Put the files in the order of the groups, and add what is derived from them."""
        self._files = {name: self._sorted(file) for name, file in self._files.items()}

        def derive(k: int) -> dict[str, Floats]:
            part = Part(self._files["wide"][self._places[k]], self.groups[k].ends)
            narrow = {"narrow": sketch(part.wide, scan_width)} if scan_width else {}
            return narrow | (block_centres(part) if with_centres else {})

        for derived in map(derive, range(len(self.groups))):
            if with_centres:
                self._centres.append(derived.pop("centres"))
            for name, array in derived.items():
                if name not in self._files:
                    self._files[name] = self._new_file(array.dtype, *array.shape[1:])
                self._files[name].append(array)

    def part(self, k: int) -> Part:
        if not self._files:
            return Part(self.vectors[self.groups[k].rows].unit(), self.groups[k].ends)
        arrays = {name: file[self._places[k]] for name, file in self._files.items()}
        part = Part(ends=self.groups[k].ends, **arrays)
        return replace(part, centres=self._centres[k]) if self._centres else part

    @functools.cached_property
    def _places(self) -> list[slice]:
        ends = np.cumsum([len(group.rows) for group in self.groups]).tolist()
        return [slice(end - len(g.rows), end) for end, g in zip(ends, self.groups, strict=True)]

    def _new_file(self, dtype: Any, *row_shape: int) -> RowFile:
        return RowFile.temporary(dtype, (0, *row_shape), self._folder)

    def _sorted(self, source: RowFile) -> RowFile:
        """Deal the rows out to their groups' places, then order each group. No read is random."""
        owner = np.empty(len(source), np.int32)
        for k, group in enumerate(self.groups):
            owner[group.rows] = k
        target = RowFile.temporary(source.dtype, source.shape, self._folder)
        free = [place.start for place in self._places]
        for part in slices(len(source), max(len(group.rows) for group in self.groups)):
            block = source[part]
            for k, positions in _by_value(owner[part]):
                target.write(free[k], block[positions])
                free[k] += len(positions)
        for group, place in zip(self.groups, self._places, strict=True):
            target.write(place.start, target[place][np.argsort(np.argsort(group.rows))])
        return target


def cut(rows: Rows, cells: CellNumbers, most_rows: int) -> Iterator[Group]:
    """Groups of even size, in the order of the rows' cells."""
    order = np.argsort(cells, kind="stable")
    for positions in np.array_split(order, -(-len(rows) // most_rows)) if len(rows) else ():
        ends = [
            run[block.stop - 1] + 1
            for _, run in _by_value(cells[positions])
            for block in slices(len(run), _BLOCK_ROWS)
        ]
        yield Group(rows[positions], np.array(ends))


def _by_value(values: Floats) -> Iterable[tuple[int, Rows]]:
    """Each distinct value, lowest first, with its positions."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=True)

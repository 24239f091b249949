"""The close pairs by rough vectors: found once, and scored again as the vectors improve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from mmaudit.pairs.recall import recall_sample
from mmaudit.pairs.sides import Search, Sides
from mmaudit.search import Matches, Rows, Tile, Vectors
from mmaudit.search.tiles import TILE_PAIRS
from mmaudit.sources.row_file import RowFile


@dataclass(frozen=True)
class Neighbours:
    floor: float
    found: RowFile
    """A row of two images for each pair."""
    sampled: RowFile
    """After an approximate search, the true pairs of the recall sample."""
    images: Rows
    """Those that are in any of the pairs."""

    @classmethod
    def find(cls, clip: Vectors, sides: Sides, floor: float, search: Search) -> Self:
        is_paired = np.zeros(len(clip), dtype=bool)

        def listed(join: Iterable[Matches]) -> RowFile:
            pairs = RowFile.temporary(np.int64, (0, 2), search.folder)
            for matches in join:
                pairs.append(ends := np.column_stack([matches.left, matches.right]))
                is_paired[ends] = True
            return pairs

        found = listed(sides.join(clip, floor, search))
        exact = sides.join(clip, floor, search, recall_sample(len(clip)))
        sampled = listed(exact if search.approximate else ())
        return cls(floor, found, sampled, np.flatnonzero(is_paired))


def rescored(pairs: RowFile, rows: Rows, clip: Vectors, floor: float) -> Iterator[Matches]:
    """Those of `pairs` that lie among the images `rows`, and are above `floor` by their `clip`."""
    positions = np.arange(len(rows))
    for ends in pairs.batches(TILE_PAIRS) if len(rows) else ():
        at = np.searchsorted(rows, ends).clip(max=len(rows) - 1)
        i, j = at[(rows[at] == ends).all(axis=1)].T
        yield Matches.among(Tile(positions, positions, i, j), clip, clip, floor)

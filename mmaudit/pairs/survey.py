"""One pass over the close pairs: the blind ones, and what the report says of the others."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmaudit.pairs.ranking import PAIR, Pairs, as_table, hardest_first
from mmaudit.pairs.sides import Sides
from mmaudit.search import Matches, Rows, Vectors
from mmaudit.sources.row_file import RowFile

_NEAREST_MISSES, _PLOTTED = 12, 4000
_CLIP_STEPS = (-0.4, -0.3, -0.25, -0.2, -0.15, -0.1, -0.05, -0.02, -0.01, 0, 0.01, 0.02, 0.03)
_SSL_STEPS = (-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3)


@dataclass(frozen=True)
class Thresholds:
    clip_min: float
    ssl_max: float

    def widened(self, clip_angle: float, ssl_angle: float) -> "Thresholds":
        """Bounds that keep every blind pair if its angles are off by no more than these."""
        clip_min, ssl_max = self.clip_min, self.ssl_max
        if clip_angle:
            clip_min = float(np.cos(min(np.pi, np.arccos(clip_min) + clip_angle)))
        if ssl_angle:
            angle = np.arccos(ssl_max) - ssl_angle
            ssl_max = float(np.cos(angle)) if angle > 0 else np.inf
        return Thresholds(clip_min, ssl_max)

    def are_close(self, pairs: Pairs) -> NDArray[np.bool_]:
        return np.asarray(pairs["clip_cosine"] > np.float32(self.clip_min))

    def are_blind(self, pairs: Pairs) -> NDArray[np.bool_]:
        return self.are_close(pairs) & (pairs["ssl_cosine"] < np.float32(self.ssl_max))


@dataclass(frozen=True)
class Survey:
    """The pair tables have the columns a and b (image rows), clip_cosine and ssl_cosine."""

    blind: RowFile
    """Hardest first."""
    nearest_misses: pl.DataFrame
    plotted: pl.DataFrame
    """An even sample of the pairs that are not blind."""
    plotted_blind: pl.DataFrame
    floor: float
    """Every pair above this contrastive cosine was seen."""
    seen: int
    clip_mins: list[float]
    ssl_maxes: list[float]
    counts: NDArray[np.int64]
    """The pairs that each of `clip_mins` would give with each of `ssl_maxes`."""


def scored(found: Iterable[Matches], ssl: Vectors, sides: Sides, rows: Rows) -> Iterator[Pairs]:
    """Both cosines of each match among the images `rows`, to which the other arguments belong."""
    for matches in found:
        pairs = np.empty(len(matches.cosine), PAIR)
        pairs["a"], pairs["b"] = (rows[side] for side in sides.ordered(matches.left, matches.right))
        pairs["clip_cosine"], pairs["ssl_cosine"] = matches.cosine, matches.tile.cosines(ssl, ssl)
        yield pairs


def survey(
    close: Iterable[Pairs], thresholds: Thresholds, floor: float, folder: Path | None = None
) -> Survey:
    """Survey the pairs above `floor`. If many are blind, they go to a scratch file in `folder`."""
    clip_min, ssl_max = np.float32(thresholds.clip_min), np.float32(thresholds.ssl_max)
    lowest = min(float(np.ceil(round(floor * 100, 6))) / 100, thresholds.clip_min)
    clip_mins = sorted({lowest, *_around(thresholds.clip_min, _CLIP_STEPS, lowest)})
    ssl_maxes = _around(thresholds.ssl_max, _SSL_STEPS, -1)
    cells = np.zeros((len(clip_mins) + 1, len(ssl_maxes) + 1), dtype=np.int64)

    def shortfall(pairs: Pairs) -> NDArray[np.float32]:
        """In units of each threshold's distance from 1: CLIP's cosines are the more crowded."""
        short = (clip_min - pairs["clip_cosine"]).clip(0) / (1.01 - clip_min)
        return np.asarray(short + (pairs["ssl_cosine"] - ssl_max).clip(0) / (1.01 - ssl_max))

    blind, plotted_blind = RowFile.temporary(PAIR, (0,), folder), _Lowest(_PLOTTED, _scrambled)
    nearest, plotted = _Lowest(_NEAREST_MISSES, shortfall), _Lowest(_PLOTTED, _scrambled)
    for pairs in close:
        is_blind = thresholds.are_blind(pairs)
        blind.append(hits := pairs[is_blind])
        plotted_blind.add(hits)
        nearest.add(misses := pairs[~is_blind])
        plotted.add(misses)
        above = np.searchsorted(np.array(clip_mins, np.float32), pairs["clip_cosine"], "left")
        below = np.searchsorted(np.array(ssl_maxes, np.float32), pairs["ssl_cosine"], "right")
        cell = np.ravel_multi_index((above, below), cells.shape)
        cells += np.bincount(cell, minlength=cells.size).reshape(cells.shape)

    return Survey(
        blind=hardest_first(blind, folder),
        nearest_misses=as_table(nearest.pairs()),
        plotted=as_table(plotted.pairs()),
        plotted_blind=as_table(plotted_blind.pairs()),
        floor=floor,
        seen=int(cells.sum()),
        clip_mins=clip_mins,
        ssl_maxes=ssl_maxes,
        counts=cells[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)[1:, :-1],
    )


def _around(value: float, steps: tuple[float, ...], lowest: float) -> list[float]:
    others = (round(value + step, 4) for step in steps if step)
    return sorted({value, *(other for other in others if lowest <= other < 1)})


def _scrambled(pairs: Pairs) -> NDArray[np.int64]:
    """A fixed shuffle, so that the sample does not depend on the order of the search."""
    return np.asarray((pairs["a"] * 2654435761 + pairs["b"]) * 6364136223846793005)


class _Lowest:
    """Keeps the `size` pairs of lowest score among any number."""

    def __init__(self, size: int, score: Callable[[Pairs], NDArray[np.number]]) -> None:
        self._size, self._score = size, score
        self._kept = [np.empty(0, PAIR)]
        self._waiting = 0

    def add(self, pairs: Pairs) -> None:
        self._kept.append(pairs)
        self._waiting += len(pairs)
        if self._waiting > 100_000:
            self._kept, self._waiting = [self.pairs()], 0

    def pairs(self) -> Pairs:
        pairs = np.concatenate(self._kept)
        if len(pairs) > self._size:
            pairs = pairs[np.argpartition(self._score(pairs), self._size)[: self._size]]
        return pairs[np.lexsort((pairs["b"], pairs["a"], self._score(pairs)))]

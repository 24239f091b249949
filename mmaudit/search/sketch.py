"""Short stand-ins for long vectors, whose products are never below the true cosines.

A sketch is a vector's coordinates on a few principal axes, then the length of what is left.
By Cauchy-Schwarz the leftovers add at most the product of their lengths. A narrow sketch is
scanned, and a wide one weeds out nearly all that the scan lets through.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mmaudit.search.vectors import Floats, Vectors

_NARROW = (16, 24, 32, 40, 48, 64, 96, 128, 192, 256)
_WIDE = (160, 256, 384, 512)
_FIT_ROWS, _TRIAL_ROWS = 4096, 1536
_FEWEST_PAIRS = 10_000_000  # below this, finding the axes takes longer than a flat scan
_MOST_FALSE_RATE = 4e-6  # of a wide sketch: each false pair costs two reads from the disk

# Costs, in units of one dimension of one pair's product.
_SCAN_OVERHEAD, _WEEDING_PER_DIMENSION = 20, 300


@dataclass(frozen=True)
class Projection:
    width: int
    """Of the wide sketches. Without `axes`, they are the unit vectors themselves."""
    axes: Floats | None = None
    scan_width: int | None = None
    """Of the narrow sketches, if they help."""

    def wide(self, unit: Floats) -> Floats:
        return unit if self.axes is None else sketch(unit @ self.axes, self.width)


def choose_projection(
    left: Vectors, right: Vectors, floor: float, scanned: float = 1
) -> Projection:
    """What makes the join cheapest on a sample, if cells leave the share `scanned` of the pairs."""
    width = left.width
    if len(left) * len(right) < _FEWEST_PAIRS * max(1, width / 768) ** 2:
        return Projection(width)
    fit = np.vstack([_sample(left, _FIT_ROWS, 0), _sample(right, _FIT_ROWS, 1)])
    # Not centred: the mean direction is the first axis, so products stay products.
    axes = np.linalg.eigh((fit.T @ fit).astype(np.float64))[1][:, ::-1].astype(np.float32)

    ours, theirs = _sample(left, _TRIAL_ROWS, 2) @ axes, _sample(right, _TRIAL_ROWS, 3) @ axes
    true_rate = np.mean(ours @ theirs.T > floor)

    def false_rate(size: int) -> float:
        return float(np.mean(sketch(ours, size) @ sketch(theirs, size).T > floor) - true_rate)

    enough = (size for size in _WIDE if size < width and false_rate(size) <= _MOST_FALSE_RATE)
    wide = next(enough, width)
    narrow = _cheapest_scan(wide, lambda size: false_rate(size) / scanned)
    if wide == width and narrow is None:
        return Projection(width)
    return Projection(wide, np.ascontiguousarray(axes[:, :wide]), narrow)


def _cheapest_scan(wide: int, false_rate: Callable[[int], float]) -> int | None:
    best, least = None, float(wide + _SCAN_OVERHEAD)
    for size in _NARROW:
        if size >= wide or size + _SCAN_OVERHEAD >= least:
            break
        cost = size + _SCAN_OVERHEAD + false_rate(size) * _WEEDING_PER_DIMENSION * wide
        if cost < least:
            best, least = size, cost
    return best


def sketch(coordinates: Floats, width: int) -> Floats:
    sketches = coordinates[:, :width].copy()
    kept = sketches[:, :-1]
    # Rounded up, since the root magnifies an error in a small remainder.
    sketches[:, -1] = np.sqrt((1 - np.einsum("ij,ij->i", kept, kept)).clip(0) + 1e-5)
    return sketches


def _sample(vectors: Vectors, size: int, seed: int) -> Floats:
    return vectors[vectors.sample(size, seed)].unit()

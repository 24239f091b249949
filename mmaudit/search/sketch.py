"""Short stand-ins for long vectors, whose products are never below the true cosines.

A sketch is a vector's coordinates on a few principal axes, then the length of what is left.
By Cauchy-Schwarz the leftovers add at most the product of their lengths.
"""

from dataclasses import dataclass

import numpy as np

from mmaudit.parallel import slices
from mmaudit.search.vectors import Floats, Vectors

_WIDTHS = (16, 24, 32, 40, 48, 64, 96, 128, 192, 256)
_CELL_WIDTH = 160  # groups of images lie apart in many more directions than a scan can afford
_FIT_ROWS, _TRIAL_ROWS = 4096, 1536
_FEWEST_PAIRS = 10_000_000  # below this, finding the axes takes longer than a flat scan

# Costs, in units of one dimension of one pair's product.
_SCAN_OVERHEAD, _RESCORE_PER_DIMENSION = 20, 60


@dataclass(frozen=True)
class Projection:
    axes: Floats
    scan_width: int

    def coordinates(self, vectors: Vectors) -> Floats:
        coordinates = np.empty((len(vectors), self.axes.shape[1]), dtype=np.float32)
        for part in slices(len(vectors), 2048):
            coordinates[part] = vectors[part].unit() @ self.axes
        return coordinates


def choose_projection(left: Vectors, right: Vectors, floor: float) -> Projection | None:
    """What makes the join cheapest on a sample, or None if a flat scan is cheaper."""
    width = left.width
    if len(left) * len(right) < _FEWEST_PAIRS * max(1, width / 768) ** 2:
        return None
    fit = np.vstack([_sample(left, _FIT_ROWS, 0), _sample(right, _FIT_ROWS, 1)])
    # Not centred: the mean direction is the first axis, so products stay products.
    axes = np.linalg.eigh((fit.T @ fit).astype(np.float64))[1][:, ::-1].astype(np.float32)

    ours, theirs = _sample(left, _TRIAL_ROWS, 2) @ axes, _sample(right, _TRIAL_ROWS, 3) @ axes
    true_rate = np.mean(ours @ theirs.T > floor)
    best, least = None, float(width + _SCAN_OVERHEAD)
    for size in _WIDTHS:
        if size > width // 2 or size + _SCAN_OVERHEAD >= least:
            break
        false_rate = np.mean(sketch(ours, size) @ sketch(theirs, size).T > floor) - true_rate
        cost = size + _SCAN_OVERHEAD + false_rate * _RESCORE_PER_DIMENSION * width
        if cost < least:
            best, least = size, float(cost)
    if best is None:
        return None
    return Projection(np.ascontiguousarray(axes[:, : max(best, _CELL_WIDTH)]), best)


def sketch(coordinates: Floats, width: int) -> Floats:
    sketches = coordinates[:, :width].copy()
    kept = sketches[:, :-1]
    # Rounded up, since the root magnifies an error in a small remainder.
    sketches[:, -1] = np.sqrt((1 - np.einsum("ij,ij->i", kept, kept)).clip(0) + 1e-5)
    return sketches


def _sample(vectors: Vectors, size: int, seed: int) -> Floats:
    return vectors[vectors.sample(size, seed)].unit()

"""Short stand-ins for long vectors, whose products are never below the true cosines.

A sketch is a vector's coordinates on a few principal axes, then the length of what is left.
By Cauchy-Schwarz the leftovers add at most the product of their lengths.
"""

import numpy as np

from mmaudit.parallel import slices
from mmaudit.search.vectors import Floats, Vectors

_WIDTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256)
_FIT_ROWS, _TRIAL_ROWS = 8192, 1536
_FEWEST_PAIRS = 10_000_000  # below this, finding the axes takes longer than a flat scan

# Costs, in units of one dimension of one pair's product.
_SCAN_OVERHEAD, _RESCORE_PER_DIMENSION = 40, 40


def choose_axes(left: Vectors, right: Vectors, floor: float) -> Floats | None:
    """The axes that make the join cheapest on a sample, or None if a flat scan is cheaper."""
    width = left.width
    if len(left) * len(right) < _FEWEST_PAIRS * max(1, width / 768) ** 2:
        return None
    fit = np.vstack(
        [side[side.sample(_FIT_ROWS // 2, seed)].unit() for seed, side in enumerate((left, right))]
    )
    # Not centred: the mean direction is the first axis, so products stay products.
    axes = np.linalg.eigh((fit.T @ fit).astype(np.float64))[1][:, ::-1].astype(np.float32)

    ours, theirs = left[left.sample(_TRIAL_ROWS, 2)], right[right.sample(_TRIAL_ROWS, 3)]
    true_rate = np.mean(ours.unit() @ theirs.unit().T > floor)
    best, least = None, float(width + _SCAN_OVERHEAD)
    for size in _WIDTHS:
        if size > width // 2 or size + _SCAN_OVERHEAD >= least:
            break
        trial = np.ascontiguousarray(axes[:, : size - 1])
        false_rate = np.mean(sketch(ours, trial) @ sketch(theirs, trial).T > floor) - true_rate
        cost = size + _SCAN_OVERHEAD + false_rate * _RESCORE_PER_DIMENSION * width
        if cost < least:
            best, least = trial, float(cost)
    return best


def sketch(vectors: Vectors, axes: Floats) -> Floats:
    sketches = np.empty((len(vectors), axes.shape[1] + 1), dtype=np.float32)
    for part in slices(len(vectors), 2048):
        sketches[part, :-1] = kept = vectors[part].unit() @ axes
        # Rounded up, since the root magnifies an error in a small remainder.
        sketches[part, -1] = np.sqrt((1 - np.einsum("ij,ij->i", kept, kept)).clip(0) + 1e-5)
    return sketches

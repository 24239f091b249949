"""Vectors with known pairs, and settings under which a small join crosses every boundary."""

import numpy as np

from mmaudit.search import Vectors, threshold_join

SMALL_SETTINGS = {
    "search.sketch._FEWEST_PAIRS": 0,
    "search.sketch._WIDE": (20, 48),
    "search.sketch._NARROW": (4, 16),
    "search.sketch._MOST_FALSE_RATE": 0.1,
    "search.sketch._WEEDING_PER_DIMENSION": 0,
    "search.cells._WIDTH": 24,
    "search.cells._ROWS_PER_CELL": 10,
    "search.cells.PROBES": 3,
    "search.groups._BLOCK_ROWS": 16,
    "search.plan._FEWEST_GROUPS": 3,
    "search.plan._FEWEST_GROUP_ROWS": 40,
    "search.plan.LARGE_JOIN_PAIRS": 0,
    "search.tiles._PATCH_ROWS": 32,
}


def shrink(patch):
    for name, value in SMALL_SETTINGS.items():
        patch.setattr(f"mmaudit.{name}", value)


def clustered(rows, width, spread, seed):
    """Unnormalised, with a falling spectrum and some exact repeats."""
    random = np.random.default_rng(seed)
    decay = 1 / np.arange(1, width + 1) ** 0.7
    centres = random.normal(size=(rows // 8 + 1, width)) * decay
    noise = random.normal(size=(rows, width)) * decay * spread
    vectors = centres[random.integers(len(centres), size=rows)] + noise
    vectors *= random.uniform(0.1, 30, (rows, 1))
    vectors[rows // 2] = vectors[rows // 3] = vectors[0]
    return vectors.astype(np.float32)


def brute_force(left, right, threshold):
    """(i, j, cosine) in order."""
    a, b = (x.astype(np.float64) for x in (left, left if right is None else right))
    a, b = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (a, b))
    cosines = (a @ b.T).astype(np.float32)
    above = cosines > np.float32(threshold)
    i, j = np.nonzero(np.triu(above, 1) if right is None else above)
    return np.column_stack([i, j, cosines[i, j]])


def joined(left, right, threshold, **options):
    other = None if right is None else Vectors.of(right)
    found = [np.empty((0, 3))]
    for matches in threshold_join(Vectors.of(left), other, threshold, **options):
        ends = np.column_stack([matches.left, matches.right])
        found.append(np.column_stack([np.sort(ends) if right is None else ends, matches.cosine]))
    found = np.concatenate(found)
    return found[np.lexsort((found[:, 1], found[:, 0]))]


def assert_same(found, expected):
    """Two orders of an fp64 sum may, rarely, round to neighbouring fp32 numbers."""
    np.testing.assert_array_equal(found[:, :2], expected[:, :2])
    np.testing.assert_allclose(found[:, 2], expected[:, 2], rtol=1.2e-7, atol=1e-14)

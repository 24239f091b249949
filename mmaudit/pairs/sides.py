"""Which images may form a pair: one from the corpus, and one from what it is mined against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mmaudit.search import Matches, Rows, Vectors, threshold_join


@dataclass(frozen=True)
class Sides:
    """For each distinct image, whether it is on each side. A corpus mined alone is on both."""

    in_a: NDArray[np.bool_]
    in_b: NDArray[np.bool_]

    @classmethod
    def both(cls, images: int) -> Self:
        return cls(np.ones(images, dtype=bool), np.ones(images, dtype=bool))

    def __getitem__(self, rows: Rows) -> "Sides":
        return Sides(self.in_a[rows], self.in_b[rows])

    def join(self, vectors: Vectors, threshold: float, device: str) -> Iterator[Matches]:
        """Each pair once, with its left image on side a. No image is paired with itself."""
        only_a = np.flatnonzero(self.in_a & ~self.in_b)
        only_b = np.flatnonzero(self.in_b & ~self.in_a)
        shared = np.flatnonzero(self.in_a & self.in_b)
        for left, right in (
            (shared, shared),
            (only_a, np.flatnonzero(self.in_b)),
            (shared, only_b),
        ):
            other = None if right is left else vectors[right]
            for found in threshold_join(vectors[left], other, threshold, device=device):
                rows = left[found.tile.left_rows], right[found.tile.right_rows]
                yield Matches(
                    replace(found.tile, left_rows=rows[0], right_rows=rows[1]), found.cosine
                )

    def ordered(self, left: Rows, right: Rows) -> tuple[Rows, Rows]:
        """Put the earlier image first wherever the sides allow either order."""
        swap = (right < left) & self.in_a[right] & self.in_b[left]
        return np.where(swap, right, left), np.where(swap, left, right)

    def best_cosines(self, vectors: Vectors) -> NDArray[np.float32]:
        """Each image's cosine with its nearest possible partner. For a few thousand images."""
        unit = vectors.unit()
        allowed = np.outer(self.in_a, self.in_b) | np.outer(self.in_b, self.in_a)
        np.fill_diagonal(allowed, False)
        return np.asarray((unit @ unit.T).max(axis=1, where=allowed, initial=-1), np.float32)

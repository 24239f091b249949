"""Vectors as the join sees them: unit length, whatever is stored, and never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xxhash
from numpy.typing import DTypeLike, NDArray

from mmaudit.errors import MmauditError
from mmaudit.parallel import slices
from mmaudit.sources.row_file import RowFile

Rows = NDArray[np.int64]
Floats = NDArray[Any]
Fingerprints = NDArray[np.uint64]
"""128 bits for each row, in two columns."""

# Within these lengths, fp32 products of the stored numbers neither overflow nor vanish.
_SHORTEST, _LONGEST = 1e-15, 1e15
_NUMBERS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Vectors:
    array: Floats | RowFile
    """As stored."""
    rows: Rows
    """The rows of `array` that this view holds."""

    @classmethod
    def of(cls, array: Floats | RowFile, name: str = "the array") -> Self:
        """Refuse rows that have no direction."""
        vectors = cls(array, np.arange(len(array)))
        lengths = np.empty(len(array), np.float32)
        with np.errstate(all="ignore"):
            for part in vectors.parts():
                lengths[part] = _lengths(array[part].astype(np.float32, copy=False))
        if (bad := np.flatnonzero(~((lengths >= _SHORTEST) & (lengths <= _LONGEST)))).size:
            first = array[bad[:1]]
            fault = f"a length outside {_SHORTEST:g} to {_LONGEST:g}"
            if not np.isfinite(first).all():
                fault = "NaN or infinity"
            elif not first.any():
                fault = "only zeros"
            others = f", and {bad.size - 1:,} more rows are unusable" if bad.size > 1 else ""
            raise MmauditError(
                f"{name}: row {bad[0]} (counting from 0) has {fault}{others}. A cosine cannot "
                "be computed: encode those images again, or remove their rows from both files."
            )
        return vectors

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Rows | slice) -> "Vectors":
        return Vectors(self.array, self.rows[rows])

    @property
    def width(self) -> int:
        return int(self.array.shape[1])

    def parts(self) -> Iterator[slice]:
        """Stretches of a few megabytes."""
        return slices(len(self), max(1, _NUMBERS_AT_ONCE // self.width))

    def stored(self) -> Floats:
        """A copy in memory, for a view that is small enough."""
        return np.ascontiguousarray(self.array[self.rows])

    def unit(self, dtype: DTypeLike = np.float32) -> Floats:
        return to_unit(self.stored(), dtype)

    def sample(self, size: int, seed: int = 0) -> Rows:
        return sample_rows(len(self), size, seed)


def sample_rows(rows: int, size: int, seed: int = 0) -> Rows:
    """At most `size` row numbers, in order, the same ones every time."""
    return np.sort(np.random.default_rng(seed).choice(rows, min(size, rows), replace=False))


def to_unit(stored: Floats, dtype: DTypeLike = np.float32) -> Floats:
    """May overwrite `stored`."""
    block = stored.astype(dtype, copy=False)
    block *= (1 / _lengths(block))[:, None]
    return block


def fingerprints(stored: Floats) -> Fingerprints:
    seed = xxhash.xxh3_64_intdigest(stored.dtype.str.encode())
    digests = [xxhash.xxh3_128_digest(row, seed) for row in stored.view(np.uint8)]
    return np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2)


def _lengths(block: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(block, block)))

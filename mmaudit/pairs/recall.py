"""How many of the true pairs a shortcut finds, measured on a sample that was searched exactly."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mmaudit.intervals import LEVEL, Interval
from mmaudit.pairs.ranking import Pairs
from mmaudit.pairs.survey import Thresholds
from mmaudit.reports import count
from mmaudit.search import Rows
from mmaudit.search.vectors import sample_rows

_SAMPLED_SHARE, _FEWEST_SAMPLED = 0.01, 4096
_WIDEST_USEFUL_INTERVAL = 50


@dataclass(frozen=True)
class Recall:
    shortcut: str
    """The option that may lose pairs."""
    of: str
    """The kind of pair that was counted."""
    sampled_images: int
    expected: int
    """The pairs of the sampled images, by the exact search."""
    found: int
    estimate: float | None
    """None if the sample holds no pair."""
    interval: Interval
    """At 95%."""

    @classmethod
    def measure(
        cls, shortcut: str, of: str, found: NDArray[np.int64], expected: NDArray[np.int64]
    ) -> Self:
        """From each sampled image's counts. A pair of two sampled images counts for only one."""
        total = int(expected.sum())
        estimate = int(found.sum()) / total if total else None
        interval = (0.0, 1.0) if estimate is None else _interval(estimate, found, expected)
        return cls(shortcut, of, len(expected), total, int(found.sum()), estimate, interval)

    def rate(self) -> str:
        if self.estimate is None:
            return "unknown"
        # Rounded outwards, so that only a recall of 1 reads as 100%.
        low, estimate = np.floor(np.multiply((self.interval[0], self.estimate), 1000) + 1e-9) / 10
        high = np.ceil(self.interval[1] * 1000) / 10
        interval = f"{LEVEL:.0%} interval {low:.1f} to {high:.1f}%"
        if high - low > _WIDEST_USEFUL_INTERVAL:
            return f"too few pairs to tell ({interval}, estimate {estimate:.1f}%)"
        return f"{estimate:.1f}% ({interval})"

    def basis(self) -> str:
        pairs = f"{self.found:,} of the {self.expected:,}" if self.expected else "there are none"
        return f"{pairs} in a sample of {count(self.sampled_images, 'image')}"

    def describe(self) -> str:
        return f"Recall of {self.of} with {self.shortcut}: {self.rate()}; {self.basis()}."


def _interval(rate: float, found: NDArray[np.int64], expected: NDArray[np.int64]) -> Interval:
    """Clopper and Pearson's, with as many trials as the sample is worth in independent pairs.

    An image's pairs may be lost together, so that is at most Kish's effective number of images.
    A bootstrap would give no width at all to a sample without a miss.
    """
    from scipy.special import betaincinv

    weights = expected / expected.sum()
    trials, tail = 1 / np.sum(weights**2), (1 - LEVEL) / 2
    if variance := np.sum((found / expected.sum() - rate * weights) ** 2):
        trials = min(trials, rate * (1 - rate) / variance)
    hits, misses = rate * trials, (1 - rate) * trials
    return (
        float(betaincinv(hits, misses + 1, tail)) if rate > 0 else 0.0,
        float(betaincinv(hits + 1, misses, 1 - tail)) if rate < 1 else 1.0,
    )


def recall_sample(images: int) -> Rows:
    size = max(_FEWEST_SAMPLED, round(_SAMPLED_SHARE * images))
    return sample_rows(images, size, seed=95)  # not a sample that the index was trained on


class Tally:
    """Counts the blind and the close pairs of each image of `sample`, as they stream past."""

    def __init__(self, sample: Rows, thresholds: Thresholds) -> None:
        self._sample, self._thresholds = sample, thresholds
        self._counts = np.zeros((2, len(sample)), np.int64)

    def add(self, pairs: Pairs) -> None:
        ends = np.stack([pairs["a"], pairs["b"]])
        at = np.searchsorted(self._sample, ends).clip(max=len(self._sample) - 1)
        is_sampled = self._sample[at] == ends
        owner, counted = np.where(is_sampled[0], at[0], at[1]), is_sampled.any(axis=0)
        kinds = self._thresholds.are_blind(pairs), self._thresholds.are_close(pairs)
        for counts, is_of_kind in zip(self._counts, kinds, strict=True):
            np.add.at(counts, owner[counted & is_of_kind], 1)

    def watching(self, found: Iterable[Pairs]) -> Iterator[Pairs]:
        for pairs in found:
            self.add(pairs)
            yield pairs

    def recall(self, shortcut: str, exact: Iterable[Pairs]) -> tuple[Recall, ...]:
        """Of the pairs counted so far, against the `exact` search of the sample."""
        truth = Tally(self._sample, self._thresholds)
        for pairs in exact:
            truth.add(pairs)
        kinds = "blind pairs", "pairs above --clip-min"
        return tuple(
            Recall.measure(shortcut, *kind)
            for kind in zip(kinds, self._counts, truth._counts, strict=True)
        )

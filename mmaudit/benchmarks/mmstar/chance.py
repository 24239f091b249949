"""How many blind models must be right before it is more than luck."""

from functools import cache
from math import comb

SOLVE_RATE = 0.85
"""Power is stated for a question that each model solves this often without the image."""


@cache
def at_least(right: int, tries: int, rate: float) -> float:
    """The chance of `right` or more successes."""
    terms = (comb(tries, k) * rate**k * (1 - rate) ** (tries - k) for k in range(right, tries + 1))
    return min(1.0, float(sum(terms)))


@cache
def threshold(answered: int, options: int, alpha: float) -> int:
    """The fewest right answers that guessing reaches with a chance of at most `alpha`.

    It is above `answered` if even all of them could be luck.
    """
    return next(n for n in range(1, answered + 2) if at_least(n, answered, 1 / options) <= alpha)


def published_threshold(models: int) -> int:
    """MMStar keeps a question that at most 2 of its 8 models get right: a quarter of them."""
    return models // 4 + 1


def models_needed(options: int, alpha: float) -> int:
    """The fewest models that can show anything, by all being right."""
    return next(n for n in range(1, 1000) if threshold(n, options, alpha) <= n)

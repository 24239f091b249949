"""Drawing a subset that is even over categories and gold letters."""

import heapq
from collections import Counter, defaultdict

import numpy as np
import polars as pl


def balanced_sample(rows: pl.DataFrame, size: int, random: np.random.Generator) -> list[int]:
    """Positions in `rows`. Categories take turns, and each gives its least used letter.

    Letters are evened among questions with the same number of options, so that two-option
    questions do not push the others towards C and D. A category that runs out leaves its turns
    to the rest.
    """
    table = rows.select(
        pl.col("category").fill_null(""), pl.col("options").list.len(), "gold_index"
    )
    cells = table.rows()
    stock: dict[tuple[str, int, int], list[int]] = defaultdict(list)
    turns: dict[str, list[int]] = defaultdict(list)  # the option counts of a category's draws
    for position in random.permutation(len(cells)).tolist():
        category, options, _ = cells[position]
        stock[cells[position]].append(position)
        turns[category].append(options)

    used: Counter[tuple[object, ...]] = Counter()
    queue = [(0, order, category) for order, category in enumerate(turns)]
    drawn: list[int] = []
    while len(drawn) < size:
        taken, order, category = heapq.heappop(queue)
        options = turns[category].pop()
        *_, letter = min(
            (used[options, n] + used[category, options, n], random.random(), n)
            for n in range(options)
            if stock[category, options, n]
        )
        drawn.append(stock[category, options, letter].pop())
        used.update([(options, letter), (category, options, letter)])
        if turns[category]:
            heapq.heappush(queue, (taken + 1, order, category))
    return sorted(drawn)

"""Rows under a header that are no part of the data."""

import re

import polars as pl

from mmaudit.progress import note
from mmaudit.sources.grids.headers import FENCE, ROW

_BLANK_OR_RULE = rf"^(:?-{{2,}}:?|{FENCE})?$"
_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|mean|average):?")


def without_trimmings(place: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Less blank rows, repeats of the header, Markdown's rule and fence, and a row of totals."""
    # By position, since `pl.col` reads some names as patterns.
    names = {i: name for i, name in enumerate(rows.columns) if name != ROW}
    # Files that were joined end to end keep their byte-order marks.
    cells = [pl.nth(i).fill_null("").str.strip_chars(" \t\r\n\xa0\ufeff") for i in names]
    repeats = [
        (cell == name.strip()) | ((cell == "") & name.startswith("column_"))
        for cell, name in zip(cells, names.values(), strict=True)
    ]
    rules = [cell.str.contains(_BLANK_OR_RULE) for cell in cells]
    # The first cell clears nearly every row.
    doubtful = rows.filter(repeats[0] | rules[0])
    trimmings = doubtful.filter(pl.all_horizontal(repeats) | pl.all_horizontal(rules))[ROW]
    rows = rows.filter(~pl.col(ROW).is_in(trimmings.implode()))
    if _ends_in_totals(rows.drop(ROW)):
        note(f"{place}, row {rows[ROW][-1]}: left out, as a row of totals.")
        return rows.head(-1)
    return rows


def _ends_in_totals(rows: pl.DataFrame) -> bool:
    """Only numbers follow the word, and it stands under ids or numbers."""
    if rows.height < 2:
        return False
    word, *others = ((cell or "").strip() for cell in rows.row(-1))
    return bool(
        _TOTAL.fullmatch(word)
        and not any(re.search(r"[^\W\deE]", cell) for cell in others)
        and rows.to_series().head(-1).str.contains(r"\d").all()
    )

"""One view of question files and instruction files, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from mmaudit.sources.schemas import conform

WRAPPERS = ("data", "questions", "rows", "samples", "images", "annotations")
"""Keys under which a JSON object may hold the rows."""

ITEMS = pl.Schema({"row": pl.Int64, "id": pl.String})
IMAGES = pl.Schema(
    {
        "row": pl.Int64,
        "name": pl.String,
        "source_id": pl.String,
        "sha256": pl.String,
        "data": pl.Binary,
    }
)
TEXTS = pl.Schema(
    {
        "row": pl.Int64(),
        "question": pl.String(),
        "options": pl.List(pl.String),
        "answer": pl.String(),
        "letter": pl.String(),
    }
)


@dataclass(frozen=True)
class Rows:
    """`row` counts from 0 within the source."""

    items: pl.DataFrame
    """row, id."""
    images: pl.DataFrame
    """row; the `name` of a file, or the `sha256` and `data` of an image in the row; and
    `source_id`, anything else that the row says of where the image is from."""
    texts: pl.DataFrame
    """row, question, options, answer, and the answer's letter: one for each exchange."""

    @classmethod
    def of(cls, items: pl.DataFrame, images: pl.DataFrame, texts: pl.DataFrame, start: int) -> Self:
        """From the tables of a batch, whose row 0 is the source's row `start`."""
        tables = map(conform, (items, images, texts), (ITEMS, IMAGES, TEXTS))
        return cls(*(table.with_columns(pl.col("row") + start) for table in tables))

    @classmethod
    def of_images(cls, names: pl.Series) -> Self:
        listed = pl.DataFrame({"id": names, "name": names}).with_row_index("row")
        return cls(conform(listed, ITEMS), conform(listed, IMAGES), TEXTS.to_frame())

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        tables = zip(*((part.items, part.images, part.texts) for part in parts), strict=True)
        return cls(*map(pl.concat, tables))

    def texts_with_images(self) -> pl.DataFrame:
        """`texts`, with `has_image`."""
        return self.texts.with_columns(has_image=pl.col("row").is_in(self.images["row"].implode()))

    def only(self, rows: pl.Series) -> Self:
        tables = self.items, self.images, self.texts
        return type(self)(*(t.filter(pl.col("row").is_in(rows.implode())) for t in tables))

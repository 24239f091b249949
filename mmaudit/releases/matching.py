"""Which rows of one version of a table are added, removed or changed in the next."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from mmaudit.parallel import batched
from mmaudit.runs import TableRecord
from mmaudit.runs.dataset import Dataset, DatasetRow, content_id
from mmaudit.runs.dataset.content import canonical, without_scores
from mmaudit.sources.records import Row

IMAGE_BYTES = "(image bytes)"
CHANGES = pl.Schema(
    dict.fromkeys(("table", "change", "key"), pl.String)
    | dict.fromkeys(("old_row", "new_row"), pl.Int64)
    | {"columns": pl.List(pl.String)}
)

_OUTLINE = pl.Schema({"key": pl.String, "text": pl.Binary, "images": pl.Binary})
_ROWS_PER_FRAME = 512


@dataclass(frozen=True)
class Version:
    dataset: Dataset
    content_id: str
    outlines: dict[str, pl.DataFrame]
    """By table: each row's number and key, and hashes of its text and (if read) its images."""

    @classmethod
    def of(cls, dataset: Dataset) -> "Version":
        outlines = {}

        def rows(table: TableRecord) -> Iterator[DatasetRow]:
            frames = [_OUTLINE.to_frame()]
            for some in batched(dataset.rows(table), _ROWS_PER_FRAME):
                frames.append(
                    pl.DataFrame([_outline(r, table) for r in some], _OUTLINE, orient="row")
                )
                yield from some
            outlines[table.name] = pl.concat(frames, rechunk=True).with_row_index("row")

        return cls(dataset, content_id(dataset, rows), outlines)

    def values(self, name: str, rows: pl.Series) -> Iterator[tuple[int, Row]]:
        """The numbered `rows` of a table, in its order and without scores."""
        wanted = set(rows.drop_nulls())
        for table in self.dataset.tables:
            if table.name == name and wanted:
                for row, values in zip(
                    range(max(wanted) + 1), self.dataset.values(table), strict=False
                ):
                    if row in wanted:
                        yield row, without_scores(values, table)


@dataclass(frozen=True)
class TableDifference:
    old_name: str
    name: str
    changes: pl.DataFrame
    unchanged: int
    images_not_compared: int
    """Rows in both versions, of which one lacks the hash of an image."""
    is_reordered: bool


def compare_tables(old: Version, new: Version) -> Iterator[TableDifference]:
    """Tables are matched by name. A version's only table matches the other's only table."""
    if len(old.outlines) == len(new.outlines) == 1:
        (old_name,), (name,) = old.outlines, new.outlines
        yield _compare(old, old_name, new, name)
    else:
        yield from (_compare(old, name, new, name) for name in new.outlines | old.outlines)


def _outline(row: DatasetRow, table: TableRecord) -> tuple[str, bytes, bytes | None]:
    key: list[Any] = [row.values.get(name) for name in table.key]
    if not key or None in key:
        key = row.source_ids or [f"source row {row.source_row}"]
    hashes = [image.sha256 for image in row.images]
    images = None if None in hashes else _digest(hashes)
    return ", ".join(map(str, key)), _digest(without_scores(row.values, table)), images


def _digest(value: Any) -> bytes:
    return hashlib.sha256(canonical(value)).digest()[:16]


def _compare(old: Version, old_name: str, new: Version, name: str) -> TableDifference:
    empty = _OUTLINE.to_frame().with_row_index("row")
    removed, added = old.outlines.get(old_name, empty), new.outlines.get(name, empty)
    # Equal rows are matched first, so that a key which repeats or shifts invents no change.
    matches = []
    for columns in (["text", "images"], ["text"], ["key"]):
        nth = pl.int_range(pl.len()).over(columns).alias("nth")
        found = removed.with_columns(nth).join(
            added.with_columns(nth), on=[*columns, "nth"], suffix="_new", coalesce=False
        )
        removed = removed.join(found, on="row", how="anti", maintain_order="left")
        added = added.join(
            found, left_on="row", right_on="row_new", how="anti", maintain_order="left"
        )
        matches.append(found)
    matched = (
        pl.concat(matches)
        .sort("row_new")
        .with_columns(
            other_text=pl.col("text") != pl.col("text_new"),
            other_images=pl.col("images") != pl.col("images_new"),
        )
    )
    is_changed = pl.col("other_text") | pl.col("other_images").fill_null(False)
    changed, same = matched.filter(is_changed), matched.filter(~is_changed)
    parts = {
        "removed": removed.select("key", old_row="row"),
        "added": added.select("key", new_row="row"),
        "changed": changed.select(
            key="key_new",
            old_row="row",
            new_row="row_new",
            columns=_changed_columns(old, old_name, new, name, changed),
        ),
    }
    frames = [f.with_columns(table=pl.lit(name), change=pl.lit(k)) for k, f in parts.items()]
    is_ranked = any(table.ranked for table in new.dataset.tables if table.name == name)
    return TableDifference(
        old_name,
        name,
        pl.concat([CHANGES.to_frame(), *frames], how="diagonal_relaxed"),
        unchanged=same.height,
        images_not_compared=matched["other_images"].null_count(),
        is_reordered=not is_ranked and not same["row"].is_sorted(),
    )


def _changed_columns(
    old: Version, old_name: str, new: Version, name: str, changed: pl.DataFrame
) -> pl.Series:
    def cells(values: Row) -> dict[str, int]:
        return {column: hash(canonical(value)) for column, value in values.items()}

    edited = changed.filter("other_text")
    before = {row: cells(values) for row, values in old.values(old_name, edited["row"])}
    old_rows = dict(edited.select("row_new", "row").iter_rows())
    differing = {}
    for row, values in new.values(name, edited["row_new"]):
        was, now = before.pop(old_rows[row]), cells(values)
        differing[row] = [column for column in was | now if was.get(column) != now.get(column)]
    columns = [
        differing.get(row, []) + [IMAGE_BYTES] * bool(other_images)
        for row, other_images in changed.select("row_new", "other_images").iter_rows()
    ]
    return pl.Series(columns, dtype=CHANGES["columns"])

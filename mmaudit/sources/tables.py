"""The one table reader: CSV, TSV, xlsx, Parquet, JSON and JSON Lines."""

import codecs
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.sources.files import local_path, open_input
from mmaudit.sources.grids import MAX_COLUMNS, ROW, name_key, read_delimited, read_workbook
from mmaudit.sources.records import ArrowBatch, Row, read_batches, source_name

TableSource = Location | pl.DataFrame

# Keys under which a JSON object may hold the rows.
_WRAPPERS = ("data", "rows", "questions", "answers", "predictions", "results", "samples", "logs")


@dataclass(frozen=True)
class Table:
    """Rows as the file gave them, less the blank ones. Cells of CSV, TSV and xlsx are text."""

    name: str
    """What messages call the table."""
    rows: pl.DataFrame
    row_numbers: pl.Series
    is_grid: bool
    """Whether rows are numbered as in a spreadsheet. Records count from 0."""

    def place(self, row: int) -> str:
        """Where `rows[row]` is in the file, to begin a message with."""
        counting = "" if self.is_grid else " (counting from 0)"
        return f"{self.name}, row {self.row_numbers[row]}{counting}"

    def find(self, *names: str) -> str | None:
        """The column that has the first of `names`, whatever its case, spaces and hyphens."""
        for name in names:
            found = [column for column in self.rows.columns if name_key(column) == name_key(name)]
            if found and not all(self.rows[c].equals(self.rows[found[0]]) for c in found[1:]):
                raise MmauditError(
                    f"{self.name} has {len(found)} different columns called {name!r}. Keep one."
                )
            if found:
                return found[0]
        return None

    def require(self, role: str, *names: str) -> str:
        """As `find`, for a column that must exist. `role` is what it holds, for the message."""
        column = self.find(*names)
        if column is None:
            present = ", ".join(repr(name[:40]) for name in self.rows.columns[:20])
            raise MmauditError(
                f"{self.name} has no column for {role}: its columns are {present}. "
                f"Call that column {' or '.join(names[:3])}."
            )
        return column

    def text(self, column: str) -> pl.Series:
        """The column as text, with null for an empty cell. Nested values come as JSON."""
        values = self.rows[column]
        if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object):
            return _as_json(column, values.to_list())
        if values.dtype.is_float():
            return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return values.cast(pl.String)

    def ids(self, column: str) -> pl.Series:
        """Text in which 7, 7.0, "7" and " 7 " agree. "007" stays as it is."""
        ids = self.text(column).str.strip_chars().str.replace(r"^(-?\d+)[.,]0$", "$1")
        return ids.replace("", None)

    def numbers(self, column: str) -> pl.Series:
        """The column as floats, with a decimal point or comma. An empty cell is null."""
        if self.rows[column].dtype.is_numeric():
            return self.rows[column].cast(pl.Float64)
        text = self.text(column)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            return numbers
        text = text.str.strip_chars().replace("", None)
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        self.refuse(numbers.is_null() & text.is_not_null(), column, "is not a number. Correct it.")
        return numbers

    def refuse(self, faulty: pl.Series, column: str, fault: str) -> None:
        """Stop at the first row where `faulty` holds. `fault` follows the cell's value."""
        if faulty.any():
            row = faulty.arg_true()[0]
            value = self.text(column)[row] or ""
            raise MmauditError(f"{self.place(row)}: {column} {value[:80]!r} {fault}")


def read_table(
    source: TableSource,
    expect: Iterable[str] = (),
    *,
    unnamed: Sequence[str] = (),
    only_expected: bool = False,
) -> Table:
    """Read a table in the format that its content shows.

    `expect` lists names that its columns may have, which tell the header from a title above
    it. If no row has one and `unnamed` is given, the file has no header, and those are its
    columns. `only_expected` saves time and memory by leaving out the other columns.
    """
    keys = {name_key(name) for name in expect}
    name = source_name(source)
    if isinstance(source, pl.DataFrame):
        return _tidy(name, source)
    if not is_grid(source):
        return _tidy(name, _read_records(name, source, keys if only_expected else set()))
    with open_input(source) as file:
        is_workbook = file.read(4) == b"PK\x03\x04"
        file.seek(0)
        if is_workbook:
            return _tidy(name, read_workbook(name, file, keys, unnamed))
        return _tidy(name, read_delimited(name, file, keys, unnamed, only_expected))


def is_grid(source: Any) -> bool:
    """Whether `source` is CSV, TSV or xlsx. Anything else is for `read_batches`."""
    if not isinstance(source, str | os.PathLike) or local_path(source).is_dir():
        return False
    with open_input(source) as file:
        return file.seekable() and not _holds_records(source_name(source), file.read(4096))


def _holds_records(name: str, start: bytes) -> bool:
    start = start.removeprefix(codecs.BOM_UTF8).lstrip()
    return (
        name.lower().endswith((".json", ".jsonl", ".ndjson"))
        or start.startswith((b"{", b"PAR1", b"\x1f\x8b"))
        or (start.startswith(b"[") and start[1:].lstrip().startswith((b"{", b"]")))
    )


def _read_records(name: str, source: TableSource, keys: set[str]) -> pl.DataFrame:
    frames: list[pl.DataFrame] = []
    records: list[Row] = []
    for batch in read_batches(source, within=_WRAPPERS):
        if isinstance(batch, ArrowBatch):
            wanted = [column for column in batch.table.column_names if name_key(column) in keys]
            frames.append(pl.DataFrame(batch.table.select(wanted) if wanted else batch.table))
        else:
            records += batch.rows()
    return pl.concat(frames, how="diagonal_relaxed") if frames else frame_of_records(name, records)


def frame_of_records(name: str, records: Sequence[Row]) -> pl.DataFrame:
    """A column for every key that any record has. One of mixed or nested values becomes text."""
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    if len(keys) > MAX_COLUMNS:
        raise MmauditError(
            f"{name} has {len(keys):,} different keys, and a table may have {MAX_COLUMNS:,}. "
            "Write one object for each row."
        )
    return pl.DataFrame([_column(key, [record.get(key) for record in records]) for key in keys])


def _column(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list} and all(type(item) is str for value in values for item in value or ()):
        return text_lists(values).alias(name)
    if kinds <= {int, float} and max(map(abs, filter(None, values)), default=0) >= 1 << 53:
        return _as_json(name, values)  # long ids must not be rounded
    for allowed, dtype in (
        ({str}, pl.String),
        ({bool}, pl.Boolean),
        ({int}, pl.Int64),
        ({int, float}, pl.Float64),
    ):
        if kinds <= allowed:
            return pl.Series(name, values, dtype)
    return _as_json(name, values)


def text_lists(values: Sequence[list[str] | None]) -> pl.Series:
    """A list column. Through JSON, since polars would build a Series for every row."""
    encoded = pl.Series([msgspec.json.encode(values).decode()])
    lists: pl.Series = encoded.str.json_decode(pl.List(pl.List(pl.String)))[0]
    return lists


def _as_json(name: str, values: list[Any]) -> pl.Series:
    encode = msgspec.json.Encoder().encode

    def text(value: Any) -> str | None:
        if value is None or value != value:  # pandas writes NaN for an empty cell
            return None
        return value if isinstance(value, str) else encode(value).decode()

    return pl.Series(name, [text(value) for value in values], pl.String)


def _tidy(name: str, rows: pl.DataFrame) -> Table:
    """Number the rows, and drop the blank ones and any repeat of the header."""
    is_grid = ROW in rows.columns
    if not is_grid:
        rows = rows.with_row_index(ROW)
    # By position, since `pl.col` reads some names as patterns.
    cells = [
        (pl.nth(i), column, dtype)
        for i, (column, dtype) in enumerate(rows.schema.items())
        if column != ROW
    ]
    if cells:
        blank = pl.all_horizontal(
            cell.is_null() | (cell.str.strip_chars() == "" if dtype == pl.String else False)
            for cell, _, dtype in cells
        )
        repeats_header = pl.all_horizontal(
            cell.eq_missing(column) if dtype == pl.String else pl.lit(False)
            for cell, column, dtype in cells
        )
        rows = rows.filter(~blank & ~repeats_header)
    if not cells or rows.is_empty():
        raise MmauditError(f"{name} has no rows. Check that it is the right file, and is whole.")
    return Table(name, rows.drop(ROW), rows[ROW], is_grid)

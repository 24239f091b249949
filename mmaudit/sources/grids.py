"""CSV, TSV and xlsx as text cells under their header. Read them through `tables.read_table`."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

import polars as pl

from mmaudit.errors import MmauditError

MAX_COLUMNS = 2_000
MAX_CELL_CHARACTERS = 1 << 28
MAX_WORKBOOK_BYTES = 1 << 32

ROW = "\0row"
"""The column that holds each row's number, as a spreadsheet shows it."""

_SEPARATORS = ",\t;|"
_ROWS_SEARCHED = 50
_BYTES_SEARCHED = 1 << 18

Cells = Sequence[str | None]


def name_key(name: str) -> str:
    """What "Question ID", "question_id" and "questionId" share."""
    return re.sub(r"[\W_]+", "", name).casefold()


@dataclass(frozen=True)
class _Header:
    first_row: int
    """How many rows stand above the data."""
    names: list[str]
    merit: tuple[int, ...]


def _find_header(top: Sequence[Cells], expect: Collection[str], unnamed: Sequence[str]) -> _Header:
    """The row with the most expected names, else the first that is as wide as the data."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in top]
    widths = Counter(len(row) for row in filled if row)
    if not widths:
        return _Header(0, [], (0,))
    usual = max(widths, key=lambda width: (width > 1, widths[width], width))
    # Long cells are skipped: they are data, and may be whole images.
    known = [len({name_key(c) for c in row if len(c) < 200} & set(expect)) for row in filled]
    if max(known):
        at = known.index(max(known))
    else:
        at = next(i for i, row in enumerate(filled) if len(row) >= usual)
    width = len(top[at])
    merit = (max(known), width > 1, sum(len(row) == width for row in top[at:]), width)
    if unnamed and not max(known):
        return _Header(at, _distinct([*unnamed, *[None] * width][:width]), merit)
    return _Header(at + 1, _distinct(top[at]), merit)


def _distinct(names: Cells) -> list[str]:
    """Blank names become `column_N`. A repeated one gains spaces, so that `find` sees both."""
    distinct: dict[str, None] = {}
    for position, cell in enumerate(names, 1):
        name = (cell or "").strip() or f"column_{position}"
        while name in distinct:
            name += " "
        distinct[name] = None
    return list(distinct)


def _check_width(place: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise MmauditError(
            f"{place} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep only the columns that are needed."
        )


def read_delimited(
    place: str, file: IO[bytes], expect: Collection[str], unnamed: Sequence[str], only: bool
) -> pl.DataFrame:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    # Only the header is sought here, so a character that the cut splits does no harm.
    top = file.read(_BYTES_SEARCHED).decode("utf-8-sig", errors="replace")
    if "\0" in top:
        raise _not_utf8(place)
    headers = {
        separator: _find_header(
            list(islice(_split(io.StringIO(top, newline=""), separator), _ROWS_SEARCHED)),
            expect,
            unnamed,
        )
        for separator in _SEPARATORS
    }
    separator = max(headers, key=lambda separator: headers[separator].merit)
    header = headers[separator]
    _check_width(place, len(header.names))
    if not header.names:
        return pl.DataFrame()
    wanted = [name for name in header.names if name_key(name) in expect] if only else []

    # Polars is ten times faster than `csv`, but takes only regular files and names no line.
    file.seek(0)
    try:
        if re.search(r"\r(?!\n|$)|[,;|\t] +\"", top):
            raise pl.exceptions.ComputeError
        rows = pl.read_csv(
            file,
            has_header=False,
            separator=separator,
            skip_rows=header.first_row,
            schema=dict.fromkeys(header.names, pl.String),
            columns=[header.names.index(name) for name in wanted] or None,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        file.seek(0)
        rows = _read_irregular(place, file, separator, header).select(wanted or header.names)
    return rows.with_row_index(ROW, header.first_row + 1)


def _split(lines: IO[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _read_irregular(place: str, file: IO[bytes], separator: str, header: _Header) -> pl.DataFrame:
    try:
        text = file.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _not_utf8(f"{place}, line {line},") from None
    width = len(header.names)
    rows: list[list[str]] = []
    try:
        rows.extend(_split(io.StringIO(text, newline=""), separator, strict=True))
    except csv.Error:
        # Tab-separated files are often written with no quoting, and then a quote is just text.
        bare = [line.rstrip("\r\n").split("\t") for line in io.StringIO(text, newline="")]
        if separator != "\t" or any(len(r) != width for r in bare[header.first_row :] if any(r)):
            raise MmauditError(
                f"{place}, row {len(rows) + 1}: a quoted cell does not end properly. The file "
                'may be cut short; otherwise, write a quote inside a quoted cell as "".'
            ) from None
        rows = bare
    del rows[: header.first_row]
    for number, row in enumerate(rows, header.first_row + 1):
        if any(cell.strip() for cell in row[width:]):
            raise MmauditError(
                f"{place}, row {number}: {len(row)} cells under a header of {width}. "
                f"Put quotes around any cell that holds {separator!r}."
            )
        row[width:] = []
        row += [""] * (width - len(row))
    return pl.DataFrame(rows, schema=dict.fromkeys(header.names, pl.String), orient="row")


def _not_utf8(place: str) -> MmauditError:
    return MmauditError(
        f"{place} is not UTF-8 text. Save the table as CSV UTF-8, xlsx, Parquet or JSON Lines."
    )


def read_workbook(
    place: str, file: IO[bytes], expect: Collection[str], unnamed: Sequence[str]
) -> pl.DataFrame:
    """The sheet whose header has the most expected names."""
    import fastexcel

    data = file.read()
    try:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > MAX_WORKBOOK_BYTES:
            raise MmauditError(
                f"{place} unpacks to {size:,} bytes, and the limit is {MAX_WORKBOOK_BYTES:,}. "
                "Save the table as CSV or Parquet."
            )
        workbook = fastexcel.read_excel(data)
        sheets = {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in workbook.sheet_names
        }
    except (zipfile.BadZipFile, fastexcel.FastExcelError):
        raise MmauditError(
            f"{place} is a damaged workbook, or another kind of zip file. Save it again as xlsx."
        ) from None
    grids = {n: s.to_polars() for n, s in sheets.items() if s.visible == "visible" and s.height}
    headers = {
        name: _find_header(grid.head(_ROWS_SEARCHED).rows(), expect, unnamed)
        for name, grid in grids.items()
    }
    if not headers:
        return pl.DataFrame()
    most = max(header.merit[0] for header in headers.values())
    name, *rivals = (name for name, header in headers.items() if header.merit[0] == most)
    if rivals:
        raise MmauditError(
            f"{place} has the sheets {name!r} and {rivals[0]!r}, and either could be the table. "
            "Save the one that you mean as a file of its own."
        )
    header, rows = headers[name], grids[name]
    _check_width(place, rows.width)
    rows.columns = header.names
    return rows.with_row_index(ROW, 1).slice(header.first_row)

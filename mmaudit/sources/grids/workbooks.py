"""Spreadsheets."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Sequence
from typing import IO

import polars as pl

from mmaudit.errors import MmauditError
from mmaudit.sources.grids.headers import ROW, ROWS_SEARCHED, check_width, find_header

MAX_WORKBOOK_BYTES = 1 << 32
MAX_SHEET_CELLS = 25_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,7})"[^<>/]*>')
_BLOCK_BYTES, _LONGEST_TAG = 1 << 22, 256


def read_workbook(
    place: str, file: IO[bytes], expect: Collection[str], unnamed: Sequence[str]
) -> pl.DataFrame:
    """The sheet whose header has the most expected names."""
    import fastexcel

    data = file.read()
    try:
        _check_size(place, zipfile.ZipFile(io.BytesIO(data)))
        workbook = fastexcel.read_excel(data)
        sheets = {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in workbook.sheet_names
        }
    except (zipfile.BadZipFile, zlib.error, fastexcel.FastExcelError):
        raise MmauditError(
            f"{place} is a damaged workbook, or another kind of zip file. Save it again as xlsx."
        ) from None
    grids = {n: s.to_polars() for n, s in sheets.items() if s.visible == "visible" and s.height}
    headers = {
        name: find_header(grid.head(ROWS_SEARCHED).rows(), expect, unnamed)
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
    check_width(place, rows.width)
    rows.columns = header.names
    return rows.with_row_index(ROW, 1).slice(header.first_row)


def _check_size(place: str, archive: zipfile.ZipFile) -> None:
    size = sum(part.file_size for part in archive.infolist())
    if size > MAX_WORKBOOK_BYTES:
        raise MmauditError(
            f"{place} unpacks to {size:,} bytes, and the limit is {MAX_WORKBOOK_BYTES:,}. "
            "Save the table as CSV or Parquet."
        )
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            column, row = _last_cell(archive.open(name))
            width = sum((ord(c) - ord("A") + 1) * 26**n for n, c in enumerate(reversed(column)))
            if width * row > MAX_SHEET_CELLS:
                raise MmauditError(
                    f"{place} has a sheet that reaches column {column} and row {row:,}, and the "
                    f"limit is {MAX_SHEET_CELLS:,} cells. Delete any stray cell outside the "
                    "table, or save it as CSV or Parquet."
                )


def _last_cell(sheet: IO[bytes]) -> tuple[str, int]:
    """The last filled column and row. The reader takes memory for every cell up to them."""
    columns, row, block = {b""}, 0, b""
    while more := sheet.read(_BLOCK_BYTES):
        block = block[-_LONGEST_TAG:] + more
        if cells := _FILLED_CELL.findall(block):
            columns.update(column for column, _ in cells)
            row = max(row, int(cells[-1][1]))
    return max(columns, key=lambda column: (len(column), column)).decode(), row

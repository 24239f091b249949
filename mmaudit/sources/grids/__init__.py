"""CSV, TSV and xlsx as text cells under their header. Read them through `tables.read_table`."""

from mmaudit.sources.grids.delimited import read_delimited
from mmaudit.sources.grids.headers import MAX_COLUMNS, ROW, name_key
from mmaudit.sources.grids.trimmings import without_trimmings
from mmaudit.sources.grids.workbooks import read_workbook

__all__ = [
    "MAX_COLUMNS",
    "ROW",
    "name_key",
    "read_delimited",
    "read_workbook",
    "without_trimmings",
]

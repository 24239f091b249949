"""Tracing each row of a release back through the steps, to a source that no step made."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from mmaudit.releases.steps import FinishedStep
from mmaudit.runs import TableRecord
from mmaudit.runs.dataset import open_dataset
from mmaudit.runs.dataset.reader import source_ids

_TEXTS = pl.List(pl.String)


def trace(
    step: FinishedStep, table: TableRecord, rows: int, steps: Sequence[FinishedStep]
) -> pl.DataFrame:
    """`sources`, `source_row` and `source_ids` of the table's first `rows` rows."""
    dataset = open_dataset(step.run)
    sources = [given.location for given in step.manifest.inputs if given.role == table.source]
    numbers = pl.Series(list(islice(dataset.source_rows(table), rows)), dtype=pl.Int64)
    traced = pl.DataFrame({"source_row": numbers}).select(
        sources=pl.lit(sources, _TEXTS), source_row="source_row", source_ids=pl.lit([], _TEXTS)
    )
    if table.source_ids:
        ids = [source_ids(values, table) for values in islice(dataset.values(table), rows)]
        traced = traced.with_columns(source_ids=pl.Series(ids, dtype=_TEXTS))
    if not rows or not (earlier := _table_read(sources, table, steps)):
        return traced
    if not numbers.has_nulls():
        return trace(*earlier, numbers.sort()[-1] + 1, steps)[numbers]
    return traced.with_columns(sources=pl.lit(trace(*earlier, 1, steps)[0, "sources"].to_list()))


def _table_read(
    sources: list[str], reader: TableRecord, steps: Sequence[FinishedStep]
) -> tuple[FinishedStep, TableRecord] | None:
    """The earlier step's table that `reader` was made from, if it is clear which that is."""
    paths = set(map(Path, sources))
    for step in steps:
        if step.manifest.dataset and paths and all(p.is_relative_to(step.run) for p in paths):
            tables = step.manifest.dataset.tables
            read = [table for table in tables if {step.run, step.run / table.file} & paths]
            if len(read) > 1:
                read = [table for table in read if table.name == reader.name]
            return (step, read[0]) if read else None
    return None

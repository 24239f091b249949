"""What tokenizing and detokenizing share: skipped steps, and the run."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmaudit.actions.tokenizer import BOUNDS_FILE
from mmaudit.command import Location, Option, Result
from mmaudit.errors import MmauditError
from mmaudit.runs import Counts, Run, TableRecord
from mmaudit.sources.files import local_path

ColumnOption = Annotated[
    Sequence[str], Option("The column of lists; or, repeated, each dimension's column.")
]


def skipped_steps(usable: NDArray[np.bool_], reason: str) -> pl.DataFrame:
    if not usable.any():
        raise MmauditError(f"No step of DATA can be used ({reason}). Check the file and --column.")
    rows = pl.DataFrame({"row": np.flatnonzero(~usable)})
    return rows.with_columns(id=pl.col("row").cast(pl.String), reason=pl.lit(reason))


def with_gaps(values: NDArray[Any], usable: NDArray[np.bool_], fill: float) -> NDArray[Any]:
    """A row for every step, so that the array lines up with the input."""
    if len(values) == len(usable):
        return values
    whole = np.full((len(usable), values.shape[1]), fill, values.dtype)
    whole[usable] = values
    return whole


def finish_run(
    run: Run,
    result: Result,
    name: str,
    table: pl.DataFrame,
    skipped: pl.DataFrame,
    files: list[Location],
    bounds: Location | None,
    report: str,
) -> None:
    for file in files:
        run.add_input("data", file)
    if bounds is not None:
        is_run = local_path(bounds).is_dir()
        run.add_input("bounds", local_path(bounds) / BOUNDS_FILE if is_run else bounds)
    run.write_table(name, table)
    file = f"{name}.parquet"
    run.declare("rows", TableRecord(name, file, source="data", source_rows=file))
    counts = Counts(table.height, 0, skipped.height)
    run.finish(result, counts=counts, report=report, skipped=skipped)

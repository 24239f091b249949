"""Giving a table the columns of a schema."""

import polars as pl


def conform(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """`table` with the schema's columns and types. One that it lacks is null."""
    return table.with_columns(
        (pl.col(name) if name in table.columns else pl.lit(None))
        .cast(kind, strict=False)
        .alias(name)
        for name, kind in schema.items()
    ).select(schema.names())

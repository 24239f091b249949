"""What a text says of an object that is there: how many, what it is like, where it is."""

from typing import Any, NamedTuple

import polars as pl

from mmaudit.instructions.cleaning.screening import Screened

CORRECTED = "corrected"
UNDECIDED = "not checked"

Mention = dict[str, Any]
"""A row of a table of mentions."""


class Detail(NamedTuple):
    """`start` and `end` count characters within the answer."""

    answer: int
    kind: str
    claim: str
    finding: str
    is_wrong: bool | None
    """None if the model gave no verdict."""
    start: int
    end: int
    replacement: str | None
    """What corrects the span. Without one, a wrong detail costs its sentence."""
    sentence: str
    sentence_start: int
    sentence_end: int


_TYPES = {int: pl.Int64, bool | None: pl.Boolean}


def detail_table(details: list[Detail], screened: Screened) -> pl.DataFrame:
    """With each one's `index`, `turn` and image `name`."""
    schema = {name: _TYPES.get(kind, pl.String) for name, kind in Detail.__annotations__.items()}
    table = pl.DataFrame(details, schema, orient="row").cast({"answer": pl.UInt32})
    table = table.sort("answer", "start", maintain_order=True)
    table = table.hstack(screened.answers.select("index", "turn")[table["answer"]])
    names = screened.images.select("index", "name").unique("index", keep="first")
    return table.join(names, on="index", how="left", maintain_order="left")


def with_actions(details: pl.DataFrame, removed: pl.DataFrame, mode: str) -> pl.DataFrame:
    """Add what became of each wrong detail. One that holds has no `action`."""
    gone = removed.select("answer", sentence_start="start", is_gone=True)
    fixed = {"flag-only": "flagged", "drop-row": "row dropped"}.get(mode)
    acted = pl.when("is_gone").then(pl.lit("sentence removed")).otherwise(pl.lit(CORRECTED))
    action = pl.coalesce("spared: " + pl.col("spared"), pl.lit(fixed, pl.String), acted)
    action = (
        pl.when("is_wrong").then(action).when(pl.col("is_wrong").is_null()).then(pl.lit(UNDECIDED))
    )
    return details.join(
        gone, on=["answer", "sentence_start"], how="left", maintain_order="left"
    ).with_columns(pl.when("is_wrong").then("replacement"), action=action)


def around(mention: Mention) -> tuple[str, str]:
    """Its sentence before it, and after it."""
    sentence, offset = mention["sentence"], mention["sentence_start"]
    return sentence[: mention["start"] - offset], sentence[mention["end"] - offset :]


def sentence_of(mention: Mention) -> tuple[str, int, int]:
    return mention["sentence"], mention["sentence_start"], mention["sentence_end"]

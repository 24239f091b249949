"""The report of a CHAIR run."""

from pathlib import PurePosixPath
from typing import Any

import polars as pl

from mmaudit.instructions.chair.result import HALLUCINATED, METHODS, ChairScores
from mmaudit.reports import render

_CATEGORIES = 15
_EXAMPLES = 24
_LONGEST_EXAMPLE = 1500


def render_report(result: ChairScores, name: str, present: pl.DataFrame) -> str:
    """`present` has the `category` of each object in the image of each `row`."""
    claims = result.mentions.filter(pl.col("claim") & pl.col("present").is_not_null())
    invented = (
        claims.group_by("category")
        .agg(absent=HALLUCINATED.sum(), share=HALLUCINATED.mean())
        .filter(pl.col("absent") > 0)
        .sort("absent", "category", descending=[True, False])
    )
    excused = result.mentions.filter(~pl.col("claim") & ~pl.col("present"))
    # One caption for each category in turn, so that the examples are not all about chairs.
    shown = (
        claims.filter(HALLUCINATED & (pl.col("end") <= _LONGEST_EXAMPLE))
        .unique(["row", "category"], keep="first", maintain_order=True)
        .sort(
            pl.int_range(pl.len()).over("category"),
            -pl.len().over("category").cast(pl.Int64),
            "row",
        )["row"]
        .unique(maintain_order=True)
        .head(_EXAMPLES)
    )
    return render(
        "instructions/chair/report.html",
        result=result,
        summary=result.summary(),
        name=PurePosixPath(name.split("?")[0]).name,
        method=METHODS[result.method],
        invented=invented.head(_CATEGORIES).rows(),
        excuses=excused.group_by("reason")
        .len()
        .sort("len", "reason", descending=[True, False])
        .rows(),
        examples=[_example(result, present, row) for row in shown],
    )


def _example(result: ChairScores, present: pl.DataFrame, row: int) -> dict[str, Any]:
    image, caption = result.captions.filter(row=row).select("image", "caption").row(0)
    mentions = result.mentions.filter(pl.col("end") <= _LONGEST_EXAMPLE, row=row)
    pieces, at = [], 0
    for start, end, is_there, claim in mentions.select("start", "end", "present", "claim").rows():
        style = "excused" if not claim else {True: "there", False: "absent", None: ""}[is_there]
        pieces += [(caption[at:start], ""), (caption[start:end], style)]
        at = end
    rest = caption[at:_LONGEST_EXAMPLE] + "…" * (len(caption) > _LONGEST_EXAMPLE)
    return {
        "row": row,
        "image": image,
        "pieces": [*pieces, (rest, "")],
        "present": present.filter(row=row)["category"].sort().to_list(),
    }

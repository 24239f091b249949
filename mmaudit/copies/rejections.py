"""What a review of leaks needs: each leak's content, and a way back to its images."""

from collections.abc import Sequence

import polars as pl

from mmaudit.copies.inventory import Inventory
from mmaudit.runs.decisions import Decisions
from mmaudit.sources.corpus.entries import LOCATOR_SCHEMA

_TWIN_IMAGES = pl.Schema({"sha256": pl.String} | LOCATOR_SCHEMA | {"data": pl.Binary})


def reviewed(
    leaks: pl.DataFrame, ours: Inventory, train: Inventory, decisions: Decisions
) -> pl.DataFrame:
    """Add `sha256` and `content` for each side, and `is_rejected`.

    The image of a leaked text is its row's first.
    """
    for prefix, side in (("", ours), ("train_", train)):
        row, image = f"{prefix}row", f"{prefix}image"
        images = side.images.select("row", "image", "sha256")
        images = images.filter(pl.col("row").is_in(leaks[row].implode()))
        first = images.unique("row", keep="first").select("row", first="image")
        named = (
            leaks.select(row=row, image=image)
            .join(first, on="row", how="left", maintain_order="left")
            .select("row", image=pl.coalesce("image", "first"))
            .join(
                images.unique(["row", "image"], keep="first"),
                on=["row", "image"],
                how="left",
                maintain_order="left",
            )
        )
        picture = named["sha256"].fill_null(named["image"])
        parts = [pl.lit(picture), f"{prefix}question", f"{prefix}answer"]
        leaks = leaks.with_columns(
            named["sha256"].alias(f"{prefix}sha256"),
            pl.concat_str(parts, separator="\n", ignore_nulls=True).alias(f"{prefix}content"),
        )
    return leaks.with_columns(is_rejected=decisions.rejected(leaks))


def twin_images(twins: pl.DataFrame, sides: Sequence[Inventory]) -> pl.DataFrame:
    """Where the leaks' images are. One that has no place to be read from again has its `data`."""
    wanted = pl.concat([twins["sha256"], twins["train_sha256"]]).drop_nulls().implode()
    tables = [_TWIN_IMAGES.to_frame()]
    for corpus in (side.corpus for side in sides if side.corpus):
        images = corpus.public_images().filter(pl.col("sha256").is_in(wanted)).drop("id")
        images = images.unique("sha256", keep="first", maintain_order=True)
        held = dict(corpus.read(images.filter(kind="memory")))
        data = pl.Series("data", [held.get(sha256) for sha256 in images["sha256"]], pl.Binary)
        tables.append(images.with_columns(data))
    return pl.concat(tables).unique("sha256", keep="first", maintain_order=True)

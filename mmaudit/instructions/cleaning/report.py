"""The report: gathered batch by batch, in memory that does not grow with the rows."""

from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from mmaudit.errors import without_secrets
from mmaudit.instructions.cleaning.batches import CleanedBatch
from mmaudit.instructions.cleaning.examples import Examples
from mmaudit.instructions.cleaning.looking.pictures import Pictures
from mmaudit.instructions.cleaning.result import CleanedInstructions
from mmaudit.reports import render
from mmaudit.sources.annotations import Annotations
from mmaudit.sources.conversations import Fields

_CATEGORIES = 15
_DETAILS = 30
_LONG_ANSWER = 100
_POSITIONS = ("First fifth", "Second fifth", "Middle fifth", "Fourth fifth", "Last fifth")
# Fewer flags than this would show companions that are there by chance.
_FLAGS_FOR_COMPANION = 5


class Findings:
    def __init__(self, annotations: Annotations | None, fields: Fields) -> None:
        self._annotations = annotations
        self._rows_by_image = np.zeros(annotations.images.height if annotations else 0, np.int64)
        self._flags: pl.DataFrame | None = None
        """image, category, len."""
        self._excuses: dict[str, tuple[int, str]] = {}
        self._by_position = np.zeros(len(_POSITIONS), np.int64)
        self._long_answers = 0
        self._wrong_details: list[tuple[Any, ...]] = []
        self._examples = Examples(annotations, fields)

    def add(self, cleaned: CleanedBatch) -> None:
        flags, texts = cleaned.flags, cleaned.screened.answers["text"]
        if self._annotations:
            np.add.at(self._rows_by_image, cleaned.screened.images["image"].to_numpy(), 1)
        counts = flags.group_by("image", "category").len()
        counts = counts if self._flags is None else pl.concat([self._flags, counts])
        self._flags = counts.group_by("image", "category").sum()
        excuses = cleaned.tables["excused"].group_by("reason").agg(pl.len(), pl.first("sentence"))
        for reason, n, sentence in excuses.rows():
            earlier, sentence = self._excuses.get(reason, (0, sentence))
            self._excuses[reason] = (earlier + n, sentence)

        lengths = texts.str.len_chars()
        self._long_answers += int((lengths >= _LONG_ANSWER).sum())
        fifths = (
            flags.select("answer", "start", length=lengths.gather(flags["answer"]))
            .filter(pl.col("length") >= _LONG_ANSWER)
            .select("answer", fifth=pl.col("start") * len(_POSITIONS) // pl.col("length"))
            .unique()
        )
        self._by_position += np.bincount(fifths["fifth"].to_numpy(), minlength=len(_POSITIONS))
        self._examples.add(cleaned)
        if cleaned.looked:
            wrong = cleaned.tables["details"].drop_nulls("action")
            shown = wrong.select("row", "sentence", "claim", "finding", "action")
            self._wrong_details += shown.head(_DETAILS - len(self._wrong_details)).rows()

    def render(self, result: CleanedInstructions, name: str, pictures: Pictures) -> str:
        assert self._flags is not None
        invented = self._flags.group_by("category").agg(pl.sum("len"))
        invented = invented.sort("len", "category", descending=[True, False])
        return render(
            "instructions/cleaning/report.html",
            result=result,
            totals=result.totals,
            name=PurePath(without_secrets(name)).name,
            formats=self._annotations and self._annotations.formats,
            invented=invented.head(_CATEGORIES).rows(),
            companions=self._companions(self._flags, invented.head(_CATEGORIES)),
            positions=[
                (label, int(n) / self._long_answers)
                for label, n in zip(_POSITIONS, self._by_position, strict=True)
                if self._by_position.any()
            ],
            excuses=sorted(
                ((r, *rest) for r, rest in self._excuses.items()), key=lambda e: (-e[1], e[0])
            ),
            examples=self._examples.choose(invented["category"], pictures),
            has_root=pictures.root is not None,
            wrong_details=self._wrong_details,
        )

    def _companions(self, flags: pl.DataFrame, invented: pl.DataFrame) -> list[tuple[Any, ...]]:
        """For each category, the annotated one most over-represented where it is flagged."""
        if not self._annotations:
            return []
        objects = self._annotations.objects.select("image", companion="category")
        present = objects.filter(self._rows_by_image[objects["image"].to_numpy()] > 0).unique()
        rows = pl.Series(self._rows_by_image).gather(present["image"])
        usual = present.with_columns(usual=rows / self._rows_by_image.sum())
        return (
            flags.join(present, on="image")
            .group_by("category", "companion")
            .agg(together=pl.sum("len"))
            .join(invented, on="category")
            .join(usual.group_by("companion").agg(pl.sum("usual")), on="companion")
            .with_columns(share=pl.col("together") / pl.col("len"))
            .filter(pl.col("together") >= _FLAGS_FOR_COMPANION, pl.col("share") > pl.col("usual"))
            .sort(
                -pl.col("len").cast(pl.Int64),
                "category",
                pl.col("usual") - pl.col("share"),
                "companion",
            )
            .unique("category", keep="first", maintain_order=True)
            .select("companion", "category", "share", "usual")
            .rows()
        )

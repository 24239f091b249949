"""Blind pairs, each of which gets a question."""

from typing import Any

import polars as pl

from mmaudit.benchmarks.paired.drafts import Drafter
from mmaudit.benchmarks.paired.mined import mined_pairs, sides_of
from mmaudit.progress import note
from mmaudit.reviewing.findings import Card, Finding, Findings, Wording, bytes_of
from mmaudit.runs.dataset import Dataset
from mmaudit.sources.annotations import read_annotations


class Pairs(Findings):
    kind = "pair"
    wording = Wording("Accept", "Reject", "Build the benchmark: mmaudit build-mmvp {run} -o DIR")

    def __init__(self, dataset: Dataset) -> None:
        self.table = mined_pairs(dataset).with_columns(group=pl.lit(""))
        self._dataset = dataset
        self._drafter: Drafter | None = None

    def draft_from(self, annotations: Any) -> None:
        note("Reading the annotations")
        self._drafter = Drafter(read_annotations(annotations), self.table)

    def card(self, finding: Finding) -> Card:
        ids = finding["id_a"], finding["id_b"]
        return Card(
            ask="What plainly differs between the two?",
            pictures=list(ids),
            facts=[
                ("Contrastive cosine", f"{finding['clip_cosine']:.3f}"),
                ("Self-supervised cosine", f"{finding['ssl_cosine']:.3f}"),
            ],
            drafts=self._drafter.drafts(*ids) if self._drafter else [],
        )

    def picture(self, finding: Finding, number: int) -> bytes:
        name = (finding["id_a"], finding["id_b"])[number]
        return bytes_of(self._dataset.images.read(name, sides_of(self._dataset)[number]))

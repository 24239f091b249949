"""Rows of a benchmark, each beside its twin in the training set."""

import polars as pl

from mmaudit.copies.leaks import KINDS
from mmaudit.reviewing.findings import Card, Finding, Findings, Passage, Wording
from mmaudit.runs.dataset import Dataset
from mmaudit.runs.decisions import KEY_COLUMNS
from mmaudit.sources.corpus import read_images
from mmaudit.sources.images import UnreadableImage

_SIDES = {"": "Benchmark", "train_": "Training"}


class Leaks(Findings):
    kind = "leak"
    wording = Wording(
        "A leak: leave the row out",
        "No leak: keep the row",
        "To return the rejected leaks' rows, run check-leakage again with -o {run}",
    )

    def __init__(self, dataset: Dataset) -> None:
        key = KEY_COLUMNS["leak"]
        self.table = (
            dataset.table("twins")
            .with_columns(
                group=pl.col("kind").str.replace("_", " "), rows=pl.col("row").n_unique().over(key)
            )
            .unique(key, keep="first", maintain_order=True)
            # The least certain come first, since that is where a person's look counts.
            .sort("score", maintain_order=True)
        )
        self._images = dataset.table("twin_images")

    def card(self, finding: Finding) -> Card:
        facts = [("Score", f"{finding['score']:.3f}"), ("Set", finding["train"])]
        if finding["origin"]:
            facts.append(("Source", finding["origin"]))
        if finding["rows"] > 1:
            facts.append(("Applies to", f"{finding['rows']:,} rows"))
        is_text = finding["kind"].endswith("text")
        has_pictures = not is_text or finding["sha256"] or finding["train_sha256"]
        return Card(
            ask=f"Is this {KINDS[finding['kind']]}?",
            pictures=[_caption(finding, prefix) for prefix in _SIDES] if has_pictures else [],
            facts=facts,
            passages=[_exchange(finding, prefix) for prefix in _SIDES] if is_text else [],
        )

    def picture(self, finding: Finding, number: int) -> bytes:
        sha256 = (finding["sha256"], finding["train_sha256"])[number]
        place = self._images.filter(sha256=sha256 or "")
        if place.is_empty():
            raise UnreadableImage("the check read none for this row")
        data: bytes | None = place["data"][0] or dict(read_images(place))[sha256]
        if data is None:
            raise UnreadableImage("changed or gone since the run was made")
        return data


def _caption(leak: Finding, prefix: str) -> str:
    names = dict.fromkeys(filter(None, (leak[f"{prefix}id"], leak[f"{prefix}image"])))
    return f"{_SIDES[prefix]}: {', '.join(names)}"


def _exchange(leak: Finding, prefix: str) -> Passage:
    question, answer = (leak[f"{prefix}{part}"] or "" for part in ("question", "answer"))
    return Passage(_caption(leak, prefix), [(f"{question}\n", ""), (answer, "strong")])

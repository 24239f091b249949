"""Cleaning one batch of rows."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from mmaudit.instructions.cleaning.changes import change_rows
from mmaudit.instructions.cleaning.flags import find_absent_mentions, reasons_to_spare, reviewed
from mmaudit.instructions.cleaning.removal import sentences_to_remove
from mmaudit.instructions.cleaning.screening import Screened, screen
from mmaudit.mentions import KnownObjects
from mmaudit.runs.decisions import Decisions
from mmaudit.sources.conversations import Fields, read_columns
from mmaudit.sources.records import Batch
from mmaudit.sources.records.rewriter import Change

Mode = Literal["remove-sentences", "flag-only", "drop-row"]

TABLES = ("flags", "excused", "removed", "dropped", "skipped")

_DROPPED = {"remove-sentences": "no answer is left", "drop-row": "flagged"}
_MENTION = ("sentence", "mention", "category", "start", "end")


@dataclass(frozen=True)
class CleanedBatch:
    batch: Batch
    screened: Screened
    flags: pl.DataFrame
    """As `find_absent_mentions` gives them, with `spared`."""
    removed: pl.DataFrame
    """As `sentences_to_remove` gives them."""
    changes: dict[int, Change]
    emptied_answers: int
    tables: dict[str, pl.DataFrame]
    """This batch's share of the run's tables."""


@dataclass(frozen=True)
class Cleaner:
    known: KnownObjects
    fields: Fields
    mode: Mode
    remove_short: bool
    decisions: Decisions

    def clean(self, batch: Batch) -> CleanedBatch:
        screened = screen(read_columns(batch, self.fields), len(batch), self.known.annotations)
        answers = screened.answers

        mentions = reviewed(find_absent_mentions(screened, self.known), self.decisions)
        flags, excused = mentions.filter("claim"), mentions.filter(~pl.col("claim"))
        spared = pl.lit(None, pl.String) if self.remove_short else reasons_to_spare(flags, answers)
        flags = flags.with_columns(spared=pl.when(~pl.col("is_accepted")).then(spared))

        acted_on = flags.filter(pl.col("spared").is_null())
        removed = sentences_to_remove(
            acted_on if self.mode == "remove-sentences" else acted_on.clear(), answers["text"]
        )
        removed = removed.hstack(answers.select("index", "turn")[removed["answer"]])
        changes, emptied_answers = change_rows(batch, self.fields, answers, removed)
        if self.mode == "drop-row":
            changes = dict.fromkeys(acted_on["index"])

        dropped = pl.DataFrame(
            [(index, _DROPPED[self.mode]) for index, edits in changes.items() if edits is None],
            screened.skipped.schema,
            orient="row",
        )
        row = (pl.col("index").cast(pl.Int64) + batch.start).alias("row")
        place = (row, pl.col("turn").cast(pl.Int64), pl.col("name").alias("image"))
        tables = {
            "flags": flags.select(*place, *_MENTION, "spared"),
            "excused": excused.select(*place, *_MENTION, "reason"),
            "removed": removed.select(*place[:2], "sentence", "start", "end", "reason"),
        }
        for name, listed in (("dropped", dropped), ("skipped", screened.skipped)):
            tables[name] = listed.select(_ids(batch, listed["index"]), "reason", row)
        return CleanedBatch(batch, screened, flags, removed, changes, emptied_answers, tables)


def _ids(batch: Batch, indices: pl.Series) -> pl.Series:
    """Each row's own id, or else its number."""
    ids = [batch.row(index).get("id") for index in indices.to_list()]
    own = pl.Series("id", [None if own is None else str(own) for own in ids], pl.String)
    return own.fill_null((indices.cast(pl.Int64) + batch.start).cast(pl.String))

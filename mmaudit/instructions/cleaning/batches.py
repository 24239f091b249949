"""Cleaning one batch of rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from mmaudit.instructions.cleaning.exchanges import edit_row
from mmaudit.instructions.cleaning.flags import find_absent_mentions, reasons_to_spare
from mmaudit.instructions.cleaning.removal import Span, sentences_to_remove
from mmaudit.instructions.cleaning.screening import Screened, screen
from mmaudit.mentions import KnownObjects
from mmaudit.sources.conversations import Conversation, Fields, read_conversation
from mmaudit.sources.records import Batch, Row
from mmaudit.sources.records.edits import Edit

Mode = Literal["remove-sentences", "flag-only", "drop-row"]

TABLES = ("flags", "excused", "removed", "dropped", "skipped")

_DROPPED = {"remove-sentences": "no answer is left", "drop-row": "flagged"}
_MENTION = ("sentence", "mention", "category", "start", "end")


@dataclass(frozen=True)
class CleanedBatch:
    batch: Batch
    rows: list[Row]
    conversations: list[Conversation]
    screened: Screened
    flags: pl.DataFrame
    """As `find_absent_mentions` gives them, with `spared`."""
    removed: pl.DataFrame
    """As `sentences_to_remove` gives them."""
    changes: dict[int, Sequence[Edit] | None]
    emptied_answers: int
    tables: dict[str, pl.DataFrame]
    """This batch's share of the run's tables."""


@dataclass(frozen=True)
class Cleaner:
    known: KnownObjects
    fields: Fields
    mode: Mode
    remove_short: bool

    def clean(self, batch: Batch) -> CleanedBatch:
        rows = batch.rows()
        conversations = [read_conversation(row, self.fields) for row in rows]
        screened = screen(conversations, self.known.annotations)
        answers = screened.answers

        mentions = find_absent_mentions(screened, self.known)
        flags, excused = mentions.filter("claim"), mentions.filter(~pl.col("claim"))
        spared = pl.lit(None, pl.String) if self.remove_short else reasons_to_spare(flags, answers)
        flags = flags.with_columns(spared=spared)

        acted_on = flags.filter(pl.col("spared").is_null() & (self.mode != "flag-only"))
        changes: dict[int, Sequence[Edit] | None] = {}
        if self.mode == "drop-row":
            changes, acted_on = dict.fromkeys(acted_on["index"]), acted_on.clear()
        removed = sentences_to_remove(acted_on, answers["text"])
        removed = removed.hstack(answers.select("index", "turn")[removed["answer"]])
        emptied_answers = 0
        for index, spans in _spans_by_row(removed).items():
            changes[index], emptied = edit_row(conversations[index], spans)
            emptied_answers += emptied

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
            tables[name] = listed.select(_ids(rows, listed["index"], batch.start), "reason", row)
        return CleanedBatch(
            batch, rows, conversations, screened, flags, removed, changes, emptied_answers, tables
        )


def _spans_by_row(removed: pl.DataFrame) -> dict[int, dict[int, list[Span]]]:
    spans: dict[int, dict[int, list[Span]]] = defaultdict(dict)
    for index, turn, start, end in removed.select("index", "turn", "start", "end").rows():
        spans[index].setdefault(turn, []).append((start, end))
    return spans


def _ids(rows: Sequence[Row], indices: pl.Series, start: int) -> pl.Series:
    """Each row's own id, or else its number."""
    ids = [start + i if (own := rows[i].get("id")) is None else own for i in indices.to_list()]
    return pl.Series("id", list(map(str, ids)), pl.String)

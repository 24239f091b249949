"""Applying removed sentences to a batch's rows."""

from collections import defaultdict

import polars as pl

from mmaudit.instructions.cleaning.exchanges import edit_row
from mmaudit.instructions.cleaning.removal import Span, says_nothing, without_spans
from mmaudit.sources.conversations import Fields, read_conversation
from mmaudit.sources.records import Batch, JsonBatch
from mmaudit.sources.records.edits import replace_string
from mmaudit.sources.records.rewriter import Change


def change_rows(
    batch: Batch, fields: Fields, answers: pl.DataFrame, removed: pl.DataFrame
) -> tuple[dict[int, Change], int]:
    """The change to each row that loses a sentence, and how many answers are emptied."""
    spans = list(zip(removed["start"].to_list(), removed["end"].to_list(), strict=True))
    runs = removed["answer"].rle().struct.unnest()
    changed = answers[runs["value"]].with_columns(
        first=runs["len"].cum_sum() - runs["len"], last=runs["len"].cum_sum()
    )
    changes: dict[int, Change] = {}
    if isinstance(batch, JsonBatch):
        changes |= _shorten_in_place(batch, changed.filter("is_plain"), spans)

    by_row: dict[int, dict[int, list[Span]]] = defaultdict(dict)
    rest = changed.filter(~pl.col("index").is_in(list(changes)))
    for index, turn, first, last in rest.select("index", "turn", "first", "last").rows():
        by_row[index][turn] = spans[first:last]
    emptied_answers = 0
    for index, by_turn in by_row.items():
        changes[index], emptied = edit_row(read_conversation(batch.row(index), fields), by_turn)
        emptied_answers += emptied
    return changes, emptied_answers


def _shorten_in_place(
    batch: JsonBatch, changed: pl.DataFrame, spans: list[Span]
) -> dict[int, bytes]:
    """The new JSON of rows whose answers only get shorter, made without parsing the rows."""
    written: dict[int, bytes | None] = {}
    columns = (changed[name].to_list() for name in ("index", "text", "first", "last"))
    for index, text, first, last in zip(*columns, strict=True):
        row = written[index] if index in written else batch.written(index)
        left = without_spans(text, spans[first:last])
        written[index] = None if not row or says_nothing(left) else replace_string(row, text, left)
    return {index: row for index, row in written.items() if row}

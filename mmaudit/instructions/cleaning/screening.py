"""Sorting a batch's rows into answers that can be checked, and rows that cannot be."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from mmaudit.instructions.cleaning.language import in_other_language
from mmaudit.sources.annotations import Annotations
from mmaudit.sources.conversations import ANSWER, QUESTION, Conversation

NO_ANSWER = "no answer text"
TEXT_ONLY = "text-only row"
VIDEO = "video"
NAMELESS = "embedded image with no name or id"
NOTHING_ABSENT = "annotations that show nothing to be absent"
OTHER_LANGUAGE = "text in another language"

_ANSWERS = {"index": pl.UInt32, "turn": pl.UInt32, "text": pl.String, "question": pl.String}
_LONGEST_NAME = 2048


@dataclass(frozen=True)
class Screened:
    """`index` is a row's position in its batch."""

    answers: pl.DataFrame
    """index, turn, text, question: the English answers of the rows that can be checked."""
    images: pl.DataFrame
    """index, name, image: the distinct images of those rows."""
    skipped: pl.DataFrame
    """index, reason."""
    foreign_answers: int
    """Answers in another language, in rows that have English ones too."""


def screen(conversations: Sequence[Conversation], annotations: Annotations) -> Screened:
    answers, images, skipped = _flatten(conversations)
    matched = annotations.match(images["name"])
    checkable = annotations.checkable.gather(matched["image"])
    images = images.hstack(matched).with_columns(
        reason=pl.when(pl.col("name") == "")
        .then(pl.lit(NAMELESS))
        .when(~checkable)
        .then(pl.lit(NOTHING_ABSENT))
        .otherwise("reason")
    )
    # What is missing from one image may be in another, so every image of a row must be known.
    unknown = images.select("index", "reason").drop_nulls().unique("index", keep="first")
    answers = _without(answers, unknown)
    is_foreign = in_other_language(answers["text"], answers["question"])
    english, foreign = answers.filter(~is_foreign), answers.filter(is_foreign)
    all_foreign = _without(foreign, english).select("index", reason=pl.lit(OTHER_LANGUAGE))
    skipped = pl.concat([skipped, unknown, all_foreign.unique()]).sort("index")
    images = _without(images, skipped).unique(["index", "image"], keep="first", maintain_order=True)
    return Screened(english, images.drop("reason"), skipped, foreign.height - all_foreign.height)


def _without(table: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    return table.filter(~pl.col("index").is_in(rows["index"].implode()))


def _flatten(conversations: Sequence[Conversation]) -> list[pl.DataFrame]:
    answers: list[object] = []
    images: list[object] = []
    skipped: list[object] = []
    for index, conversation in enumerate(conversations):
        if conversation.has_video:
            skipped += (index, VIDEO)
            continue
        if not conversation.images and conversation.roles:
            skipped += (index, TEXT_ONLY)
            continue
        question, before = None, len(answers)
        for turn, role in enumerate(conversation.roles):
            text = conversation.texts[turn]
            if role == QUESTION:
                question = text
            elif role == ANSWER and text:
                answers += (index, turn, text, question)
        if len(answers) == before:
            skipped += (index, NO_ANSWER)
            continue
        for name in conversation.images:
            images += (index, name[:_LONGEST_NAME])  # it may be a whole image, as a data: URI
    return [
        _table(answers, _ANSWERS),
        _table(images, {"index": pl.UInt32, "name": pl.String}),
        _table(skipped, {"index": pl.UInt32, "reason": pl.String}),
    ]


def _table(cells: list[object], schema: dict[str, type[pl.DataType]]) -> pl.DataFrame:
    """From one flat list, which is several times faster than from a list of rows."""
    return pl.DataFrame(
        pl.Series(name, cells[column :: len(schema)], kind)
        for column, (name, kind) in enumerate(schema.items())
    )

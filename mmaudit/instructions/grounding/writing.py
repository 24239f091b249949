"""Attaching annotated boxes to mentions, and converting boxes to another style."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import polars as pl

from mmaudit.boxes import PADDED, Box, Region, Style, write_boxes
from mmaudit.instructions.grounding.phrases import Parsed, phrase_start
from mmaudit.instructions.grounding.rows import UNKNOWN_SIZE, ImageRow, Instance, RowReader
from mmaudit.mentions import KnownObjects
from mmaudit.mentions.inflection import plain_name, plurals
from mmaudit.mentions.reading import ASSERTED
from mmaudit.mentions.vocabulary import Term

ATTACHED, CONVERTED = "attached", "converted"
_HAS_BOXES = "it has boxes already: use --mode convert"
_MOST_BOXES = 10
_ONE_PAIR = ("skis", "scissors")


class Finding(NamedTuple):
    """One box, or one mention that got none."""

    row: ImageRow
    turn: int
    phrase: str
    category: str | None
    outcome: str
    box: Box | None = None
    iou: float | None = None
    nearest: str | None = None


def attach(
    rows: list[ImageRow], reader: RowReader, known: KnownObjects, style: Style
) -> Iterator[Finding]:
    for row in rows:
        has_boxes = any(piece.style for piece in row.pieces)
        row.skipped = row.skipped or row.unmatched or (_HAS_BOXES if has_boxes else None)
        if not row.skipped and style in PADDED and not reader.size(row):
            row.skipped = UNKNOWN_SIZE
    answers = [(row, p) for row in rows if not row.skipped for p in row.pieces if p.is_answer]
    instances = reader.instances(rows)
    found = known.find_mentions(
        pl.Series([piece.text for _, piece in answers], dtype=pl.String),
        pl.Series([row.image for row, _ in answers], dtype=pl.UInt32),
    ).filter(pl.col("reason") == ASSERTED)
    for number, mentions in groupby(
        found["row", "start", "end", "category"].rows(), lambda m: m[0]
    ):
        row, piece = answers[number]
        regions: list[Region] = []
        grounded, earliest = set(), 0
        for _, start, end, category in mentions:
            if category in grounded or start < earliest:
                continue
            term = known.vocabulary.terms.get(plain_name(piece.text[start:end]))
            start, stated = phrase_start(piece.text, start, earliest)
            earliest, phrase = end, piece.text[start:end]
            boxes = _boxes_for(term, category, stated, instances[row.image])
            if isinstance(boxes, str):
                yield Finding(row, piece.turn, phrase, category, boxes)
                continue
            grounded.add(category)
            regions.append(Region(start, end, boxes))
            yield from (Finding(row, piece.turn, phrase, category, ATTACHED, b) for b in boxes)
        if regions:
            size = reader.size(row) if style in PADDED else None
            row.edits.append((piece.path, write_boxes(piece.text, regions, style, size)))


def _boxes_for(
    term: Term | None, category: str, stated: int | None, instances: list[Instance]
) -> list[Box] | str:
    """The boxes that the words can only mean, or else why there are none."""
    own = [instance for instance in instances if instance.category == category]
    boxes = [instance.box for instance in own if instance.box]
    if not term or category not in term.categories or not own or len(boxes) < len(own):
        return "no annotated box"
    if len(own) > _MOST_BOXES or any(instance.is_crowd for instance in own):
        return "a crowd"
    if stated is not None:
        return boxes if stated == len(boxes) else "another number is annotated"
    if len(boxes) == 1:
        is_one = not term.plural or term.text in _ONE_PAIR
        return boxes if is_one else "another number is annotated"
    # "Women" need not mean all of the people.
    names = [plain_name(category), term.coco_class or ""]
    is_whole_class = term.plural and any(term.text in (name, *plurals(name)) for name in names)
    return boxes if is_whole_class else "it could mean several instances"


def convert(parsed: list[Parsed], style: Style) -> Iterator[Finding]:
    for one in parsed:
        if (text := write_boxes(one.text, one.regions, style, one.size)) != one.piece.text:
            one.row.edits.append((one.piece.path, text))
        for start, end, boxes in one.regions:
            for box in boxes:
                # Without the true size, a padded style's box is on the padded square.
                known = box if one.size != (1, 1) or style not in PADDED else None
                yield Finding(one.row, one.piece.turn, one.text[start:end], None, CONVERTED, known)

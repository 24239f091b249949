"""Which words a box belongs to."""

import re
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from mmaudit.boxes import PADDED, BadBoxText, Region, Size, Style, read_boxes
from mmaudit.instructions.grounding.rows import UNKNOWN_SIZE, ImageRow, Piece, RowReader
from mmaudit.mentions import Vocabulary, find_mentions

NUMERALS = {
    word: n
    for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)  # noqa: SIM905
} | {str(n): n for n in range(1, 100)}

# A closed list: with any word allowed, "the photo shows dogs" would be one phrase.
_ADJECTIVES = (
    "black|white|red|green|blue|yellow|orange|pink|purple|brown|gray|grey|silver|golden|dark|large"
    "|big|small|little|tiny|tall|long|young|old|elderly|adult|baby|wooden|metal|plastic|glass"
    "|empty|open|colorful|colourful|striped|parked|male|female|single|lone"
)
_DETERMINER = (
    rf"an?|the|his|her|its|their|several|some|many|a few|(?:the )?(?:{'|'.join(NUMERALS)})"
)
_LIKE_AN_ADJECTIVE = r"[a-z-]{3,}(?:ed|ful|ous|ish|ive)"
_OPENING = re.compile(
    rf"(?i)(?<![\w'\u2019-])(?:(?:{_DETERMINER}) (?:{_LIKE_AN_ADJECTIVE} )?)?"
    rf"(?:(?:{_ADJECTIVES})(?:,? | and )){{0,3}}$"
)
_STATED = re.compile(
    rf"(?i)(?<![\w.-])({'|'.join(NUMERALS)}) "
    r"(?:(?!(?:of|on|in|at|to|by|with|near|and|or|an?|the|is|are)\b)[a-z-]+,? ){0,3}$"
)
_LONGEST_OPENING = 60


@dataclass
class Parsed:
    row: ImageRow
    piece: Piece
    size: Size
    text: str
    regions: list[Region]


def phrase_start(text: str, start: int, earliest: int = 0) -> tuple[int, int | None]:
    """Where "two black dogs" begins, given where "dogs" does, and the number that it states."""
    within = text, max(earliest, start - _LONGEST_OPENING), start
    opening, stated = _OPENING.search(*within), _STATED.search(*within)
    number = NUMERALS.get(stated[1].lower()) if stated else None
    return opening.start() if opening else start, number


def parse_rows(
    rows: list[ImageRow], reader: RowReader, vocabulary: Vocabulary, to: Style | None
) -> list[Parsed]:
    """Every piece with boxes, to be written in the style `to` or else compared with annotations.

    A row is skipped whole if any of its pieces cannot be read.
    """
    parsed = []
    for row in rows:
        pieces = [piece for piece in row.pieces if piece.style]
        if row.skipped or not pieces:
            continue
        # Between two padded styles, or two unpadded ones, the padding cancels out.
        frames = {to in PADDED, *(piece.style in PADDED for piece in pieces)}
        size = reader.size(row) if len(frames) > 1 else (1, 1)
        if size is None:
            row.skipped = UNKNOWN_SIZE
            continue
        try:
            parsed += [Parsed(row, piece, size, *read_boxes(piece.text, size)) for piece in pieces]
        except BadBoxText as error:
            row.skipped = str(error)
    _add_phrases([one for one in parsed if one.piece.style in PADDED], vocabulary)
    return parsed


def _add_phrases(parsed: list[Parsed], vocabulary: Vocabulary) -> None:
    """Brackets mark no phrase, so each gets the object named just before it, if there is one."""
    starts: dict[int, dict[int, int]] = defaultdict(dict)
    found = find_mentions(pl.Series([one.text for one in parsed], dtype=pl.String), vocabulary)
    for number, start, end in found["row", "start", "end"].rows():
        starts[number][end] = start
    for number, by_end in starts.items():
        one = parsed[number]
        text, shift, earliest = one.text, 0, 0
        for k, (_, at, boxes) in enumerate(one.regions):
            end = at - (one.text[at - 1 : at] == " ")
            if by_end.get(end, -1) >= earliest:
                start = phrase_start(one.text, by_end[end], earliest)[0]
                text = text[: end - shift] + text[at - shift :]  # less the space before the box
                one.regions[k] = Region(start - shift, end - shift, boxes)
                shift += at - end
            else:
                one.regions[k] = Region(at - shift, at - shift, boxes)
            earliest = at
        one.text = text

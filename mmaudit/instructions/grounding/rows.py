"""The rows of a batch as pieces of text, each row with its one image."""

import io
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl
from PIL import ExifTags, Image

from mmaudit.boxes import Box, Size, Style, style_of
from mmaudit.instructions.cleaning.screening import NO_ANSWER, TEXT_ONLY, VIDEO
from mmaudit.runs.dataset.images import Images
from mmaudit.sources.annotations import Annotations
from mmaudit.sources.conversations import (
    ANSWER,
    Conversation,
    EmbeddedImage,
    Fields,
    image_references,
    read_conversation,
)
from mmaudit.sources.conversations.turns import text_parts
from mmaudit.sources.corpus.row_images import inline
from mmaudit.sources.records import Batch
from mmaudit.sources.records.edits import Path, value_at

UNKNOWN_SIZE = "the image's size is unknown: give annotations with sizes, or --images"
_SEVERAL_IMAGES = "several images"
_TURNED_A_QUARTER = (5, 6, 7, 8)


class Piece(NamedTuple):
    """One string of a turn."""

    turn: int
    is_answer: bool
    path: Path
    text: str
    style: Style | None


class Instance(NamedTuple):
    category: str
    box: Box | None
    is_crowd: bool


@dataclass
class ImageRow:
    number: int
    conversation: Conversation
    pieces: list[Piece]
    image: int | None = None
    """Its number in the annotations."""
    unmatched: str | None = None
    """Why it has none."""
    skipped: str | None = None
    edits: list[tuple[Path, str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.conversation.images[0][:2048]


class RowReader:
    def __init__(
        self, fields: Fields, annotations: Annotations | None, root: str | None, pad: bool
    ) -> None:
        self._fields, self._annotations, self._pad = fields, annotations, pad
        self._files = Images(None, root)
        self._sizes: dict[str, Size | None] = {}

    def read(self, batch: Batch) -> list[ImageRow]:
        rows = []
        for number, values in enumerate(batch.rows(), batch.start):
            conversation = read_conversation(values, self._fields)
            row = ImageRow(number, conversation, _pieces(conversation))
            if conversation.has_video:
                row.skipped = VIDEO
            elif not row.pieces:
                row.skipped = NO_ANSWER
            elif len(set(conversation.images)) != 1:
                row.skipped = _SEVERAL_IMAGES if conversation.images else TEXT_ONLY
            rows.append(row)
        if self._annotations:
            usable = [row for row in rows if not row.skipped]
            matched = self._annotations.match(pl.Series([r.name for r in usable], dtype=pl.String))
            for row, found in zip(usable, matched["image", "reason"].rows(), strict=True):
                row.image, row.unmatched = found
        return rows

    def instances(self, rows: list[ImageRow]) -> dict[int | None, list[Instance]]:
        assert self._annotations
        images = pl.Series([row.image for row in rows], dtype=pl.UInt32).implode()
        objects = self._annotations.objects.filter(pl.col("image").is_in(images))
        found: dict[int | None, list[Instance]] = defaultdict(list)
        columns = objects["image", "category", "x0", "y0", "x1", "y1", "crowd"]
        for image, category, x0, y0, x1, y1, crowd in columns.rows():
            has_box = None not in (x0, y0, x1, y1) and x0 < x1 and y0 < y1
            found[image].append(Instance(category, (x0, y0, x1, y1) if has_box else None, crowd))
        return found

    def size(self, row: ImageRow) -> Size | None:
        """For the padded styles: from the annotations, or else from the image's header."""
        if not self._pad:
            return 1, 1
        if row.image is not None and all(size := self._annotated_sizes[row.image]):
            return size
        references = image_references(row.conversation.row, self._fields.image)
        if references and isinstance(embedded := inline(references[0]), EmbeddedImage):
            return _size_of(embedded.data)
        if row.name not in self._sizes:
            self._sizes[row.name] = _size_of(self._files.read(row.name).data or b"")
        return self._sizes[row.name]

    @cached_property
    def _annotated_sizes(self) -> list[Size]:
        assert self._annotations
        return self._annotations.images["width", "height"].rows()


def _pieces(conversation: Conversation) -> list[Piece]:
    pieces = []
    for turn, (text, path) in enumerate(zip(conversation.texts, conversation.paths, strict=True)):
        content = value_at(conversation.row, path) if text else []
        for inner, part in [((), content)] if isinstance(content, str) else text_parts(content):
            is_answer = conversation.roles[turn] == ANSWER
            pieces.append(Piece(turn, is_answer, (*path, *inner), part, style_of(part)))
    return pieces


def _size_of(data: bytes) -> Size | None:
    try:
        image = Image.open(io.BytesIO(data))
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in _TURNED_A_QUARTER
    except Exception:  # damaged files make the codecs raise almost any type
        return None
    return (image.height, image.width) if is_turned else image.size

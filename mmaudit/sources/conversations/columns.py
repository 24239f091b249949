"""A batch's conversations as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl

from mmaudit.sources.conversations.fields import Fields, find_keys
from mmaudit.sources.conversations.turns import OTHER, ROLES, Conversation, read_conversation
from mmaudit.sources.records import Batch, JsonBatch

_TURNS = {"index": pl.UInt32, "turn": pl.UInt32, "role": pl.String, "text": pl.String}
_IMAGES = {"index": pl.UInt32, "name": pl.String}
_LONGEST_NAME = 2048  # a data: URI is a whole image
_ROWS_TO_LEARN_FROM = 20

_Text = Annotated[str, msgspec.Meta(min_length=1)]


@dataclass(frozen=True)
class Columns:
    """`index` is a row's position in its batch. Both tables are in order."""

    turns: pl.DataFrame
    """index, turn, role, text, and `is_plain` if the text is known to be one JSON string."""
    images: pl.DataFrame
    """index, name."""
    videos: list[int]


def read_columns(batch: Batch, fields: Fields) -> Columns:
    """What `read_conversation` finds in each row.

    Most files repeat one simple shape. Rows of that shape are read several times faster, by a
    decoder made for it.
    """
    parts = []
    rest: Sequence[int] = range(len(batch))
    if isinstance(batch, JsonBatch):
        samples = (read_conversation(batch.row(i), fields) for i in rest[:_ROWS_TO_LEARN_FROM])
        if shape := next(filter(None, (_Shape.of(sample, fields) for sample in samples)), None):
            plain, rest = shape.read(batch)
            if not rest:
                return plain
            parts.append(plain)
    parts.append(_read_any(batch, rest, fields))
    return Columns(
        pl.concat(part.turns for part in parts).sort("index", "turn"),
        pl.concat(part.images for part in parts).sort("index", maintain_order=True),
        parts[-1].videos,
    )


def _read_any(batch: Batch, indices: Sequence[int], fields: Fields) -> Columns:
    turns: list[object] = []
    images: list[object] = []
    videos = []
    for index in indices:
        conversation = read_conversation(batch.row(index), fields)
        for turn, role in enumerate(conversation.roles):
            turns += (index, turn, role, conversation.texts[turn])
        for name in conversation.images:
            images += (index, name[:_LONGEST_NAME])
        if conversation.has_video:
            videos.append(index)
    return Columns(
        _table(turns, _TURNS).with_columns(is_plain=False), _table(images, _IMAGES), videos
    )


def _table(cells: list[object], schema: dict[str, type[pl.DataType]]) -> pl.DataFrame:
    """From one flat list, which is several times faster than from a list of rows."""
    return pl.DataFrame(
        pl.Series(name, cells[column :: len(schema)], kind)
        for column, (name, kind) in enumerate(schema.items())
    )


@dataclass(frozen=True)
class _Shape:
    """Rows with a sample's keys, one field that names their images, and strings for turns."""

    row_type: Any
    has_image_list: bool
    flat_roles: list[str]
    """The roles of a flat row's fields. Empty for a list of turns."""

    @classmethod
    def of(cls, sample: Conversation, fields: Fields) -> "_Shape | None":
        row, keys = sample.row, find_keys(tuple(sample.row), fields)
        image_keys = keys.image or keys.image_id
        if not all(key.isprintable() and not {'"', "\\"} & set(key) for key in row):
            return None  # msgspec cannot name such a field
        if keys.video or not image_keys or not sample.paths or not sample.images:
            return None
        # Only a role's first choice of key is taken, so no other key can change the reading.
        has_image_list = isinstance(row[image_keys[0]], list)
        image_type: Any = Annotated[list[_Text], msgspec.Meta(min_length=1)]
        wanted = {image_keys[0]: ("image", image_type if has_image_list else _Text | int)}
        flat_roles = []
        if keys.turns:
            message = row[keys.turns[0]][0] if sample.paths[0][0] == keys.turns[0] else None
            if not isinstance(message, dict):
                return None
            speaker, content = "from" if "from" in message else "role", sample.paths[0][-1]
            if set(message) != {speaker, content}:
                return None
            kind = _struct({speaker: ("speaker", _Text), str(content): ("text", str)})
            wanted[keys.turns[0]] = ("turns", Annotated[list[kind], msgspec.Meta(min_length=1)])  # type: ignore[valid-type]
        else:
            first_keys = [*keys.question[:1], *keys.answer[:1]]
            if sample.paths != [(key,) for key in first_keys]:
                return None
            wanted |= {
                key: (role, _Text) for key, role in zip(first_keys, sample.roles, strict=True)
            }
            flat_roles = sample.roles
        if len(wanted) != 1 + (len(flat_roles) or 1):  # one key was named for two roles
            return None
        others = {key: (f"other{n}", msgspec.Raw) for n, key in enumerate(row)}
        return cls(_struct(others | wanted), has_image_list, flat_roles)

    def read(self, batch: JsonBatch) -> tuple[Columns, list[int]]:
        """The rows of this shape, and the positions of the others."""
        decode = msgspec.json.Decoder(self.row_type).decode
        rows, rest = [], []
        for index, raw in enumerate(batch.raws):
            try:
                rows.append(decode(raw))
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                rest.append(index)
        indices = np.delete(np.arange(len(batch), dtype=np.uint32), rest)

        if self.flat_roles:
            counts = np.full(len(rows), len(self.flat_roles))
            texts = [getattr(row, role) for row in rows for role in self.flat_roles]
            roles = pl.Series(self.flat_roles * len(rows), dtype=pl.String)
        else:
            counts = np.array([len(row.turns) for row in rows], np.int64)
            messages = list(chain.from_iterable(map(attrgetter("turns"), rows)))
            texts = list(map(attrgetter("text"), messages))
            speakers = pl.Series(list(map(attrgetter("speaker"), messages)), dtype=pl.String)
            meanings = {name: ROLES.get(name.lower(), OTHER) for name in speakers.unique()}
            roles = speakers.replace(meanings) if meanings else speakers
        turn = np.arange(len(texts)) - np.repeat(counts.cumsum() - counts, counts)
        turns = pl.DataFrame(
            [indices.repeat(counts), turn, roles, pl.Series(texts, dtype=pl.String)], _TURNS
        )

        names = list(map(attrgetter("image"), rows))
        if self.has_image_list:
            indices, names = indices.repeat(list(map(len, names))), list(chain(*names))
        images = pl.DataFrame([indices, pl.Series(list(map(str, names)), dtype=pl.String)], _IMAGES)
        images = images.with_columns(pl.col("name").str.head(_LONGEST_NAME))
        return Columns(turns.with_columns(is_plain=True), images, []), rest


def _struct(attributes: dict[str, tuple[str, Any]]) -> Any:
    """A type with exactly these keys, from {key: (attribute, type)}."""
    return msgspec.defstruct(
        "Shape",
        list(attributes.values()),
        rename={attribute: key for key, (attribute, _) in attributes.items()},
        forbid_unknown_fields=True,
        gc=False,
    )

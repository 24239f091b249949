"""The flagged answers that the report shows, spread over the categories."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, groupby, zip_longest
from operator import itemgetter

import polars as pl

from mmaudit.errors import without_secrets
from mmaudit.instructions.cleaning.batches import CleanedBatch
from mmaudit.instructions.cleaning.looking.pictures import Pictures
from mmaudit.instructions.cleaning.removal import REFERS_BACK
from mmaudit.reports import thumbnail
from mmaudit.sources.annotations import Annotations
from mmaudit.sources.conversations import EmbeddedImage, Fields, image_references
from mmaudit.sources.images import UnreadableImage

_SHOWN = 30
_CONTEXT_CHARACTERS = 280


@dataclass
class Example:
    row: int
    image: int
    name: str
    question: str | None
    pieces: list[tuple[str, str]]
    """The answer around its first flag, as (text, style)."""
    categories: list[str]
    fate: str
    picture: str | None
    annotated: list[str] = field(default_factory=list)


class Examples:
    def __init__(self, annotations: Annotations | None, fields: Fields) -> None:
        self._annotations = annotations
        self._fields = fields
        self._by_category: dict[str, list[Example]] = defaultdict(list)

    def add(self, cleaned: CleanedBatch) -> None:
        flags = cleaned.flags.select("answer", "category").unique("answer", keep="first")
        if len(self._by_category) >= _SHOWN:
            return
        if sum(map(len, self._by_category.values())) >= _SHOWN:
            flags = flags.filter(~pl.col("category").is_in(list(self._by_category)))
        turn, size = pl.col("answer").rank().over("category"), pl.len().over("category")
        flags = flags.sort(turn, size, "answer", descending=[False, True, False])
        for answer, category in flags.head(_SHOWN).rows():
            self._by_category[category].append(self._example(cleaned, answer))

    def choose(self, categories: Iterable[str], pictures: Pictures) -> list[Example]:
        """One of each category in turn, with its picture."""
        in_turn = chain(*zip_longest(*(self._by_category[category] for category in categories)))
        examples = [example for example in in_turn if example][:_SHOWN]
        for example in examples:
            if self._annotations:
                objects = self._annotations.objects.filter(image=example.image)
                example.annotated = sorted(set(objects["category"]))
            if not example.picture:
                with suppress(UnreadableImage):
                    example.picture = thumbnail(pictures.named(example.name.split(", ")[0]))
            example.name = without_secrets(example.name)
        return examples

    def _example(self, cleaned: CleanedBatch, answer: int) -> Example:
        index, text, question = cleaned.screened.answers["index", "text", "question"].row(answer)
        flags = cleaned.flags.filter(answer=answer)
        following = cleaned.removed.filter(answer=answer, reason=REFERS_BACK)
        if (edits := cleaned.changes.get(index, ())) is None:
            fate = "row dropped"
        elif spared := flags["spared"][0]:
            fate = f"spared: {spared}"
        else:
            fate = "removed" if edits else "kept"
        images = image_references(cleaned.batch.row(index), self._fields.image)
        embedded = images[0] if images and isinstance(images[0], EmbeddedImage) else None
        return Example(
            row=cleaned.batch.start + index,
            image=flags["image"][0],
            name=flags["name"][0],
            question=question and without_secrets(question[:1000]),
            pieces=_highlighted(text, flags, following),
            categories=flags["category"].unique(maintain_order=True).to_list(),
            fate=fate,
            picture=thumbnail(embedded.data) if embedded else None,
        )


def _highlighted(text: str, flags: pl.DataFrame, following: pl.DataFrame) -> list[tuple[str, str]]:
    start, end = flags["start", "end"].row(0)
    first, last = start - _CONTEXT_CHARACTERS, end + _CONTEXT_CHARACTERS
    first = max(first, text.find(" ", first, start) + 1) if first > 0 else 0
    last = max(end, text.rfind(" ", end, last)) if last < len(text) else len(text)
    styles = dict.fromkeys(range(first, last), "")
    for style, spans in (
        ("flagged", flags["sentence_start", "sentence_end"]),
        ("follows", following["start", "end"]),
        ("mention", flags["start", "end"]),
    ):
        for start, end in spans.rows():
            styles |= dict.fromkeys(range(max(start, first), min(end, last)), style)
    runs = groupby(zip(text[first:last], styles.values(), strict=True), itemgetter(1))
    pieces = [("".join(letter for letter, _ in run), style) for style, run in runs]
    return [("…" * (first > 0), ""), *pieces, ("…" * (last < len(text)), "")]

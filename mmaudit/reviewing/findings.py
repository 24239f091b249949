"""What the page needs to know about each kind of finding."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import msgspec
import polars as pl

from mmaudit.runs.dataset import RowImage
from mmaudit.runs.decisions import FindingKind, PairQuestion
from mmaudit.sources.images import UnreadableImage

Finding = dict[str, Any]
"""A row of `Findings.table`."""

LONGEST_TEXT = 4000


class Passage(msgspec.Struct):
    label: str
    pieces: list[tuple[str, str]]
    """Text, and its style: "", "strong" or "mark"."""

    @classmethod
    def of(cls, label: str, text: str, style: str = "") -> "Passage":
        return cls(label, [(text[:LONGEST_TEXT] + "…" * (len(text) > LONGEST_TEXT), style)])


class Card(msgspec.Struct):
    """One finding as the page shows it. All of it is plain text."""

    ask: str
    """What the reviewer is to decide."""
    pictures: list[str]
    """A caption for each."""
    facts: list[tuple[str, str]]
    passages: list[Passage] = []
    drafts: list[PairQuestion] = []


class Wording(NamedTuple):
    accept: str
    reject: str
    next_step: str
    """How the decisions take effect. `{run}` stands for the run."""


class Findings(ABC):
    kind: ClassVar[FindingKind]
    wording: ClassVar[Wording]

    table: pl.DataFrame
    """A row for each distinct finding, with the kind's `KEY_COLUMNS`, and a `group` to filter by.

    Findings that an earlier build left out because they were rejected are still listed.
    """

    @abstractmethod
    def card(self, finding: Finding) -> Card: ...

    @abstractmethod
    def picture(self, finding: Finding, number: int) -> bytes:
        """The bytes for one of the card's pictures. Raises `UnreadableImage`."""


def bytes_of(image: RowImage) -> bytes:
    if image.data is None:
        raise UnreadableImage(image.problem)
    return image.data

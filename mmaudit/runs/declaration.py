"""How a run says which of its files are a dataset. `mmaudit.runs.dataset` reads it back."""

from pathlib import PureWindowsPath
from typing import Literal

import msgspec

Kind = Literal["pairs", "instructions", "pope", "choices", "mmvp", "questions", "rows"]
"""`pope`, `choices` and `mmvp` name the scorer that fits; `questions` is any other benchmark."""


class ImageColumn(msgspec.Struct, frozen=True):
    """Where a row names or holds images."""

    name: str | None = None
    """None for the usual fields and content parts of an instruction row."""
    side: str = ""
    """Which `side` of the dataset's image index has the names, if it has that column."""
    pattern: str = "{}"
    """The image's name, with `{}` for the cell."""


class TableRecord(msgspec.Struct, frozen=True):
    """One table or split of a dataset."""

    name: str
    file: str
    """Within the run: JSON, JSON Lines, Parquet, CSV, TSV or xlsx."""
    source: str
    """The role of the input that the rows come from."""
    images: list[ImageColumn] = []
    scores: list[str] = []
    """Columns that may differ between machines, and so are outside the content id."""
    ranked: bool = False
    """Whether scores order the rows, which puts the order outside the content id too."""
    key: list[str] = []
    """Columns by which a changed row is known in another version. Without them, its source."""
    source_ids: list[str] = []
    """Columns that name the row's origin within the source."""
    source_rows: str | None = None
    """A Parquet file whose `row` column gives each row's number in the source, from 0."""
    dropped_rows: str | None = None
    """Or one whose `row` column lists the source's rows that the table lacks."""
    within: list[str] = []
    """Keys under which the rows may be, if the file is one JSON object."""


class DatasetRecord(msgspec.Struct, frozen=True):
    kind: Kind
    tables: list[TableRecord]
    image_root: str | None = None
    """The folder that image names start from. A relative one is within the run."""
    image_index: str | None = None
    """A Parquet file of `id`, `sha256` and where each image's bytes are."""

    @property
    def images_are_inside(self) -> bool:
        root = self.image_root
        return root is not None and "://" not in root and not PureWindowsPath(root).anchor

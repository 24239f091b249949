"""The content id. Stored releases carry it, so what is hashed here must never change."""

import hashlib
from collections.abc import Callable, Iterable

import msgspec

from mmaudit.runs.dataset.reader import Dataset, DatasetRow
from mmaudit.runs.declaration import TableRecord
from mmaudit.sources.records import Row

canonical = msgspec.json.Encoder(order="sorted").encode


def content_id(
    dataset: Dataset, rows: Callable[[TableRecord], Iterable[DatasetRow]] | None = None
) -> str:
    """SHA-256 over the kind, the tables' names, their rows less scores, and the images' bytes.

    `rows` stands in for `dataset.rows`, so that a caller can use each row as it passes.
    """
    tables = {}
    for table in dataset.tables:
        digests = (row_digest(row, table) for row in (rows or dataset.rows)(table))
        whole = hashlib.sha256()
        for digest in sorted(digests) if table.ranked else digests:
            whole.update(digest)
        tables[table.name] = whole.hexdigest()
    return hashlib.sha256(canonical([dataset.kind, tables])).hexdigest()


def row_digest(row: DatasetRow, table: TableRecord) -> bytes:
    hashes = [image.sha256 for image in row.images]
    return hashlib.sha256(canonical([without_scores(row.values, table), hashes])).digest()


def without_scores(values: Row, table: TableRecord) -> Row:
    if not table.scores:
        return values
    return {name: value for name, value in values.items() if name not in table.scores}

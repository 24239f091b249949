"""Writing batches back in their source's format, with some rows edited or dropped."""

import gzip
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Self

from mmaudit.errors import MmauditError
from mmaudit.sources.files import local_path
from mmaudit.sources.records.arrow_rows import ArrowBatch
from mmaudit.sources.records.batch import Batch
from mmaudit.sources.records.edits import Edit, edit_json, edit_value
from mmaudit.sources.records.json_batch import JsonBatch

Change = Sequence[Edit] | bytes | None
"""A row's edits, its new JSON, or None to drop it."""
Changes = Mapping[int, Change]
"""By position in a batch."""

_BUFFER_BYTES = 1 << 22
_EXTENSION = re.compile(r"(?i)(\.[a-z][a-z0-9]{0,7})?(\.gz)?(?=$|\?)")


class Rewriter:
    """Takes every batch of `source`, in order. What is not changed stays byte for byte in JSON."""

    path: Path

    def __init__(self, source: Any, path_for: Callable[[str], Path]) -> None:
        """`path_for` gives the file to write, from an extension such as ".jsonl"."""
        is_file = isinstance(source, str | os.PathLike) and not local_path(source).is_dir()
        extension = _EXTENSION.search(str(os.fspath(source))) if is_file else None
        self._extension = extension[0] if extension else ""
        self._path_for = path_for
        self._open = ExitStack()
        self._json: _JsonWriter | None = None
        self._parquet: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def write(self, batch: Batch, changes: Changes) -> None:
        if isinstance(batch, JsonBatch):
            self._json = self._json or self._start_json(batch)
            self._json.write(batch, changes)
        elif isinstance(batch, ArrowBatch):
            self._parquet = self._parquet or self._start_parquet(batch)
            if not batch.table.schema.equals(self._parquet.schema):
                raise MmauditError(
                    f"{batch.source} has other columns or types than the files before it. "
                    "Clean the files one at a time."
                )
            self._parquet.write_table(_changed_table(batch, changes))

    def _start_json(self, batch: JsonBatch) -> "_JsonWriter":
        self.path = self._path_for(self._extension or (".json" if batch.in_array else ".jsonl"))
        file: Any = self._open.enter_context(self.path.open("wb", _BUFFER_BYTES))
        if self.path.suffix.lower() == ".gz":
            file = self._open.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))
        writer = _JsonWriter(file, batch.in_array)
        self._open.callback(writer.finish)
        return writer

    def _start_parquet(self, batch: ArrowBatch) -> Any:
        import pyarrow.parquet as pq

        self.path = self._path_for(self._extension or ".parquet")
        return self._open.enter_context(pq.ParquetWriter(self.path, batch.table.schema))


class _JsonWriter:
    """Of the gaps around a dropped row the first is kept, so that commas and brackets fit."""

    def __init__(self, file: IO[bytes], in_array: bool) -> None:
        self.file = file
        self.in_array = in_array
        self.has_rows = False
        self.gap: bytes | None = None
        """What follows the last row written, held back until another row is."""
        self.tail = b""
        """What follows the last row read."""

    def write(self, batch: JsonBatch, changes: Changes) -> None:
        data, gap, tail, at = batch.data, self.gap, self.tail, batch.piece[0]
        write = self.file.write
        for index, (start, end) in enumerate(batch.spans):
            if gap is None:
                gap = tail + data[at:start]
            tail, at = b"", end
            change = changes.get(index, ())
            if change is None:
                continue
            if not isinstance(change, bytes):
                change = edit_json(data[start:end], change) if change else data[start:end]
            write(gap + change)
            gap, self.has_rows = None, True
        self.gap, self.tail = gap, data[at : batch.piece[1]]

    def finish(self) -> None:
        if self.has_rows:
            self.file.write(self.tail)
        elif self.in_array:
            self.file.write((self.gap or b"") + self.tail)


def _changed_table(batch: ArrowBatch, changes: Changes) -> Any:
    import pyarrow as pa

    table, rows = batch.table, list(map(batch.row, range(len(batch))))
    columns = set()
    for index, edits in changes.items():
        if edits and not isinstance(edits, bytes):
            rows[index] = edit_value(rows[index], edits)
            columns |= {str(path[0]) for path, _ in edits}
    for name in columns:
        field = table.schema.field(name)
        values = [row[name] for row in rows]
        table = table.set_column(
            table.schema.get_field_index(name), field, pa.array(values, field.type)
        )
    dropped = sorted(index for index, edits in changes.items() if edits is None)
    # By slices, which unlike a filter work for every column type.
    bounds = zip([0, *(index + 1 for index in dropped)], [*dropped, len(rows)], strict=True)
    return pa.concat_tables(table.slice(start, end - start) for start, end in bounds)

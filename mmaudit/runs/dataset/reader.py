"""A run's tables, row by row, with each row's images and origin."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat
from pathlib import Path

import msgspec
import polars as pl

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.parallel import batched
from mmaudit.remote.runs import local_copy
from mmaudit.runs.dataset.images import ImageName, Images, RowImage
from mmaudit.runs.declaration import Kind, TableRecord
from mmaudit.runs.integrity import file_fault
from mmaudit.runs.manifest import Manifest, read_manifest
from mmaudit.sources.cells import parsed_cell
from mmaudit.sources.conversations import EmbeddedImage, image_references
from mmaudit.sources.corpus.entries import absolute
from mmaudit.sources.corpus.row_images import inline
from mmaudit.sources.files import check_image_root, is_remote, local_path
from mmaudit.sources.harnesses import with_images_in_place
from mmaudit.sources.records import Row, read_rows
from mmaudit.sources.tables import Table, read_table

UNREAD = "release/unread_images"
"""A release's table of the images that its content id covers by name alone."""

_ROWS_AT_ONCE = 512


class DatasetRow(msgspec.Struct, gc=False):
    values: Row
    """As in the table's file, scores included."""
    images: list[RowImage]
    source_row: int | None
    """The row's number in its source, from 0, where it comes from one row."""
    source_ids: list[str]
    """What its source calls the things that it was made from."""


@dataclass(frozen=True)
class Dataset:
    run: Path
    manifest: Manifest
    kind: Kind
    tables: list[TableRecord]
    images: Images

    def rows(self, table: TableRecord, *, image_bytes: bool = False) -> Iterator[DatasetRow]:
        """The rows in order, in flat memory. Each image is hashed once, however often it is named.

        An image that cannot be had raises nothing: it has a `problem`.
        """
        numbers = self.source_rows(table)
        for batch in batched(self.values(table), _ROWS_AT_ONCE):
            references = [_references(values, table) for values in batch]
            names = (one for some in references for one in some if isinstance(one, ImageName))
            found = self.images.find(names, data=image_bytes)
            for values, some, number in zip(batch, references, numbers, strict=False):
                images = [found[one] if isinstance(one, ImageName) else one for one in some]
                yield DatasetRow(values, images, number, source_ids(values, table))

    def values(self, table: TableRecord) -> Iterator[Row]:
        """The rows alone, with no look at any image."""
        path = intact_file(self.run, self.manifest, table.file)
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
            return self._grid_values(read_table(path, table.key))
        return read_rows(path, within=table.within)

    def _grid_values(self, grid: Table) -> Iterator[Row]:
        """With each image in its row, where a cell lists several or points to another row."""
        column = grid.find("image")
        if not column:
            yield from grid.rows.iter_rows(named=True)
            return
        # A release that took such a cell for a missing file's name must keep its content id.
        release = self.manifest.release
        unread = set(self.table(UNREAD, "id")["id"]) if release and release.unread_images else ()
        followed = with_images_in_place(grid)[column]
        for values, cell in zip(grid.rows.iter_rows(named=True), followed, strict=True):
            yield values if values[column] in unread else values | {column: parsed_cell(cell)}

    def table(self, name: str, *columns: str) -> pl.DataFrame:
        """Any of the run's Parquet files, whole or just `columns`."""
        path = intact_file(self.run, self.manifest, f"{name}.parquet")
        return pl.read_parquet(path, columns=list(columns) or None, glob=False)

    def source_rows(self, table: TableRecord) -> Iterator[int | None]:
        """Each row's `source_row`. It may go on past the table's end."""
        if not (name := table.source_rows or table.dropped_rows):
            return repeat(None)
        path = intact_file(self.run, self.manifest, name)
        listed = pl.read_parquet(path, columns=["row"], glob=False)["row"]
        if table.source_rows:
            return iter(listed)
        dropped = set(listed)
        return (number for number in count() if number not in dropped)


def open_dataset(run: Location, images: Location | None = None) -> Dataset:
    """`images` is the root of the images, if they have moved or the run was not told."""
    folder = local_path(local_copy(run) if is_remote(run) else run)
    manifest = read_manifest(folder)
    if (declared := manifest.dataset) is None:
        raise MmauditError(
            f"{run} holds no dataset: it is a run of {manifest.command.replace('_', '-')}. "
            "Name a run that builds, mines or cleans one."
        )
    root = declared.image_root
    if images is not None:
        check_image_root(images)
        root = absolute(images)
    elif root is not None and not is_remote(root):
        root = str(folder.absolute() / root)
    index = intact_file(folder, manifest, declared.image_index) if declared.image_index else None
    return Dataset(folder, manifest, declared.kind, declared.tables, Images(index, root))


def intact_file(run: Path, manifest: Manifest, name: str) -> Path:
    written = manifest.outputs.get(name)
    if fault := file_fault(run / name, written) if written else "not among the run's files":
        raise MmauditError(f"{run / name} is {fault}. Restore it, or make the run again.")
    return run / name


def source_ids(values: Row, table: TableRecord) -> list[str]:
    return [str(values[name]) for name in table.source_ids if values.get(name) is not None]


def _references(values: Row, table: TableRecord) -> list[ImageName | RowImage]:
    found: list[ImageName | RowImage] = []
    for column in table.images:
        for reference in map(inline, image_references(values, column.name)):
            if isinstance(reference, EmbeddedImage):
                sha256 = hashlib.sha256(reference.data).hexdigest()
                name = reference.path or ""
                found.append(RowImage(name, sha256, reference.data, is_embedded=True))
            else:
                found.append(ImageName(column.pattern.replace("{}", reference), column.side))
    return found

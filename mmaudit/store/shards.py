"""One model's vectors at one precision: `NAME.npy`, with its rows' hashes in `NAME.parquet`."""

import errno
import io
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmaudit.progress import note
from mmaudit.store.layout import new_file

INDEX_SCHEMA = pl.Schema({"sha256": pl.String, "file": pl.String, "row": pl.Int64})

# A kill loses at most this much work.
SHARD_SECONDS = 10
SHARD_ROWS = 32_768

_MOST_BYTES_IN_MEMORY = 1 << 30


class Shards:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: set[str] = set()
        self.index = INDEX_SCHEMA.to_frame()
        """Sorted by sha256, each once. `file` is the path of a `.npy`."""
        self.refresh()

    def refresh(self) -> None:
        """Take in the shards that have appeared, whoever wrote them."""
        new = sorted(p for p in self._folder.glob("*.parquet") if p.name not in self._seen)
        self._seen.update(path.name for path in new)
        if new:
            index = pl.concat([self.index, *map(_read_index, new)])
            self.index = index.unique("sha256", keep="first").sort("sha256").rechunk()

    def holds(self, hashes: pl.Series) -> NDArray[np.bool_]:
        known = self.index["sha256"]
        if known.is_empty():
            return np.zeros(len(hashes), dtype=bool)
        at = known.search_sorted(hashes).clip(0, len(known) - 1)
        return (known.gather(at) == hashes).to_numpy()

    @contextmanager
    def writing(self) -> Iterator["_Writer"]:
        writer = _Writer(self._folder)
        try:
            yield writer
        finally:  # an error or Ctrl-C loses nothing
            writer.flush()
            self.refresh()


class _Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._hashes: list[str] = []
        self._vectors: list[NDArray[np.float32]] = []
        self._started = time.monotonic()

    def add(self, hashes: list[str], vectors: NDArray[np.float32]) -> None:
        self._hashes += hashes
        self._vectors.append(vectors)
        if len(self._hashes) >= SHARD_ROWS or time.monotonic() - self._started > SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        hashes, vectors = self._hashes, self._vectors
        self._hashes, self._vectors, self._started = [], [], time.monotonic()
        if hashes:
            name = self._folder / uuid.uuid4().hex
            write_npy(name.with_suffix(".npy"), np.concatenate(vectors))
            # Last: a shard exists once its table does.
            write_parquet(name.with_suffix(".parquet"), pl.DataFrame({"sha256": hashes}))


def write_npy(path: Path, vectors: NDArray[np.float32]) -> None:
    with new_file(path) as file:
        # Not np.save, whose error for a full disk does not say so.
        np.lib.format.write_array_header_1_0(
            file, np.lib.format.header_data_from_array_1_0(vectors)
        )
        file.write(vectors.data)


def write_parquet(path: Path, table: pl.DataFrame) -> None:
    table.write_parquet(encoded := io.BytesIO())
    with new_file(path) as file:
        file.write(encoded.getbuffer())


def _read_index(table: Path) -> pl.DataFrame:
    vectors = table.with_suffix(".npy")
    try:
        hashes = pl.read_parquet(table.read_bytes(), columns=["sha256"])
        if len(np.lib.format.open_memmap(vectors, mode="r")) != hashes.height:
            raise ValueError("its two files differ in length")
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        note(f"{vectors} is damaged ({error}). Its images are encoded again; it can be deleted.")
        return INDEX_SCHEMA.to_frame()
    return hashes.with_columns(file=pl.lit(str(vectors)), row=pl.int_range(pl.len()))


def load_vectors(places: pl.DataFrame) -> NDArray[np.float32]:
    """The vectors at `places` (file, row), in that order."""
    out = None
    for (file,), rows in places.with_row_index("to").group_by("file"):
        shard = np.load(str(file), mmap_mode="r")
        if out is None:
            out = _room_for(places.height, shard.shape[1], Path(str(file)).parent)
        out[rows["to"].to_numpy()] = shard[rows["row"].to_numpy()]
    return np.empty((0, 1), np.float32) if out is None else out


def _room_for(rows: int, width: int, folder: Path) -> NDArray[np.float32]:
    """An array in memory, or a large one in a file that vanishes with it."""
    size = 4 * rows * width
    if size <= _MOST_BYTES_IN_MEMORY:
        return np.empty((rows, width), np.float32)
    # Writing to a mapped file on a full disk would crash the process instead of raising.
    if shutil.disk_usage(folder).free < size:
        raise OSError(errno.ENOSPC, f"The search needs {size / 2**30:.1f} GiB free", str(folder))
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.memmap(file, np.float32, "w+", shape=(rows, width))

"""Finished tiles, kept so that a stopped or a larger join does not scan them again.

    tiles-1/KIND-HASH/group    a group's rows, as hashes of their numbers
    tiles-1/KIND-HASH/HASH     candidate pairs of that group with some others

Every file is MessagePack, named by the hash of its bytes, so a damaged one is never used. Rows
are found by content, wherever they now stand, and their candidates are always scored afresh.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import xxhash

from mmaudit.atomic import write_whole
from mmaudit.progress import note
from mmaudit.search.groups import Group
from mmaudit.search.vectors import Fingerprints, Rows

FORMAT_VERSION = 1

_MOST_BYTES = 4 << 30
_BYTES_PER_FILE = 4096
_SECONDS_BETWEEN_SAVES, _MOST_UNSAVED_BYTES = 3, 1 << 23
_LEAST_SHARE_PRESENT = 0.5

T = TypeVar("T")


class _Group(msgspec.Struct):
    fingerprints: bytes
    ends: list[int]


class _Tile(msgspec.Struct):
    """Positions are little-endian uint32, and count a kept group's rows."""

    base: str
    other: str | None
    """None for a group with itself."""
    floor: float
    base_absent: bytes
    other_absent: bytes
    i: bytes
    j: bytes


class RowFinder:
    """Finds rows by fingerprint, each at most once. Equal rows are numbered, to tell them apart."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        order = np.argsort(fingerprints[:, 0], kind="stable")
        firsts = fingerprints[order, 0]
        repeats = 1 + np.flatnonzero(firsts[1:] == firsts[:-1])
        earlier = repeats - np.searchsorted(firsts, firsts[repeats])
        fingerprints[order[repeats]] += earlier.astype(np.uint64)[:, None]
        self.fingerprints = fingerprints
        self._order = np.argsort(fingerprints[:, 0]) if repeats.size else order
        self._firsts = fingerprints[self._order, 0] if repeats.size else firsts
        self.taken = np.zeros(len(fingerprints), dtype=bool)

    def find(self, wanted: Fingerprints) -> Rows:
        """-1 for those that are not here, or are taken."""
        at = np.searchsorted(self._firsts, wanted[:, 0]).clip(max=len(self._firsts) - 1)
        rows = self._order[at]
        return np.where((self.fingerprints[rows] == wanted).all(1) & ~self.taken[rows], rows, -1)


class KeptTiles:
    """Groups of one `kind` are cut alike, so one join's suit another."""

    def __init__(self, folder: Path, kind: str) -> None:
        self._folder, self._kind = folder / f"tiles-{FORMAT_VERSION}", kind
        self._room = _MOST_BYTES
        self._unsaved: list[_Tile] = []
        self._saved_at = time.monotonic()

    def groups_of(self, finder: RowFinder) -> list[Group]:
        """The kept groups of which most rows are here, the latest used first."""
        groups = []
        for folder in _latest_first(self._folder.glob(f"{self._kind}-*")):
            if not (kept := _read(folder / "group", folder.name.rpartition("-")[2], _Group)):
                continue
            wanted = np.frombuffer(kept.fingerprints, "<u8").reshape(-1, 2)
            if np.all(finder.find(wanted[:: len(wanted) // 64 + 1]) < 0):
                continue
            rows = finder.find(wanted)
            if np.mean(is_here := rows >= 0) >= _LEAST_SHARE_PRESENT:
                finder.taken[rows[is_here]] = True
                ends = np.unique(np.cumsum(is_here)[np.array(kept.ends) - 1])
                groups.append(
                    Group(rows[is_here], ends[ends > 0], folder.name, np.flatnonzero(~is_here))
                )
        return groups

    def make_room(self, in_use: list[Group]) -> None:
        """Leave half of the space free, at the cost of the groups that were used longest ago."""
        keys, used = {group.key for group in in_use}, 0
        for key in keys:
            with suppress(OSError):
                os.utime(self._folder / key)
        for folder in _latest_first(self._folder.glob("*")):
            with suppress(OSError):  # another run may be clearing it too
                size = sum(file.stat().st_size + _BYTES_PER_FILE for file in folder.iterdir())
                if folder.name in keys or used + size <= _MOST_BYTES // 2:
                    used += size
                else:
                    shutil.rmtree(folder)
        self._room = _MOST_BYTES - used

    def add_group(self, group: Group, finder: RowFinder) -> Group:
        kept = _Group(finder.fingerprints[group.rows].tobytes(), group.ends.tolist())
        data = msgspec.msgpack.encode(kept)
        key = f"{self._kind}-{xxhash.xxh3_128_hexdigest(data)}"
        self._write(self._folder / key / "group", data)
        return replace(group, key=key)

    def tiles(
        self, base: Group, others: dict[str | None, Group], floor: float
    ) -> Iterator[tuple[str | None, Rows, Rows]]:
        """The finished tiles of `base` with `others`, once each, as (key, i, j)."""
        others = dict(others)
        for path in sorted((self._folder / base.key).glob("[0-9a-f]*")):
            for tile in _read(path, path.name, list[_Tile]) or ():
                other = others.get(tile.other)
                if other is None or tile.base != base.key or tile.floor > floor:
                    continue
                if _covers(tile.base_absent, base) and _covers(tile.other_absent, other):
                    del others[tile.other]
                    i, j = _present(_unpack(tile.i), base), _present(_unpack(tile.j), other)
                    both = (i >= 0) & (j >= 0)
                    yield tile.other, i[both], j[both]

    def add_tile(self, base: Group, other: Group | None, floor: float, i: Rows, j: Rows) -> None:
        if self._unsaved and self._unsaved[0].base != base.key:
            self.save()
        second = other or base
        positions = base.absent, second.absent, _kept(i, base), _kept(j, second)
        packed = (np.asarray(numbers, "<u4").tobytes() for numbers in positions)
        self._unsaved.append(_Tile(base.key, other.key if other else None, floor, *packed))
        is_due = time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES
        if is_due or sum(2 * len(tile.i) for tile in self._unsaved) > _MOST_UNSAVED_BYTES:
            self.save()

    def save(self) -> None:
        tiles, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
        if tiles:
            data = msgspec.msgpack.encode(tiles)
            self._write(self._folder / tiles[0].base / xxhash.xxh3_128_hexdigest(data), data)

    def _write(self, path: Path, data: bytes) -> None:
        had_room, self._room = self._room >= 0, self._room - len(data) - _BYTES_PER_FILE
        if self._room >= 0:
            write_whole(path, data)
        elif had_room:
            note(f"{self._folder} is at its limit, so the search keeps no more tiles.")


def _latest_first(folders: Iterator[Path]) -> list[Path]:
    used = {}
    for folder in folders:
        with suppress(OSError):
            used[folder] = folder.stat().st_mtime_ns
    return sorted(used, key=used.__getitem__, reverse=True)


def _read(path: Path, digest: str, kind: type[T]) -> T | None:
    with suppress(OSError):
        if xxhash.xxh3_128_hexdigest(data := path.read_bytes()) == digest:
            return msgspec.msgpack.decode(data, type=kind)
    return None


def _unpack(positions: bytes) -> Rows:
    return np.frombuffer(positions, "<u4").astype(np.int64)


def _covers(absent_then: bytes, group: Group) -> bool:
    return not absent_then or bool(np.isin(_unpack(absent_then), group.absent).all())


def _kept(positions: Rows, group: Group) -> Rows:
    """From positions among the rows that are here to positions in the kept group."""
    everything = np.arange(len(group.rows) + len(group.absent))
    return np.asarray(np.delete(everything, np.asarray(group.absent, int))[positions])


def _present(positions: Rows, group: Group) -> Rows:
    """The reverse of `_kept`, with -1 for a row that is not here."""
    if not len(group.absent):
        return positions
    before = np.searchsorted(group.absent, positions)
    return np.where(np.isin(positions, group.absent), -1, positions - before)

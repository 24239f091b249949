"""The store's folders. Files are only ever added, and appear whole, so no lock is needed."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

import msgspec

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.models import ImageModel
from mmaudit.models.detectors import DetectorModel
from mmaudit.sources.files import is_remote, local_path

FORMAT_VERSION = 1

_PARTIAL = ".partial"
_SECONDS_UNTIL_ABANDONED = 24 * 3600


class _Format(msgspec.Struct):
    format: Literal["mmaudit-store"]
    format_version: int


def open_store(location: Location | None) -> Path:
    """The store's folder, made if need be. By default $MMAUDIT_STORE, else in the user's cache."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    location = location or os.environ.get("MMAUDIT_STORE") or f"{cache}/mmaudit/store"
    if is_remote(location):
        raise MmauditError(f"--store {location} is remote. Name a local or mounted folder.")
    store = local_path(location).resolve()
    if store.is_file():
        raise MmauditError(f"--store {location} is a file. Name a folder.")
    marker = store / "store.json"
    if not marker.exists():
        _write_json(marker, _Format("mmaudit-store", FORMAT_VERSION))
    try:
        version = msgspec.json.decode(marker.read_bytes(), type=_Format).format_version
    except msgspec.DecodeError as error:
        raise MmauditError(f"{marker} is not mmaudit's ({error}). Pass another --store.") from None
    if version > FORMAT_VERSION:
        raise MmauditError(
            f"{store} has format version {version}, and this mmaudit reads up to "
            f"{FORMAT_VERSION}. Upgrade mmaudit, or pass another --store."
        )
    return store


def model_folder(store: Path, model: ImageModel | DetectorModel) -> Path:
    folder = store / model.key
    if not (folder / "model.json").exists():
        described = {"name": model.name, "commit": model.commit} | model.identity()
        _write_json(folder / "model.json", described)
    for leftover in folder.glob(f"*/.*{_PARTIAL}"):
        with suppress(OSError):  # another run may be clearing it too
            if time.time() - leftover.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                leftover.unlink()
    return folder


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that takes its name only once all of it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path.parent)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _write_json(path: Path, value: object) -> None:
    with new_file(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")

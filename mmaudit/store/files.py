"""The store's files. They are only ever added, and appear whole, so no lock is needed.

In the mirror of a remote store, a file is on the server before it has its name here, and one that
another machine wrote is fetched when it is needed.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mmaudit.atomic import is_partial, new_file
from mmaudit.errors import MmauditError
from mmaudit.remote import RemoteFolder
from mmaudit.remote.folder import transfer

_SECONDS_UNTIL_ABANDONED = 24 * 3600


@contextmanager
def add_file(path: Path) -> Iterator[IO[bytes]]:
    with new_file(path) as file:
        yield file
        if remote := RemoteFolder.behind(path.parent):
            file.flush()
            remote.upload(Path(file.name), path.name)


def list_files(folder: Path) -> dict[str, int]:
    """The size of each finished file, by name, in order. What killed commands left is cleared."""
    sizes = _local_sizes(folder)
    if remote := RemoteFolder.behind(folder):
        # The mirror was listed first, so it has nothing that is only just arriving there.
        copies, sizes = sizes, {name: file.size for name, file in remote.files().items()}
        for name, size in copies.items():
            is_stale = _is_old(folder / name) if is_partial(name) else sizes.get(name) != size
            if is_stale:
                (folder / name).unlink(missing_ok=True)
    clear_abandoned(folder, filter(is_partial, sizes))
    return {name: sizes[name] for name in sorted(sizes) if not name.startswith(".")}


def fetch_files(folder: Path, names: Iterable[str]) -> None:
    """Have these listed files in `folder`."""
    if remote := RemoteFolder.behind(folder):
        lacking = [name for name in names if not (folder / name).exists()]
        transfer(f"Fetching {remote.url}", lambda n: remote.download(n, folder / n), lacking)


def stored_files(folder: Path, suffix: str) -> list[Path]:
    """All with that suffix, in order, ready to be read."""
    names = [name for name in list_files(folder) if name.endswith(suffix)]
    fetch_files(folder, names)
    return [folder / name for name in names]


def remove_file(path: Path) -> None:
    if remote := RemoteFolder.behind(path.parent):
        remote.remove(path.name)
    path.unlink(missing_ok=True)


def clear_abandoned(folder: Path, unfinished: Iterable[str]) -> None:
    """Remove those that are too old for any command to be still at work on them."""
    remote = RemoteFolder.behind(folder)
    for name in unfinished:
        # Another command may be clearing it too, and a reader may have no right to.
        with suppress(OSError, MmauditError):
            if remote.age(name) > _SECONDS_UNTIL_ABANDONED if remote else _is_old(folder / name):
                remove_file(folder / name)


def _is_old(path: Path) -> bool:
    """By the change time, which a copy of the store that is under way does not carry over."""
    try:
        return time.time() - path.stat().st_ctime > _SECONDS_UNTIL_ABANDONED
    except FileNotFoundError:
        return False


def _local_sizes(folder: Path) -> dict[str, int]:
    sizes = {}
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # a partial file that has just got its name
                if entry.is_file():
                    sizes[entry.name] = entry.stat().st_size
    return sizes

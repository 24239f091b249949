"""Opening and hashing a local path or an fsspec URL."""

import hashlib
import os
from pathlib import Path
from typing import IO, Any, cast

from mmaudit.command import Location
from mmaudit.errors import MmauditError


def is_remote(location: Location) -> bool:
    return "://" in os.fspath(location)


def local_path(location: Location) -> Path:
    """`location` with a leading `~` expanded, unless a file really has that name."""
    path = Path(location)
    return path if os.path.lexists(path) else Path(os.path.expanduser(path))  # noqa: PTH111


def open_binary(location: Location) -> IO[bytes]:
    """Open for reading. Raises OSError, for callers that skip what they cannot read."""
    if not is_remote(location):
        # Not through fsspec, which would read `*`, `[` and `::` in a name as syntax.
        return local_path(location).open("rb")
    filesystem, path = remote_filesystem(location)
    return cast(IO[bytes], filesystem.open(path, "rb"))


def remote_filesystem(location: Location) -> tuple[Any, str]:
    import fsspec

    try:
        filesystem, path = fsspec.core.url_to_fs(os.fspath(location))
    except (ImportError, ValueError) as error:  # fsspec's text names the package to install
        raise MmauditError(f"Cannot open {location}: {error}") from error
    return filesystem, path


def open_input(location: Location) -> IO[bytes]:
    """Open a file that the user named, or say why that is impossible."""
    try:
        return open_binary(location)
    except FileNotFoundError:
        raise MmauditError(f"{location} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise MmauditError(f"{location} is a folder. Name a file in it.") from None


def sha256_file(location: Location) -> str:
    digest = hashlib.sha256()
    with open_input(location) as file:
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()

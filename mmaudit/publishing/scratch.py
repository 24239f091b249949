"""A temporary folder for shards on their way to the Hub."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "mmaudit-publishing-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """One that a killed command left, with half a gigabyte in it, is cleared first."""
    for files in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/files"):
        # It may be in use, or another user's.
        with suppress(OSError), FileLock(files.parent / "lock", blocking=False):
            shutil.rmtree(files.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, FileLock(Path(folder, "lock")):
        (files := Path(folder, "files")).mkdir()
        yield files

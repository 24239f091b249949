"""Making a folder appear whole, and replacing nothing but an earlier run."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.runs.manifest import MANIFEST, Manifest, read_manifest
from mmaudit.runs.publications import PUBLISHED, read_publications
from mmaudit.sources.files import is_remote, local_path

REVIEW = "review"
"""The folder of a run that holds people's decisions. It outlives the run's other files."""
DECISIONS = f"{REVIEW}/decisions.jsonl"
REUSE = ".reuse"
"""Beside the runs of a pipeline's steps: the folder of what lets them be reused."""

_FILE_MANAGER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def output_folder(output: Location) -> Path:
    if is_remote(output):
        raise MmauditError(f"-o {output} is remote. Name a local or mounted folder.")
    return local_path(output)


@contextmanager
def staged(destination: Path, inputs: Sequence[Location]) -> Iterator[Path]:
    """Yield an empty folder that takes `destination`'s place if the block succeeds."""
    destination = destination.resolve()
    workspace = workspace_of(destination)
    new, old = workspace / "new", workspace / "old"
    check_replaceable(destination, inputs)
    with sole_writer(destination, workspace):
        try:
            _settle(destination, new, old)
            new.mkdir()
            yield new
            check_replaceable(destination, inputs)
            if destination.exists():
                destination.rename(old)
            if (old / REVIEW).exists():
                shutil.copytree(old / REVIEW, new / REVIEW)
            new.rename(destination)
        finally:
            _settle(destination, new, old)
            shutil.rmtree(workspace, ignore_errors=True)


def recover(destination: Path) -> None:
    """Put back a run that a killed command had moved aside, and its review with it."""
    if (workspace := workspace_of(destination)).is_dir():
        with sole_writer(destination, workspace):
            _settle(destination, workspace / "new", workspace / "old")
            shutil.rmtree(workspace, ignore_errors=True)


def workspace_of(destination: Path) -> Path:
    return destination.parent / f".{destination.name}.mmaudit-partial"


@contextmanager
def sole_writer(destination: Path, workspace: Path) -> Iterator[None]:
    """Hold the lock on `destination`, which is kept in `workspace`."""
    workspace.mkdir(parents=True, exist_ok=True)
    lock = FileLock(workspace / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise MmauditError(
            f"Another mmaudit command is writing {destination}. Wait for it, or choose another -o."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _settle(destination: Path, new: Path, old: Path) -> None:
    """Clear the workspace, first undoing a swap that stopped halfway."""
    if old.exists() and not destination.exists():
        old.rename(destination)
    shutil.rmtree(new, ignore_errors=True)
    if old.exists():
        # Through a rename, so that a half-deleted run is never taken for one to restore.
        shutil.rmtree(old.rename(new), ignore_errors=True)


def check_replaceable(destination: Path, inputs: Sequence[Location]) -> None:
    for location in inputs:
        if not is_remote(location) and local_path(location).resolve().is_relative_to(destination):
            raise MmauditError(f"-o {destination} holds the input {location}. Choose another -o.")
    if not destination.exists():
        return
    if not destination.is_dir():
        raise MmauditError(f"-o {destination} is a file. Name a new or empty folder.")
    if destination == Path.cwd():
        raise MmauditError("-o is the current folder, which cannot be replaced. Name a new folder.")
    earlier = read_manifest(destination) if (destination / MANIFEST).is_file() else None
    if earlier and (published := read_publications(destination)):
        raise MmauditError(
            f"-o {destination} is published as {published[-1].repo_id} at {published[-1].tag}, "
            "and a published release is never replaced. Name a new folder for the next version."
        )
    if name := next(foreign_files(destination, earlier), None):
        raise MmauditError(
            f"-o {destination} holds {name}, which no earlier run wrote. "
            "Move it away, or name a new or empty folder."
        )


def foreign_files(folder: Path, manifest: Manifest | None) -> Iterator[str]:
    """The files in `folder` that are not part of the run that `manifest` describes."""
    own = {MANIFEST, PUBLISHED, *manifest.outputs} if manifest else set()
    for name in files_under(folder):
        is_decision = name.startswith(f"{REVIEW}/") if own else name == DECISIONS
        if name not in own and not is_decision and Path(name).name not in _FILE_MANAGER_LITTER:
            yield name


def files_under(folder: Path) -> Iterator[str]:
    """Relative POSIX paths of the files and links below `folder`, in a fixed order."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from (f"{entry.name}/{name}" for name in files_under(Path(entry.path)))
        else:
            yield entry.name

"""A run on storage that cannot rename a folder.

A new run is uploaded to `WORKSPACE/runs/ID/`. It counts from the moment that `WORKSPACE/swap.json`
names it, and is then copied into place, its manifest last. Until that is done, readers take the
uploaded files; and if the writer is killed, the next one finishes the copying.
"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from mmaudit.atomic import is_partial, write_whole
from mmaudit.errors import MmauditError
from mmaudit.remote.claims import WORKSPACE, Claim
from mmaudit.remote.copies import locked_copies
from mmaudit.remote.folder import RemoteFile, RemoteFolder, for_each, transfer
from mmaudit.remote.mirror import can_be_mirrored, mirror_of, with_urls

MANIFEST = "manifest.json"

_UPLOADS, _SWAP = f"{WORKSPACE}/runs", f"{WORKSPACE}/swap.json"
_ATTEMPTS = 5


class _Swap(msgspec.Struct):
    format_version: Literal[1]
    upload: str
    replaced: list[str]
    """The earlier run's own files."""

    def uploaded(self, files: Mapping[str, RemoteFile]) -> dict[str, RemoteFile]:
        start = f"{_UPLOADS}/{self.upload}/"
        return {name.removeprefix(start): f for name, f in files.items() if name.startswith(start)}


def local_copy(location: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """A remote run, or a file in one, fetched into its mirror. Anything else stays as it is."""
    url = with_urls(os.fspath(location)).rstrip("/")
    if not can_be_mirrored(url):
        return location
    path = mirror_of(url, "The input")
    if not (remote := RemoteFolder.behind(path)):
        return path
    if not _is_run(remote):
        remote = RemoteFolder.behind(path.parent)
        try:
            if not remote or not _is_run(remote):
                return location
        except MmauditError:  # the keys need not open the folder above
            return location
    fetch_run(remote)
    return path


def _is_run(remote: RemoteFolder) -> bool:
    def has_manifest() -> bool:
        return b"mmaudit-run" in (remote.read(MANIFEST) or b"")

    # Twice, since a swap may end between two requests.
    return has_manifest() or _pending_swap(remote) is not None or has_manifest()


def run_files(remote: RemoteFolder) -> dict[str, RemoteFile]:
    """The files as they are, or as they will be once the swap is done."""
    files = remote.files()
    shown = {n: f for n, f in files.items() if not (n.startswith(WORKSPACE) or is_partial(n))}
    if _SWAP not in files:
        return shown
    if not (swap := _pending_swap(remote)):
        return run_files(remote)
    replaced = set(swap.replaced)
    return {name: file for name, file in shown.items() if name not in replaced} | swap.uploaded(
        files
    )


def _pending_swap(remote: RemoteFolder) -> _Swap | None:
    data = remote.read(_SWAP)
    try:
        return None if data is None else msgspec.json.decode(data, type=_Swap)
    except msgspec.DecodeError as error:
        raise MmauditError(
            f"Cannot read {remote.url}/{_SWAP} ({error}). Upgrade mmaudit."
        ) from None


def fetch_run(remote: RemoteFolder, wanted: Callable[[str], bool] = lambda name: True) -> list[str]:
    """Make the mirror's `wanted` files equal to the server's, and name all that it has."""
    with locked_copies(remote) as copies:
        files = run_files(remote)
        for _ in range(_ATTEMPTS):
            copies.keep_only(lambda name: name in files or not wanted(name))  # noqa: B023
            lacking = {n: f for n, f in files.items() if wanted(n) and not copies.holds(n, f)}
            if not lacking:
                return list(files)
            with suppress(FileNotFoundError):  # it is being replaced
                copies.download(lacking)
            manifest, files = files.get(MANIFEST), run_files(remote)
            if manifest == files.get(MANIFEST) and all(
                (remote.mirror / name).exists() for name in lacking
            ):
                return list(files)
    raise MmauditError(f"{remote.url} keeps changing. Wait for the command that writes it.")


def add_to_run(remote: RemoteFolder, name: str, data: bytes) -> None:
    """Write a file that the manifest does not list."""
    remote.write(name, data)
    with locked_copies(remote):
        write_whole(remote.mirror / name, data)


class Upload:
    """The one writer of a remote run."""

    def __init__(self, remote: RemoteFolder, claim: Claim) -> None:
        self._remote, self._claim = remote, claim
        self._sent: dict[str, Path] = {}

    def send(self, files: Mapping[str, Path]) -> None:
        def send(name: str) -> None:
            self._remote.upload(files[name], f"{_UPLOADS}/{self._claim.id}/{name}")

        self._claim.confirm()
        transfer(f"Uploading to {self._remote.url}", send, files)
        self._sent |= files

    def swap(self, replaced: Collection[str]) -> None:
        """Make what was sent the run, here and there."""
        self._claim.confirm()
        self._remote.write(_SWAP, msgspec.json.encode(_Swap(1, self._claim.id, sorted(replaced))))
        self.settle()
        files = self._remote.files()
        with locked_copies(self._remote) as copies:
            for name, path in self._sent.items():
                copies.adopt(name, path, files[name])
            copies.keep_only(files.__contains__)

    def settle(self) -> None:
        """Finish a swap that has begun, and clear any other upload."""
        remote = self._remote
        self._claim.confirm()
        files = remote.files(_UPLOADS)
        if swap := _pending_swap(remote):
            new = swap.uploaded(files)
            remote.remove(MANIFEST)
            for_each(remote.remove, (set(swap.replaced) - new.keys()) & remote.files().keys())
            for_each(lambda name: remote.copy(new[name].name, name), new.keys() - {MANIFEST})
            self._claim.confirm()
            remote.copy(new[MANIFEST].name, MANIFEST)
            remote.remove(_SWAP)
        for_each(remote.remove, files)


@contextmanager
def uploading(remote: RemoteFolder) -> Iterator[Upload]:
    claim = Claim(remote)
    with claim.held():
        upload = Upload(remote, claim)
        upload.settle()
        try:
            yield upload
        except BaseException:
            with suppress(MmauditError):
                upload.settle()
            raise

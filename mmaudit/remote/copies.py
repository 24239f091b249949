"""A run's mirror, and which version of each file it holds."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from mmaudit.atomic import write_whole
from mmaudit.remote.folder import RemoteFile, RemoteFolder, transfer


class Copies:
    def __init__(self, remote: RemoteFolder, versions: dict[str, str]) -> None:
        self._remote, self._versions = remote, versions

    def holds(self, name: str, file: RemoteFile) -> bool:
        return (self._remote.mirror / name).is_file() and (
            self._versions.get(name) == self._version(name, file)
        )

    def download(self, files: Mapping[str, RemoteFile]) -> None:
        def download(name: str) -> None:
            (self._remote.mirror / name).unlink(missing_ok=True)
            self._remote.download(files[name].name, self._remote.mirror / name)
            self._versions[name] = self._version(name, files[name])

        transfer(f"Fetching {self._remote.url}", download, files)

    def adopt(self, name: str, path: Path, file: RemoteFile) -> None:
        (self._remote.mirror / name).parent.mkdir(parents=True, exist_ok=True)
        path.replace(self._remote.mirror / name)
        self._versions[name] = self._version(name, file)

    def keep_only(self, is_kept: Callable[[str], bool]) -> None:
        for path in list(self._remote.mirror.rglob("*")):
            name = path.relative_to(self._remote.mirror).as_posix()
            if path.is_file() and not is_kept(name):
                path.unlink(missing_ok=True)
                self._versions.pop(name, None)

    def _version(self, name: str, file: RemoteFile) -> str:
        """With the copy's own size and time, so that one that was edited is fetched again."""
        status = (self._remote.mirror / name).stat()
        return f"{file.version} {status.st_size} {status.st_mtime_ns}"


@contextmanager
def locked_copies(remote: RemoteFolder) -> Iterator[Copies]:
    record = remote.records / "versions.json"
    with FileLock(remote.records / "copying"):
        versions: dict[str, str] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            versions = msgspec.json.decode(record.read_bytes(), type=dict[str, str])
        before = versions.copy()
        try:
            yield Copies(remote, versions)
        finally:
            if versions != before:
                write_whole(record, msgspec.json.encode(versions))

"""A folder of JSON files that each map keys to a model's results."""

import time
import uuid
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from mmaudit.progress import note
from mmaudit.store.files import add_file, stored_files

T = TypeVar("T")

_SECONDS_BETWEEN_SAVES = 5


class Journal(Generic[T]):
    """Call `close` when done: a kill loses five seconds of work."""

    def __init__(self, folder: Path, kind: type[T]) -> None:
        self._folder, self._kind = folder, kind
        self._unsaved: dict[str, T] = {}
        self._saved_at = time.monotonic()

    def read(self) -> dict[str, T]:
        """Files are named by their time, so a newer result hides an older one."""
        results: dict[str, T] = {}
        shape = dict[str, self._kind]  # type: ignore[name-defined]
        for path in stored_files(self._folder, ".json"):
            try:
                results |= msgspec.json.decode(path.read_bytes(), type=shape)
            except ValueError:
                note(f"{path} is damaged, so the model is asked again for what it held.")
        return results

    def add(self, results: dict[str, T]) -> None:
        self._unsaved |= results
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self.close()

    def close(self) -> None:
        results, self._unsaved, self._saved_at = self._unsaved, {}, time.monotonic()
        if results:
            name = f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.json"
            with add_file(self._folder / name) as file:
                file.write(msgspec.json.encode(results))

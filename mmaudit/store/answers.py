"""Models' replies, kept by model, decoding, image content and prompt."""

import time
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from mmaudit.models.chat import ChatModel, Decoding, Reply, Scene
from mmaudit.models.chat.exchange import digest
from mmaudit.progress import note
from mmaudit.store.layout import new_file

_SECONDS_BETWEEN_SAVES = 5


class CachedAnswers:
    """Asks `model` only what the store lacks. Failures are not kept, so they are asked again."""

    def __init__(self, model: ChatModel, store: Path, *, refresh: bool = False) -> None:
        self.reused = 0
        self._model, self._store, self._refresh = model, store, refresh

    def answer(self, scenes: Iterable[Scene], decoding: Decoding) -> Iterator[list[Reply]]:
        folder = self._store / "answers" / digest(self._model.identity(), decoding)[:16]
        stored = {} if self._refresh else _read(folder)
        waiting: deque[list[str]] = deque()

        def unanswered() -> Iterator[Scene]:
            for scene in scenes:
                keys = [digest(scene.hashes, prompt)[:32] for prompt in scene.prompts]
                waiting.append(keys)
                pairs = zip(keys, scene.prompts, strict=True)
                yield Scene(scene.images, [prompt for key, prompt in pairs if key not in stored])

        unsaved: dict[str, Reply] = {}
        saved_at = time.monotonic()
        try:
            for replies in self._model.answer(unanswered(), decoding):
                keys = waiting.popleft()
                new = dict(zip((key for key in keys if key not in stored), replies, strict=True))
                self.reused += len(keys) - len(replies)
                unsaved |= {key: reply for key, reply in new.items() if not reply.failure}
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    _save(folder, unsaved)
                    unsaved, saved_at = {}, time.monotonic()
                yield [new.get(key) or stored[key] for key in keys]
        finally:
            _save(folder, unsaved)


def _read(folder: Path) -> dict[str, Reply]:
    """Files are named by their time, so a refreshed reply hides the older one."""
    replies: dict[str, Reply] = {}
    for path in sorted(folder.glob("[!.]*.json")):
        try:
            replies |= msgspec.json.decode(path.read_bytes(), type=dict[str, Reply])
        except ValueError:
            note(f"{path} is damaged, so its answers are asked for again.")
    return replies


def _save(folder: Path, replies: dict[str, Reply]) -> None:
    if replies:
        with new_file(folder / f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.json") as file:
            file.write(msgspec.json.encode(replies))

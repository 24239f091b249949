"""Models' replies, kept by model, decoding, image content and prompt."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from mmaudit.estimates import Meter
from mmaudit.models.chat import ChatModel, Decoding, Prompt, Reply, Scene
from mmaudit.models.chat.exchange import digest
from mmaudit.parallel import batched
from mmaudit.store.journal import Journal

_MOST_PROMPTS_IN_SCENE = 128  # a stopped run loses the scene that it was at


class CachedAnswers:
    """Asks `model` only what the store lacks. Failures are not kept, so they are asked again."""

    def __init__(self, model: ChatModel, store: Path, *, refresh: bool = False) -> None:
        self.reused = 0
        self._model, self._store, self._refresh = model, store, refresh

    def answer(self, scenes: Iterable[Scene], decoding: Decoding) -> Generator[list[Reply]]:
        folder = self._store / "answers" / digest(self._model.identity(), decoding)[:16]
        journal = Journal(folder, Reply)
        stored = {} if self._refresh else journal.read()
        waiting: deque[list[str]] = deque()

        def unanswered() -> Iterator[Scene]:
            for scene in scenes:
                keys = [digest(scene.hashes, prompt)[:32] for prompt in scene.prompts]
                waiting.append(keys)
                pairs = zip(keys, scene.prompts, strict=True)
                yield Scene(scene.images, [prompt for key, prompt in pairs if key not in stored])

        with closing(journal):
            for replies in self._model.answer(unanswered(), decoding):
                keys = waiting.popleft()
                new = dict(zip((key for key in keys if key not in stored), replies, strict=True))
                self.reused += len(keys) - len(replies)
                journal.add({key: reply for key, reply in new.items() if not reply.failure})
                yield [new.get(key) or stored[key] for key in keys]


def answer_all(
    answers: CachedAnswers,
    asked: Sequence[tuple[str, Prompt]],
    read: Callable[[list[str]], Iterable[tuple[str, tuple[bytes, ...] | str]]],
    decoding: Decoding,
) -> list[Reply]:
    """A reply for each (images' key, prompt). What repeats is asked once.

    `read` gives the images of each key, or why they cannot be had, in any order.
    """
    by_key: dict[str, dict[Prompt, None]] = defaultdict(dict)
    for key, prompt in asked:
        by_key[key][prompt] = None
    found: dict[tuple[str, Prompt], Reply] = {}
    waiting: deque[tuple[str, list[Prompt]]] = deque()

    def scenes(meter: Meter) -> Iterator[Scene]:
        for key, images in read(list(by_key)):
            if isinstance(images, str):
                found.update({(key, prompt): Reply(failure=images) for prompt in by_key[key]})
                meter.passed(len(by_key[key]))
                continue
            by_length = sorted(by_key[key], key=lambda prompt: len(prompt.text))
            for prompts in batched(by_length, _MOST_PROMPTS_IN_SCENE):
                waiting.append((key, prompts))
                yield Scene(images, prompts)

    total, reused = sum(map(len, by_key.values())), answers.reused
    with (
        Meter("Asking", "questions", total) as meter,
        closing(answers.answer(scenes(meter), decoding)) as answered,
    ):
        for replies in answered:
            key, prompts = waiting.popleft()
            found.update(zip(((key, prompt) for prompt in prompts), replies, strict=True))
            stored, reused = answers.reused - reused, answers.reused
            meter.passed(stored)
            if new := len(replies) - stored:
                meter.worked(new, len(msgspec.json.encode(replies)) * new // len(replies))
    return [found[pair] for pair in asked]

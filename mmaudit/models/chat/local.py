"""A transformers model, here or on Ray's workers. It is loaded when the first prompt needs it."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from mmaudit.errors import MmauditError
from mmaudit.executors import run_tasks
from mmaudit.hardware import may_have_gpu, torch_device
from mmaudit.models.chat.checkpoint import find_checkpoint
from mmaudit.models.chat.exchange import Decoding, Reply, Scene
from mmaudit.runs import ModelRecord

if TYPE_CHECKING:
    from mmaudit.models.chat.network import Network

BATCH_SIZE = 32
_MOST_IMAGES_AT_ONCE = 16


class LocalModel:
    """A vision-language model with a chat template, or any causal language model."""

    def __init__(
        self, name: str, *, device: str = "auto", tiles: bool = True, batch_size: int = BATCH_SIZE
    ) -> None:
        """Without `tiles`, a model that cuts images into tiles sees only the whole, small image."""
        # Under Ray, the workers may have cards that this machine lacks.
        (self._device,) = run_tasks(_device_at_hand, [device], device=device, threads=0)
        self._checkpoint = find_checkpoint(name)
        self.name, self.sees = name, self._checkpoint.sees
        # "auto" is the type that the weights were saved in.
        self._dtype = "float32" if self._device == "cpu" else "auto"
        self._tiles = tiles or not self.sees
        self._batch_size = batch_size

    @cached_property
    def network(self) -> "Network":
        from mmaudit.models.chat.network import Network

        return Network(self._checkpoint.here(), self._device, self._dtype, self._tiles)

    def identity(self) -> dict[str, Any]:
        return {"revision": self._checkpoint.revision, "dtype": self._dtype, "tiles": self._tiles}

    def record(self, role: str) -> ModelRecord:
        settings = self.identity()
        return ModelRecord(role, self.name, settings.pop("revision"), settings)

    def answer(self, scenes: Iterable[Scene], decoding: Decoding) -> Iterator[list[Reply]]:
        task = partial(self._answer, decoding=decoding)
        for replies in run_tasks(task, self._shards(scenes), device=self._device, threads=0):
            yield from replies

    def _shards(self, scenes: Iterable[Scene]) -> Iterator[list[Scene]]:
        """Scenes that fill a batch. Every executor gets the same ones, and so the same answers."""
        shard: list[Scene] = []
        for scene in scenes:
            if scene.images and not self.sees:
                raise MmauditError(f"{self.name} is a text-only model. Pass one that sees images.")
            shard.append(Scene(scene.images if scene.prompts else (), scene.prompts))
            prompts = sum(len(scene.prompts) for scene in shard)
            if prompts >= self._batch_size or len(shard) == _MOST_IMAGES_AT_ONCE:
                yield shard
                shard = []
        if shard:
            yield shard

    def _answer(self, scenes: list[Scene], decoding: Decoding) -> list[list[Reply]]:
        if not any(scene.prompts for scene in scenes):
            return [[] for _ in scenes]
        import torch

        from mmaudit.models.chat.batching import answer_scenes

        try:
            return answer_scenes(self.network, scenes, decoding, self._batch_size)
        except torch.OutOfMemoryError:
            raise MmauditError(
                f"{self._device} ran out of memory for {self.name}. Lower --batch-size."
            ) from None


def _device_at_hand(device: str) -> str:
    on_processor = device == "cpu" or (device == "auto" and not may_have_gpu())
    return "cpu" if on_processor else torch_device(device)

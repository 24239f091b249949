"""Turning image files into unit vectors, at a chosen precision."""

import copy
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mmaudit.errors import MmauditError
from mmaudit.hardware import Precision, has_int8, torch_device
from mmaudit.models.decoding import decode_ahead
from mmaudit.models.int8 import Int8Linears
from mmaudit.models.lookup import ImageModel
from mmaudit.models.networks import load_network
from mmaudit.models.preprocessing import Pixels
from mmaudit.parallel import batched, map_ahead

Encoded = tuple[list[str], NDArray[np.float32]]

_TYPES = {"fp32": torch.float32, "fp16": torch.half, "bf16": torch.bfloat16, "int8": torch.float32}
_GPU_BATCH, _GPU_LANES = 128, 2
_LARGE_MODEL_PARAMETERS = 200_000_000


class Encoder:
    """Runs several batches at once, in lanes.

    On a processor each core is a lane, which is faster than cores sharing each layer, above all
    on a busy machine. On a GPU one lane's copies hide behind the other's arithmetic.
    """

    def __init__(self, model: ImageModel, device: str) -> None:
        self.model = model
        self.device = torch_device(device)
        self._on_gpu = self.device != "cpu"
        network = load_network(model)
        self._networks = {torch.float32: network}
        self._int8 = Int8Linears(network)
        is_large = sum(p.numel() for p in network.parameters()) > _LARGE_MODEL_PARAMETERS
        # On a processor, small batches keep the activations in its cache.
        self._batch = _GPU_BATCH if self._on_gpu else 2 if is_large else 4

    def encode(
        self,
        images: Iterable[tuple[str, bytes]],
        precision: Precision,
        unreadable: Callable[[str, str], None],
    ) -> Iterator[Encoded]:
        """Yield keys and vectors in batches. A file that fails goes to `unreadable(key, why)`."""
        if precision == "int8" and (self._on_gpu or not has_int8()):
            raise MmauditError("--precision int8 needs an x86 processor as the device. Pass auto.")

        def decoded() -> Iterator[tuple[str, Pixels]]:
            for key, pixels in decode_ahead(images, self.model.preprocessing, for_gpu=self._on_gpu):
                if isinstance(pixels, str):
                    unreadable(key, pixels)
                else:
                    yield key, pixels

        self._prepare_network(_TYPES[precision])
        threads = torch.get_num_threads()
        lanes = _GPU_LANES if self._on_gpu else threads
        pool = ThreadPoolExecutor(lanes, initializer=self._start_lane)
        with _without_tf32():
            try:
                encode = partial(self._encode_batch, precision)
                yield from map_ahead(pool, encode, batched(decoded(), self._batch), 2 * lanes)
            finally:
                pool.shutdown(cancel_futures=True)
                torch.set_num_threads(threads)

    def _start_lane(self) -> None:
        if self._on_gpu:
            torch.cuda.set_stream(torch.cuda.Stream(self.device))
        else:
            torch.get_num_threads()  # torch's own first use in a thread would undo the next line
            torch.set_num_threads(1)

    def _encode_batch(self, precision: Precision, batch: list[tuple[str, Pixels]]) -> Encoded:
        shape = (len(batch), *batch[0][1].shape)
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=self._on_gpu)
        np.stack([image for _, image in batch], out=pixels.numpy())
        features = self._features(pixels, precision)
        if (overflowed := ~np.isfinite(features).all(axis=1)).any():  # fp16 has little range
            features[overflowed] = self._features(pixels[torch.from_numpy(overflowed)], "fp32")
        lengths = np.linalg.norm(features.astype(np.float64), axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise MmauditError(
                f"{self.model.name} gives NaN or zero vectors. Check its weights, or use another."
            )
        return [key for key, _ in batch], (features / lengths).astype(np.float32)

    def _features(self, pixels: torch.Tensor, precision: Precision) -> NDArray[np.float32]:
        """Halves the batch for as long as the card runs out of memory."""
        while True:
            size = self._batch
            try:
                parts = [self._forward(part, precision) for part in pixels.split(size)]
                return torch.cat(parts).cpu().numpy()
            except torch.OutOfMemoryError:
                if size == 1:
                    raise self._does_not_fit() from None
                self._batch = size // 2

    @torch.inference_mode()
    def _forward(self, pixels: torch.Tensor, precision: Precision) -> torch.Tensor:
        dtype, settings = _TYPES[precision], self.model.preprocessing
        mean, std = torch.tensor([settings.mean, settings.std]).to(self.device, non_blocking=True)
        images = (pixels.to(self.device, non_blocking=True) / 255).sub_(mean).div_(std)
        with self._int8 if precision == "int8" else nullcontext():
            features: torch.Tensor = self._networks[dtype](images.to(dtype).permute(0, 3, 1, 2))
        return features.flatten(1).float()

    def _prepare_network(self, dtype: torch.dtype) -> None:
        """Before the lanes start, since they share it."""
        try:
            exact = self._networks[torch.float32].to(self.device)
            if dtype not in self._networks:
                self._networks[dtype] = copy.deepcopy(exact).to(dtype)
        except torch.OutOfMemoryError:
            raise self._does_not_fit() from None
        if self._on_gpu:
            torch.cuda.synchronize(self.device)

    def _does_not_fit(self) -> MmauditError:
        return MmauditError(
            f"{self.model.name} does not fit in the free memory of {self.device}. "
            "Free the card, or pass a smaller model or --device cpu."
        )


@contextmanager
def _without_tf32() -> Iterator[None]:
    """CUDA convolutions use 10-bit TF32 for fp32 by default, and a caller may ask for more."""
    backends: Any = torch.backends
    settings = [backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.matmul]
    before = [setting.fp32_precision for setting in settings]
    for setting in settings:
        setting.fp32_precision = "ieee"
    try:
        yield
    finally:
        for setting, value in zip(settings, before, strict=True):
            setting.fp32_precision = value

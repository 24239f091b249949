"""Visual contrastive decoding (Leng et al., 2024), also as a piece for transformers' `generate`."""

import math
from typing import Any

import torch

from mmaudit.models.chat.continuation import Continuation, Inputs
from mmaudit.models.chat.exchange import Contrast
from mmaudit.models.chat.noise import noise_weights

_DEFAULT = Contrast()


def contrasted(
    real: torch.Tensor, degraded: torch.Tensor, alpha: float, beta: float
) -> torch.Tensor:
    """(1 + alpha) real - alpha degraded, among tokens at least beta times as likely as the best."""
    floor = real.amax(-1, keepdim=True) + (math.log(beta) if beta else -math.inf)
    implausible = (real < floor) | real.isneginf()
    return ((1 + alpha) * real - alpha * degraded).masked_fill(implausible, -math.inf)


def noised(
    inputs: Inputs, step: int = _DEFAULT.noise_step, seed: int = 0
) -> dict[str, torch.Tensor]:
    """A processor's output, with diffusion noise on its pixels."""
    if "pixel_values" not in inputs:
        raise ValueError("These inputs have no pixel_values. Give the processor an image.")
    pixels = inputs["pixel_values"]
    signal, strength = noise_weights(step)
    noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(seed))
    mixed = signal * pixels + strength * noise.to(pixels)
    if pixels.ndim == 5:  # a batch is filled up with all-zero tiles, which models know by that
        mixed *= pixels.flatten(2).any(-1)[..., None, None, None]
    return {**inputs, "pixel_values": mixed}


class VisualContrast:
    """A logits processor for greedy or sampled decoding.

        contrast = VisualContrast(model, noised(inputs))
        model.generate(**inputs, logits_processor=[contrast])

    `degraded` is the processor's output for the same prompts, noised or without the images.
    Make a new one for each call of `generate`.
    """

    def __init__(
        self,
        model: Any,
        degraded: Inputs,
        alpha: float = _DEFAULT.alpha,
        beta: float = _DEFAULT.beta,
    ) -> None:
        if not (alpha >= 0 and 0 <= beta <= 1):
            raise ValueError(f"alpha ({alpha}) must be at least 0, and beta ({beta}) from 0 to 1.")
        self._degraded, self._alpha, self._beta = degraded, alpha, beta
        self._continuation = Continuation(model)
        self._read: torch.Tensor | None = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if self._read is None:
            logits = self._continuation.start(self._degraded)
            copies, left_over = divmod(len(input_ids), len(logits))
            if left_over:
                raise ValueError(
                    f"{len(logits)} degraded prompts do not fit {len(input_ids)} rows."
                )
            rows = [row for row in range(len(logits)) for _ in range(copies)]
            self._continuation.keep(rows)  # num_return_sequences repeats each prompt
            logits = logits[rows]
        elif torch.equal(input_ids[:, :-1], self._read):
            logits = self._continuation.feed(input_ids[:, -1:])
        else:
            raise ValueError(
                "VisualContrast follows one greedy or sampled call of generate. "
                "Make a new one for each call, and use no beam search."
            )
        self._read = input_ids
        return contrasted(scores, logits.to(scores.device), self._alpha, self._beta)

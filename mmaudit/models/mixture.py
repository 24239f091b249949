"""Mixture of features: CLIP's and DINOv2's patch features as one vision tower."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from mmaudit.errors import MmauditError
from mmaudit.models.lookup import find_model
from mmaudit.models.networks import load_network


class AdditiveMixture(nn.Module):
    """`weight` times CLIP's features plus `1 - weight` times DINOv2's, patch by patch.

    The two differ in scale, so each patch is first normalised to zero mean and unit variance,
    unless `normalize` is off. Where the widths differ, DINOv2's go through a linear layer.
    """

    def __init__(
        self, clip_width: int, ssl_width: int, weight: float = 0.5, *, normalize: bool = True
    ) -> None:
        super().__init__()
        if not 0 <= weight <= 1:
            raise MmauditError(f"The weight is {weight}. It is CLIP's share, from 0 to 1.")
        self.weight, self.normalize = weight, normalize
        is_same = clip_width == ssl_width
        self.adapter = nn.Identity() if is_same else nn.Linear(ssl_width, clip_width, bias=False)

    def forward(self, clip: Tensor, ssl: Tensor) -> Tensor:
        _check_patches(clip, ssl)
        ssl = self.adapter(ssl)
        if self.normalize:
            clip, ssl = (functional.layer_norm(one, one.shape[-1:]) for one in (clip, ssl))
        return self.weight * clip + (1 - self.weight) * ssl


class InterleavedMixture(nn.Module):
    """A two-layer projector each, then CLIP's tokens in even slots and DINOv2's in odd ones."""

    def __init__(self, clip_width: int, ssl_width: int, width: int) -> None:
        super().__init__()
        self.clip_projector, self.ssl_projector = (
            nn.Sequential(nn.Linear(own, width), nn.GELU(), nn.Linear(width, width))
            for own in (clip_width, ssl_width)
        )

    def forward(self, clip: Tensor, ssl: Tensor) -> Tensor:
        _check_patches(clip, ssl)
        pairs = torch.stack([self.clip_projector(clip), self.ssl_projector(ssl)], dim=-2)
        return pairs.flatten(-3, -2)


class PatchEncoder(nn.Module):
    """A frozen encoder: pixels from 0 to 1 in, one layer's (batch, width, rows, columns) out."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, layer: int, *, final_norm: bool) -> None:
        super().__init__()
        model = find_model(name)
        self.preprocessing = model.preprocessing
        self.network: Any = load_network(model, pooled_only=False)
        self._is_open_clip = model.library == "open_clip"
        self._layer, self._final_norm = layer, final_norm
        for key in ("mean", "std"):
            values = torch.tensor(getattr(self.preprocessing, key))[:, None, None]
            self.register_buffer(key, values, persistent=False)
        try:
            self.width = int(self(torch.zeros(1, 3, *self.preprocessing.size)).shape[1])
        except (AssertionError, AttributeError, IndexError, TypeError) as error:
            raise MmauditError(
                f"{name} gives no patch features at layer {layer} ({error}). "
                "Pass a vision transformer, and one of its layers."
            ) from error

    def train(self, mode: bool = True) -> "PatchEncoder":
        return super().train(False)  # dropout would change frozen features

    def forward(self, pixels: Tensor) -> Tensor:
        images = (_resized(pixels, self.preprocessing.size) - self.mean) / self.std
        options = {"indices": [self._layer], "stop_early": True, "intermediates_only": True}
        if self._is_open_clip:
            options["normalize_intermediates"] = self._final_norm
            found = self.network.forward_intermediates(images, **options)["image_intermediates"]
        else:
            found = self.network.forward_intermediates(images, norm=self._final_norm, **options)
        grid: Tensor = found[0]
        return grid


class PatchFeatures(nn.Module):
    """Both encoders' features of the same crop, on CLIP's grid: (batch, patches, width) each.

    CLIP's are by default from its last layer but one, as LLaVA takes them.
    """

    def __init__(self, clip_model: str, ssl_model: str, clip_layer: int = -2) -> None:
        super().__init__()
        self.clip = PatchEncoder(clip_model, clip_layer, final_norm=False)
        self.ssl = PatchEncoder(ssl_model, -1, final_norm=True)

    @property
    def widths(self) -> tuple[int, int]:
        return self.clip.width, self.ssl.width

    def preprocess(self, image: Image.Image) -> Tensor:
        """CLIP's resizing and crop, as (3, height, width) from 0 to 1."""
        pixels = self.clip.preprocessing.apply(image.convert("RGB"))
        return torch.tensor(pixels).permute(2, 0, 1) / 255

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        clip = self.clip(pixels)
        ssl = _resized(self.ssl(pixels), clip.shape[-2:])
        return clip.flatten(2).mT, ssl.flatten(2).mT


def _resized(grid: Tensor, size: tuple[int, ...]) -> Tensor:
    if tuple(grid.shape[-2:]) == tuple(size):
        return grid
    resized = functional.interpolate(grid.float(), size, mode="bilinear", antialias=True)
    return resized.to(grid.dtype)


def _check_patches(clip: Tensor, ssl: Tensor) -> None:
    if clip.shape[:-1] != ssl.shape[:-1]:
        raise MmauditError(
            f"The features have the shapes {tuple(clip.shape)} and {tuple(ssl.shape)}. "
            "Give both for the same patches, without class tokens, as PatchFeatures does."
        )

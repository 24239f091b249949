"""A model's preprocessing as data, so that it can key the store and run without torch.

The pixels are those of open_clip's and timm's own evaluation transforms.
"""

import math
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mmaudit.sources.images import UnreadableImage, decode_image

Pixels = NDArray[np.uint8]

_OPENAI_MEAN, _OPENAI_STD = (
    (0.48145466, 0.4578275, 0.40821073),
    (0.26862954, 0.26130258, 0.27577711),
)
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LONGEST_RESIZED_SIDE = 1 << 16


class Preprocessing(msgspec.Struct, frozen=True):
    """Resize to fit `resize`, crop or pad about the centre to `size`, and normalise."""

    resize: tuple[int, int]
    """Height and width, as is `size`."""
    fit: Literal["shortest", "longest", "squash"]
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"]
    size: tuple[int, int]
    fill: tuple[int, int, int]
    mean: tuple[float, float, float]
    std: tuple[float, float, float]

    def apply(self, image: Image.Image) -> Pixels:
        """Everything but the normalisation, which is done on the model's device."""
        width, height = self._resized(image.width, image.height)
        left, top = _centred(width, self.size[1]), _centred(height, self.size[0])
        resample = Image.Resampling[self.interpolation.upper()]
        if max(width, height) > _LONGEST_RESIZED_SIDE:
            # A thin strip would be enlarged to gigabytes, so enlarge only what the crop keeps.
            x, y = image.width / width, image.height / height
            right, bottom = min(width, left + self.size[1]), min(height, top + self.size[0])
            box = (max(left, 0) * x, max(top, 0) * y, right * x, bottom * y)
            return np.asarray(image.resize(self.size[::-1], resample, box))
        canvas = Image.new("RGB", self.size[::-1], self.fill)
        canvas.paste(image.resize((width, height), resample), (-left, -top))
        return np.asarray(canvas)

    def _resized(self, width: int, height: int) -> tuple[int, int]:
        to_height, to_width = self.resize
        if self.fit == "squash":
            return to_width, to_height
        if self.fit == "shortest" and to_height == to_width:  # torchvision rounds down
            longer = int(to_width * max(width, height) / min(width, height))
            return (to_width, longer) if width <= height else (longer, to_height)
        ratio = (min if self.fit == "shortest" else max)(height / to_height, width / to_width)
        return max(1, round(width / ratio)), max(1, round(height / ratio))


def _centred(length: int, kept: int) -> int:
    return round((length - kept) / 2) if length >= kept else -((kept - length) // 2)


def prepare(preprocessing: Preprocessing, files: list[bytes]) -> list[Pixels | str]:
    """Each file's pixels, or the reason why it has none."""
    prepared: list[Pixels | str] = []
    for data in files:
        try:
            prepared.append(preprocessing.apply(decode_image(data)))
        except UnreadableImage as error:
            prepared.append(str(error))
    return prepared


def for_open_clip(vision: dict[str, Any], settings: dict[str, Any]) -> Preprocessing:
    size = _pair(vision.get("image_size", 224))
    values = {
        "resize": size,
        "fit": settings.get("resize_mode") or "shortest",
        "interpolation": "bilinear" if settings.get("interpolation") == "bilinear" else "bicubic",
        "size": size,
        "fill": (settings.get("fill_color") or 0,) * 3,
        "mean": settings.get("mean") or _OPENAI_MEAN,
        "std": settings.get("std") or _OPENAI_STD,
    }
    return msgspec.convert(values, Preprocessing)


def for_timm(settings: dict[str, Any], image_size: Any = None) -> Preprocessing:
    size = _pair(image_size or settings.get("input_size", (3, 224, 224))[1:])
    mode, mean = settings.get("crop_mode") or "center", settings.get("mean") or _IMAGENET_MEAN
    values = {
        "resize": [math.floor(side / (settings.get("crop_pct") or 0.875)) for side in size],
        "fit": {"center": "shortest", "border": "longest"}.get(mode, mode),
        "interpolation": settings.get("interpolation") or "bicubic",
        "size": size,
        "fill": [round(255 * value) if mode == "border" else 0 for value in mean],
        "mean": mean,
        "std": settings.get("std") or _IMAGENET_STD,
    }
    return msgspec.convert(values, Preprocessing)


def _pair(size: Any) -> tuple[int, ...]:
    return (size, size) if isinstance(size, int) else tuple(size)

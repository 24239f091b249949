"""A decoded image, and what the checks need to know about it."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mmaudit.sources.images import decode_image

Array = NDArray[Any]

_LONGEST_SIDE = 1024  # keeps a screenshot's small print
_SMALL_SIDE = 128
_KEYPOINT_SIDE, _MOST_KEYPOINTS = 256, 500
_BORDER_TOLERANCE = 14


class Box(NamedTuple):
    """In fractions of the width and height."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        return max(self.right - self.left, 0) * max(self.bottom - self.top, 0)

    @property
    def matrix(self) -> Array:
        """From the unit square to this box."""
        width, height = self.right - self.left, self.bottom - self.top
        return np.array([[width, 0, self.left], [0, height, self.top], [0, 0, 1]])

    def cut(self, image: Array) -> Array:
        height, width = image.shape[:2]
        top, left = int(self.top * height), int(self.left * width)
        bottom, right = round(self.bottom * height), round(self.right * width)
        return image[top : max(bottom, top + 1), left : max(right, left + 1)]


WHOLE = Box(0, 0, 1, 1)


class Picture:
    """Positions in a picture are fractions of its width and height, whatever its size."""

    def __init__(self, data: bytes, longest_side: int = _LONGEST_SIDE) -> None:
        image = decode_image(data, draft_side=longest_side)
        image.thumbnail((longest_side, longest_side), Image.Resampling.BICUBIC)
        self.grey: Array = np.asarray(image.convert("L"))
        self.colour = resized(np.asarray(image), _SMALL_SIDE, _SMALL_SIDE)
        self.small = resized(self.grey, _SMALL_SIDE, _SMALL_SIDE)
        self.width, self.height = image.size
        self._keypoints: tuple[Array, Array] | None = None

    def studied(self) -> Self:
        """With all that is worked out on first use, so that no worker has to do it again."""
        _ = self.flatness, self.keypoints
        return self

    @cached_property
    def content(self) -> Box:
        """What is left without plain borders."""
        top, bottom = (_border(lines) for lines in (self.grey, self.grey[::-1]))
        left, right = (_border(lines) for lines in (self.grey.T, self.grey.T[::-1]))
        box = Box(left, top, 1 - right, 1 - bottom)
        return box if box.area > 0.02 else WHOLE

    @cached_property
    def flatness(self) -> float:
        """The share of the content that is in its three commonest tones: high for a drawing."""
        counts = np.bincount(self.content.cut(self.grey)[::2, ::2].ravel(), minlength=256)
        total = counts.sum()
        for _ in range(3):
            peak = int(counts.argmax())
            counts[max(peak - 2, 0) : peak + 3] = 0
        return float(1 - counts.sum() / total)

    @property
    def keypoints(self) -> tuple[Array, Array]:
        """SIFT positions and descriptors."""
        # Python 3.11's `cached_property` would let only one thread find any at a time.
        self._keypoints = self._keypoints or self._find_keypoints()
        return self._keypoints

    def _find_keypoints(self) -> tuple[Array, Array]:
        content = self.content.cut(self.grey)
        # Halfway to a square, so that neither squashing nor cropping distorts features much.
        stretch = np.clip(content.shape[1] / content.shape[0], 1 / 16, 16) ** 0.25
        size = round(_KEYPOINT_SIDE * stretch), round(_KEYPOINT_SIDE / stretch)
        sift = cv2.SIFT.create(_MOST_KEYPOINTS, contrastThreshold=0.004)
        found, descriptors = sift.detectAndCompute(resized(content, *size), None)
        if not found:
            return np.empty((0, 2)), np.empty((0, 128), np.uint8)
        positions = (np.array([point.pt for point in found]) + 0.25) / size
        return moved(positions, self.content.matrix), np.asarray(descriptors, np.uint8)


def _border(lines: Array) -> float:
    """The share of the lines, from the first on, that are all of one tone."""
    differs = cv2.absdiff(lines, np.full_like(lines, np.median(lines[0]))) > _BORDER_TOLERANCE
    return int((differs.mean(axis=1) > 0.01).argmax()) / len(lines)


def resized(image: Array, width: int, height: int) -> Array:
    """Each axis by itself, since OpenCV averages over areas only if neither grows."""
    within = min(width, image.shape[1]), min(height, image.shape[0])
    shrunk = cv2.resize(image, within, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(shrunk, (width, height), interpolation=cv2.INTER_CUBIC))


def moved(points: Array, transform: Array) -> Array:
    return np.asarray(points @ transform[:2, :2].T + transform[:2, 2])


def blurred(image: Array, sigma: float) -> Array:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma))


def detail(image: Array, sigma: float) -> Array:
    """The structure at about `sigma` pixels, without noise below it or shading above."""
    smooth = blurred(image.astype(np.float32), sigma)
    return np.asarray(smooth - cv2.blur(smooth, (2 * round(3.5 * sigma) + 1,) * 2))


def correlation(first: Array, second: Array) -> float:
    """Of values that are centred on zero."""
    first, second = first.ravel(), second.ravel()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + 1e-6))


def best_half_correlation(first: Array, second: Array) -> float:
    """Over the better two of four strips, since captions may spoil the others."""
    strips = zip(np.array_split(first, 4), np.array_split(second, 4), strict=True)
    return float(np.mean(sorted(correlation(*pair) for pair in strips)[2:]))

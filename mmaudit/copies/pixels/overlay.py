"""Laying one picture over another."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mmaudit.copies.pixels.picture import Array, Box, Picture, moved, resized

_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
_FEWEST_PIXELS = 16


@dataclass(frozen=True)
class Overlay:
    """The part of the first picture that the second shows too, on one grid of pixels."""

    box: Box
    """In the first picture."""
    transform: Array
    """From positions in the first picture to positions in the second."""
    width: int
    height: int

    @classmethod
    def of(
        cls, first: Picture, second: Picture, transform: Array, longest_side: int
    ) -> Self | None:
        """The grid is no finer than the coarser picture. None if they hardly overlap."""
        corners = np.sort(moved(_CORNERS, np.linalg.inv(transform)), axis=0)
        # The inner corners, so that a tilted picture covers all of the box.
        box = Box(*corners[1].clip(0, 1), *corners[2].clip(0, 1))
        spans = np.array([box.right - box.left, box.bottom - box.top])
        size = spans * np.minimum((first.width, first.height), _pixels_across(second, transform))
        if box.area < 0.1 or size.min() < _FEWEST_PIXELS:
            return None
        size = np.maximum(size * min(1, longest_side / size.max()), _FEWEST_PIXELS)
        return cls(box, transform, round(size[0]), round(size[1]))

    @property
    def shares(self) -> tuple[float, float]:
        """How much of each picture it covers."""
        return self.box.area, self.box.area * abs(float(np.linalg.det(self.transform)))

    @property
    def to_first(self) -> Array:
        """From the grid's pixels to positions in the first picture."""
        return np.asarray(self.box.matrix @ _from_pixels(self.width, self.height))

    def sample(self, first: Array, second: Array) -> tuple[Array, Array]:
        """An image of each picture, of any size, on the grid."""
        return (
            self._warp(first, self.to_first),
            self._warp(second, self.transform @ self.to_first),
        )

    def _warp(self, image: Array, to_picture: Array) -> Array:
        # Warping does not average, so shrink first to about the grid's fineness.
        wanted = np.ceil(1 / np.linalg.norm(to_picture[:2, :2], axis=1) - 0.01)
        width, height = (int(side) for side in np.minimum(wanted, image.shape[1::-1]))
        warped: Array = cv2.warpAffine(
            resized(image, width, height),
            (np.linalg.inv(_from_pixels(width, height)) @ to_picture)[:2],
            (self.width, self.height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return warped


def _pixels_across(second: Picture, transform: Array) -> Array:
    """How many of the second picture's pixels the first's width and height span."""
    in_pixels = transform[:2, :2] * [[second.width], [second.height]]
    return np.asarray(np.linalg.norm(in_pixels, axis=0))


def _from_pixels(width: int, height: int) -> Array:
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])

"""The built-in sample: five views each of eight photos that scikit-image ships.

All are CC0 or in the public domain; `skimage.data` credits their photographers.

A content id rests on the sample's bytes, so no library's version may move them: the photos are
all lossless, the views are made by whole-number arithmetic, and the files are not compressed.
"""

import io
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mmaudit.atomic import is_partial
from mmaudit.errors import MmauditError
from mmaudit.runs.destination import files_under
from mmaudit.sources.images import decode_image
from mmaudit.store.files import add_file, list_files, remove_file

Pixels = NDArray[np.uint8]

_PHOTOS = {
    "astronaut": "astronaut.png",
    "bricks": "brick.png",
    "cameraman": "camera.png",
    "cat": "chelsea.png",
    "clock": "clock_motion.png",
    "coffee": "coffee.png",
    "coins": "coins.png",
    "gravel": "gravel.png",
}
_SIDE = 224
_CLOSE_UP_PERCENT = 60


def write_sample(folder: Path) -> Path:
    """Leave the sample in `folder`, and nothing else that a corpus would take in."""
    own = set()
    found = (
        [name for name in files_under(folder) if not is_partial(name)] if folder.is_dir() else []
    )
    if found and not any(name.partition("/")[0] in _PHOTOS for name in found):
        raise MmauditError(
            f"{folder} is where the sample goes, and holds {found[0]}. Move it away."
        )
    for name, source in _PHOTOS.items():
        photo = np.asarray(decode_image((files("skimage") / "data" / source).read_bytes()))
        whole = _view(photo, 100, 50, 50)
        views = {
            "whole": whole,
            "upside-down": whole[::-1, ::-1],
            "left": _view(photo, _CLOSE_UP_PERCENT, 0, 50),
            "middle": _view(photo, _CLOSE_UP_PERCENT, 50, 50),
            "bottom": _view(photo, _CLOSE_UP_PERCENT, 50, 100),
        }
        held = list_files(folder / name)
        for view, pixels in views.items():
            Image.fromarray(pixels).save(bitmap := io.BytesIO(), "BMP")
            path, data = folder / name / f"{view}.bmp", bitmap.getvalue()
            own.add(f"{name}/{path.name}")
            if path.name not in held or not path.is_file() or path.read_bytes() != data:
                with add_file(path) as file:
                    file.write(data)
    for stale in set(found) - own:
        remove_file(folder / stale)
    return folder


def _view(photo: Pixels, size: int, across: int, down: int) -> Pixels:
    """A square of the photo, resized by area. Its size and place are percentages."""
    height, width, _ = photo.shape
    side = min(height, width) * size // 100
    top, left = (height - side) * down // 100, (width - side) * across // 100
    square = photo[top : top + side, left : left + side].astype(np.int32)
    sums = _summed_lines(_summed_lines(square).swapaxes(0, 1)).swapaxes(0, 1)
    return np.asarray((sums + side**2 // 2) // side**2, np.uint8)


def _summed_lines(lines: NDArray[np.int32]) -> NDArray[np.int32]:
    """`_SIDE` lines, each the sum of those that it covers, weighted in units of 1/`_SIDE`."""
    starts = np.arange(_SIDE) * len(lines)
    sums = np.zeros((_SIDE, *lines.shape[1:]), np.int32)
    for step in range(len(lines) // _SIDE + 2):
        old = starts // _SIDE + step
        end = np.minimum(starts + len(lines), (old + 1) * _SIDE)
        overlap = (end - np.maximum(starts, old * _SIDE)).clip(0).astype(np.int32)
        sums += overlap[:, None, None] * lines[old.clip(max=len(lines) - 1)]
    return sums

"""The built-in sample: five views each of eight photos that scikit-image ships.

All are CC0 or in the public domain; `skimage.data` credits their photographers.
"""

from importlib.resources import files
from pathlib import Path

from PIL import Image, ImageOps

from mmaudit.sources.images import decode_image
from mmaudit.store.layout import new_file

_PHOTOS = {
    "astronaut": "astronaut.png",
    "bricks": "brick.png",
    "cameraman": "camera.png",
    "cat": "chelsea.png",
    "coffee": "coffee.png",
    "coins": "coins.png",
    "galaxies": "hubble_deep_field.jpg",
    "rocket": "rocket.jpg",
}
_SIZE = (224, 224)
_CLOSE_UP = 0.6


def write_sample(folder: Path) -> Path:
    for name, file in _PHOTOS.items():
        photo = decode_image((files("skimage") / "data" / file).read_bytes())
        whole = ImageOps.fit(photo, _SIZE)
        views = {
            "whole": whole,
            "upside-down": whole.rotate(180),
            "left": _close_up(photo, 0, 0.5),
            "middle": _close_up(photo, 0.5, 0.5),
            "bottom": _close_up(photo, 0.5, 1),
        }
        for view, image in views.items():
            with new_file(folder / name / f"{view}.png") as png:
                image.save(png, "PNG", compress_level=1)
    return folder


def _close_up(photo: Image.Image, across: float, down: float) -> Image.Image:
    side = _CLOSE_UP * min(photo.size)
    left, top = across * (photo.width - side), down * (photo.height - side)
    return photo.resize(_SIZE, box=(left, top, left + side, top + side))

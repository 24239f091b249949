import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from mmaudit.sources.images import UnreadableImage, decode_image
from tests.tiny_models import encoded, picture

PHOTO = picture(3)
GREY = PHOTO.convert("L")


def distance(data, expected):
    image = decode_image(data)
    assert (image.mode, image.size) == ("RGB", expected.size)
    return np.abs(np.asarray(image, float) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"])
def test_formats(kind):
    assert distance(encoded(PHOTO, kind), PHOTO) < 3


def test_cmyk_and_grey():
    assert distance(encoded(PHOTO.convert("CMYK"), "JPEG", quality=95), PHOTO) < 2
    assert distance(encoded(GREY), GREY) == 0


@pytest.mark.parametrize(
    ("kind", "dtype", "scale"),
    [("PNG", "<u2", 257), ("TIFF", ">u2", 257), ("TIFF", "<i4", 257), ("TIFF", "<f4", 1 / 255)],
)
def test_deep_images_are_scaled_not_clipped(kind, dtype, scale):
    deep = Image.fromarray((np.asarray(GREY, float) * scale).astype(dtype))
    assert distance(encoded(deep, kind), GREY) == 0


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_what_transparency_hides_is_white(mode):
    hidden = PHOTO.convert(mode)
    hidden.putalpha(0)
    assert distance(encoded(hidden), Image.new("RGB", PHOTO.size, "white")) == 0


def test_a_transparent_palette_colour_is_white():
    data = encoded(Image.new("P", (8, 8), 0), "GIF", transparency=0)
    assert distance(data, Image.new("RGB", (8, 8), "white")) == 0


def test_exif_rotation():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert distance(encoded(PHOTO.rotate(90, expand=True), exif=exif), PHOTO) == 0


def test_damaged_exif_does_not_cost_the_picture():
    assert distance(encoded(PHOTO, exif=b"Exif\0\0not a TIFF header"), PHOTO) == 0


def pixel_bomb(side):
    data = encoded(Image.new("1", (8, 8)))
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty file"),
        (b"<html>Not found</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (encoded(picture(1, (300, 300)), "JPEG")[:1500], "truncated"),
        (encoded(PHOTO)[:400], "truncated"),
        (pixel_bomb(13_000), "too large"),
        (pixel_bomb(100_000), "too large"),
    ],
    ids=range(7),
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_unreadable(data, reason):
    with pytest.raises(UnreadableImage, match=reason):
        decode_image(data)


def test_a_truncated_file_is_refused_even_if_another_library_allowed_them(monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)
    with pytest.raises(UnreadableImage, match="truncated"):
        decode_image(encoded(picture(1, (300, 300)), "JPEG")[:1500])

"""Telling from text alone that it names an image, or is one."""

import re

IMAGE_SUFFIX = (
    r"\.(?:jpe?g|jpe|jfif|mpo|a?png|webp|gif|bmp|tiff?|avif|jp2|p[bgnp]m|ico|qoi"
    # These cannot be decoded. They are listed as skipped, not passed over.
    r"|hei[cf]|jxl|svg|dng|cr[23]|nef|arw|psd|tga|exr|dcm)"
)
INLINE_IMAGE = r"^(?:data:|/9j/|iVBORw0KGgo)"
"""A `data:` URI, or bare base64 of a JPEG or PNG."""

_AT_END = re.compile(IMAGE_SUFFIX + "$", re.IGNORECASE)


def has_image_suffix(name: str) -> bool:
    return bool(_AT_END.search(name))

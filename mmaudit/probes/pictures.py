"""Reading the images that a row holds or names."""

import os
import posixpath
from collections.abc import Sequence
from typing import Any

from mmaudit.command import Location
from mmaudit.errors import without_secrets
from mmaudit.sources.conversations import EmbeddedImage, ImageReference
from mmaudit.sources.corpus.entries import absolute, read_file
from mmaudit.sources.corpus.row_images import inline, join_name
from mmaudit.sources.files import check_image_root, is_remote, local_path


def image_root(images: Location | None, source: Any) -> str:
    """`--images`, or else the folder of the file that names the images."""
    if images is not None:
        check_image_root(images)
        return absolute(images)
    if not isinstance(source, str | os.PathLike):
        return absolute(".")
    if is_remote(source):
        return posixpath.dirname(os.fspath(source))
    path = local_path(source)
    return absolute(path if path.is_dir() else path.parent)


def read_pictures(references: Sequence[ImageReference], root: str) -> tuple[bytes, ...] | str:
    """The files' bytes, or why one cannot be had."""
    files = []
    for reference in map(inline, references):
        if isinstance(reference, EmbeddedImage):
            files.append(reference.data)
        elif isinstance(data := read_file(join_name(root, reference)), bytes):
            files.append(data)
        else:
            return f"{without_secrets(reference)}: {data}"
    return tuple(files)

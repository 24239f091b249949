"""Where a built benchmark's images are."""

from pathlib import Path

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.sources.files import local_path


def image_root(images: Location | None) -> Path | None:
    """`--images` in full, so that the run can be used from any folder."""
    if images is None:
        return None
    if not local_path(images).is_dir():
        raise MmauditError(f"--images {images} is not a folder. Name a local or mounted folder.")
    return local_path(images).resolve()

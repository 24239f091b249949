"""Where a URL's files lie on this machine: `s3://bucket/run` in `ROOT/s3=bucket/run`.

The path gives the URL back, so it stands for the URL wherever it is passed, in any process.
"""

import os
import re
from pathlib import Path

from mmaudit.errors import MmauditError

# Web servers and the Hub take no files this way. A password or a query would end up in a path.
_FOLDER_URL = re.compile(
    r"(?!https?:|hf:)([a-z0-9]+)://(?![^/]*:[^/]*@)(?!.*::)(?!.*/\.\.?(?:/|$))([^?*]*)"
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "mmaudit").expanduser()


def mirror_root() -> Path:
    named = os.environ.get("MMAUDIT_MIRROR")
    return Path(named or cache_folder() / "mirror").expanduser().resolve()


def can_be_mirrored(url: str) -> bool:
    return bool(_FOLDER_URL.fullmatch(url))


def mirror_of(url: str, flag: str) -> Path:
    """The local folder that stands for `url`, which was given as `flag`."""
    if not (parts := _FOLDER_URL.fullmatch(url)):
        raise MmauditError(
            f"{flag} {url} cannot be written to. Name a folder such as s3://BUCKET/PREFIX, "
            "with no password, query, `*` or `..` in it."
        )
    protocol, path = parts.groups()
    return Path(path) if protocol == "file" else mirror_root() / f"{protocol}={path}"


def mirror_pattern() -> str:
    """Matches the start of a mirror's path, and captures the protocol."""
    return re.escape(f"{mirror_root()}{os.sep}") + "([a-z0-9]+)="


def with_urls(text: str) -> str:
    """`text`, with the URL in place of each mirror's path."""
    return re.sub(mirror_pattern(), r"\1://", text) if "=" in text else text

"""`manifest.json`: what went into a run, and what came out."""

import platform
import sys
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import msgspec

from mmaudit.errors import MmauditError

MANIFEST = "manifest.json"
FORMAT_VERSION = 1

# Module -> distribution, for the libraries that can move a number.
_LIBRARIES = {
    "mmaudit": "mmaudit",
    "PIL": "pillow",
    "datasets": "datasets",
    "numpy": "numpy",
    "open_clip": "open_clip_torch",
    "polars": "polars",
    "scipy": "scipy",
    "timm": "timm",
    "torch": "torch",
    "transformers": "transformers",
}


class InputRecord(msgspec.Struct):
    role: str
    location: str
    sha256: str


class OutputRecord(msgspec.Struct):
    sha256: str
    bytes: int


class ModelRecord(msgspec.Struct):
    role: str
    name: str
    revision: str
    preprocessing: dict[str, Any]


class Counts(msgspec.Struct):
    """Every input row is in exactly one of these."""

    kept: int
    dropped: int
    skipped: int


class Manifest(msgspec.Struct, kw_only=True):
    format: Literal["mmaudit-run"]
    format_version: int
    command: str
    """The Python function's name."""
    created: str
    options: dict[str, Any]
    inputs: list[InputRecord]
    models: list[ModelRecord]
    libraries: dict[str, str]
    counts: Counts
    summary: dict[str, Any]
    outputs: dict[str, OutputRecord]
    """By path within the run. The manifest itself and `review/` are not listed."""


class _Version(msgspec.Struct):
    format: Literal["mmaudit-run"]
    format_version: int


def read_manifest(run: Path) -> Manifest:
    path = run / MANIFEST
    if not path.is_file():
        raise MmauditError(f"{run} is not a run: it has no {MANIFEST}. Name a folder made by -o.")
    data = path.read_bytes()
    try:
        version = msgspec.json.decode(data, type=_Version).format_version
        if version > FORMAT_VERSION:
            raise MmauditError(
                f"{run} has format version {version}, and this mmaudit reads up to "
                f"{FORMAT_VERSION}. Upgrade mmaudit."
            )
        return msgspec.json.decode(data, type=Manifest)
    except msgspec.DecodeError as error:
        raise MmauditError(
            f"{path} is not an mmaudit manifest ({error}). Name a folder made by -o."
        ) from None


def library_versions() -> dict[str, str]:
    """Versions of those libraries that this process has loaded."""
    versions = {"python": platform.python_version()}
    for module, distribution in _LIBRARIES.items():
        if module in sys.modules:
            found = next(iter(metadata.distributions(name=distribution)), None)
            versions[distribution] = found.version if found else "not installed"
    if faiss := sys.modules.get("faiss"):  # its distribution has several names
        versions["faiss"] = faiss.__version__
    return versions

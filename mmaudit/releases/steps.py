"""The finished steps that a release is made from."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmaudit.runs.manifest import Manifest


@dataclass(frozen=True)
class Label:
    name: str
    version: str
    description: str
    license: str | None


@dataclass(frozen=True)
class FinishedStep:
    name: str
    run: Path
    manifest: Manifest


def with_names(value: Any, folders: Mapping[str, Path]) -> Any:
    """JSON `value`, with `$name` for each path's start that is one of the named `folders`."""
    if isinstance(value, dict):
        return {key: with_names(item, folders) for key, item in value.items()}
    if isinstance(value, list):
        return [with_names(item, folders) for item in value]
    if isinstance(value, str):
        for name, folder in folders.items():
            if (value + os.sep).startswith(f"{folder}{os.sep}"):
                return f"${name}" + value.removeprefix(str(folder)).replace(os.sep, "/")
    return value

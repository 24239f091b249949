"""Finding annotation files in a folder."""

import re
from pathlib import Path


def files_in(folder: Path, pattern: str) -> list[Path]:
    """In any letter case, and without hidden ones."""
    either_case = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", pattern)
    return sorted(path for path in folder.glob(either_case) if not path.name.startswith("."))

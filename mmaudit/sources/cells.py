"""One cell's value, in the ways that programs write it as text."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?[0-9][0-9.e+-]*+""")
_NUMPY_ARRAY = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})\s*+)++\]")


def id_text(value: object) -> str:
    """Text in which 7, 7.0 and "7" agree."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def parsed_cell(cell: Any) -> Any:
    """A list or dict as JSON, Python or numpy writes it, or else the cell as it is."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")):
        return cell
    # Numpy prints no commas, and Python would join its strings into one.
    text = f"[{','.join(_ITEM.findall(cell))}]" if _NUMPY_ARRAY.fullmatch(cell) else cell
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return parse(text)
    return cell

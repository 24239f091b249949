"""Finding the rows in a piece of JSON, or the row at fault."""

import codecs
import json
import re
from collections.abc import Sequence
from typing import NoReturn

import msgspec
import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from mmaudit.errors import MmauditError

TOO_DEEP = "values are nested more than some hundreds deep"

_SPACE = re.compile(rb"[ \t\r\n]*")
_GAP = re.compile(rb"[ \t\r\n,]{0,32}\{")

Spans = NDArray[np.int64]
"""A start and an end for each row."""


class CutShort(MmauditError):
    """All is well until the data ends."""


class Splitter:
    """Finds the rows in one part of a file."""

    def __init__(self, data: bytes, name: str, row: int, line: int, in_array: bool) -> None:
        self.data, self.name, self.row, self.line = data, name, row, line
        self.begin = self._after_space(3 if data.startswith(codecs.BOM_UTF8) else 0)
        self.in_array = in_array

    def split(self, within: Sequence[str]) -> tuple[Spans, list[bytes]]:
        """Where the rows are. If any is not written as strict JSON, each one as that too."""
        try:
            raws, at = self._strict_rows(within)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return self._lenient_rows()
        lengths = np.fromiter(map(len, raws), np.int64, len(raws))
        starts = self._evenly_spaced(lengths, at)
        if starts is None:
            found, find, is_at = [], self.data.find, self.data.startswith
            for raw in raws:
                found.append(start := find(b"{", at))
                if start < 0 or not is_at(raw, start):  # the row is no object
                    return self._lenient_rows()
                at = start + len(raw)
            starts = np.array(found, np.int64)
        return np.stack([starts, starts + lengths], axis=1), []

    def _evenly_spaced(self, lengths: Spans, at: int) -> Spans | None:
        """The rows' starts, if the same few bytes stand between any two."""
        first = self._after_space(self._after_space(at) + self.in_array)
        if len(lengths) < 2 or not self.data.startswith(b"{", first):
            return None
        if not (gap := _GAP.match(self.data, first + lengths[0])):
            return None
        steps = lengths + len(gap[0]) - 1
        starts = first + steps.cumsum() - steps
        codes, ends = np.frombuffer(self.data, np.uint8), (starts + lengths)[:-1]
        is_even = all((codes.take(ends + n, mode="clip") == c).all() for n, c in enumerate(gap[0]))
        return starts if is_even else None

    def _strict_rows(self, within: Sequence[str]) -> tuple[list[Raw], int]:
        body = memoryview(self.data)[self.begin :]
        if self.in_array:
            return msgspec.json.decode(body, type=list[Raw]), self.begin
        raws = msgspec.json.Decoder(Raw).decode_lines(body)
        if within and len(raws) == 1:
            fields = msgspec.json.decode(raws[0], type=dict[str, Raw])
            for key in within:
                if key in fields and re.match(rb"\[\s*\{", fields[key]):
                    self.in_array = True
                    at = self.data.index(fields[key])
                    return msgspec.json.decode(fields[key], type=list[Raw]), at
        return raws, self.begin

    def _lenient_rows(self) -> tuple[Spans, list[bytes]]:
        """Read what Python's `json` writes beyond the standard, or find the row at fault.

        NaN and the infinities become null, and half of a surrogate pair becomes `?`.
        """
        text = self.data.decode("latin-1")  # one character to a byte, so that offsets agree
        decoder = json.JSONDecoder(parse_constant=lambda _: None)
        raws: list[bytes] = []
        spans = []
        at = self._after_space(self.begin + self.in_array)
        try:
            while self.in_array or at < len(text):
                row, end = decoder.raw_decode(text, at)
                if not isinstance(row, dict):
                    self._refuse(at, len(raws), "the row is not an object like {...}")
                row = decoder.decode(self.data[at:end].decode())
                raws.append(json.dumps(row, ensure_ascii=False).encode(errors="replace"))
                spans.append((at, end))
                at = self._after_space(end)
                if self.in_array:
                    if text.startswith("]", at) and self._after_space(at + 1) == len(text):
                        break
                    if not text.startswith(",", at):
                        raise json.JSONDecodeError("Expecting ',' or a final ']'", text, at)
                    at = self._after_space(at + 1)
        except json.JSONDecodeError as error:
            is_cut = self._after_space(error.pos) == len(text) or "Unterminated" in error.msg
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            cause = "the file is cut short" if is_cut else f"not valid JSON ({cause})"
            # A line that lacks its end shows only where the next row begins.
            is_unclosed = is_cut or (not self.in_array and text.startswith("{", error.pos))
            kind = CutShort if is_cut or error.pos == len(text) - 1 else MmauditError
            self._refuse(at if is_unclosed else error.pos, len(raws), cause, kind)
        except UnicodeDecodeError:
            refuse_encoding(self._place(at, len(raws)))
        except RecursionError:
            self._refuse(at, len(raws), TOO_DEEP)
        except ValueError:
            self._refuse(at, len(raws), "a number has thousands of digits")
        return np.array(spans, np.int64).reshape(-1, 2), raws

    def _after_space(self, at: int) -> int:
        space = _SPACE.match(self.data, at)
        return space.end() if space else at

    def _place(self, at: int, index: int) -> str:
        line = self.line + self.data.count(b"\n", 0, at)
        return f"{self.name}, line {line}, row {self.row + index} (counting from 0)"

    def _refuse(
        self, at: int, index: int, cause: str, kind: type[MmauditError] = MmauditError
    ) -> NoReturn:
        place = self._place(at, index)
        raise kind(f"{place}: {cause}. Correct or remove that row.") from None


def refuse_encoding(place: str) -> NoReturn:
    raise MmauditError(f"{place}: the text is not UTF-8. Save the file as UTF-8.") from None

"""Rows from a JSON array, JSON Lines or concatenated objects, with their bytes as written."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, NoReturn

import msgspec
from msgspec import Raw

from mmaudit.errors import MmauditError
from mmaudit.sources.records.batch import BATCH_ROWS, Batch, T

MAX_DOCUMENT_BYTES = 8 << 30
"""The most that is held at once: a whole array, or the text between two line-ending rows."""

_BLOCK_BYTES = 8 << 20
# No string holds a raw line break and no container holds `} {`, so this is between rows.
_LAST_ROW_BREAK = re.compile(rb"(?s).*\}[ \t\r]*\n\s*(?=\{)")
_SPACE = re.compile(rb"[ \t\r\n]*")
_TOO_DEEP = "values are nested more than some hundreds deep"

Span = tuple[int, int]


@dataclass
class JsonBatch(Batch):
    """Rows, and the piece of the file that they are in. The pieces add up to the whole file."""

    source: str
    start: int
    raws: Sequence[Raw | bytes]
    """Each row as strict JSON."""
    data: bytes
    spans: list[Span]
    """Where each row is written in `data`."""
    piece: Span
    """The part of `data` that is this batch's: the rows, and what surrounds them."""
    first_line: int
    """The line of the file on which `data` begins."""
    in_array: bool

    def __len__(self) -> int:
        return len(self.raws)

    def decode(self, kind: type[T]) -> list[T]:
        decode = msgspec.json.Decoder(kind).decode
        decoded: list[T] = []
        try:
            for raw in self.raws:
                decoded.append(decode(raw))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            self.refuse(len(decoded), error)
        except RecursionError:
            self.refuse(len(decoded), _TOO_DEEP)
        return decoded

    def place(self, index: int) -> str:
        line = self.first_line + self.data.count(b"\n", 0, self.spans[index][0])
        return f"{self.source}, line {line}, row {self.start + index} (counting from 0)"

    @staticmethod
    def file_of(rows: Sequence[Any], name: str) -> IO[bytes]:
        try:
            return io.BytesIO(msgspec.json.Encoder().encode_lines(rows))
        except (TypeError, ValueError) as error:
            raise MmauditError(f"Cannot read {name}: {error}. Pass plain dicts.") from None


def json_batches(file: IO[bytes], name: str, within: Sequence[str] = ()) -> Iterator[JsonBatch]:
    row, line = 0, 1
    for data in _documents(file, name):
        splitter = _Splitter(data, name, row, line)
        raws, spans = splitter.split(within)
        for at in range(0, len(raws), BATCH_ROWS):
            end = at + BATCH_ROWS
            piece = (spans[at][0] if at else 0, spans[end][0] if end < len(raws) else len(data))
            yield JsonBatch(
                name, row + at, raws[at:end], data, spans[at:end], piece, line, splitter.in_array
            )
        row += len(raws)
        line += 0 if splitter.in_array else data.count(b"\n")
        within = ()


def _documents(file: IO[bytes], name: str) -> Iterator[bytes]:
    """The file in parts that each hold whole rows."""
    block = file.read(_BLOCK_BYTES)
    opening = block.removeprefix(codecs.BOM_UTF8).lstrip()[:1]
    if b"\0" in block[:4]:
        _refuse_encoding(name)
    if opening not in (b"[", b"{", b""):
        raise MmauditError(
            f"{name} is not JSON or Parquet: it begins {block[:30].decode(errors='replace')!r}. "
            "Give a JSON array of objects, JSON Lines or Parquet."
        )
    pending = io.BytesIO()
    while block:
        following = file.read(_BLOCK_BYTES)
        cut = _LAST_ROW_BREAK.match(block) if opening != b"[" and following else None
        if cut:
            pending.write(memoryview(block)[: cut.end()])
            yield pending.getvalue()
            pending = io.BytesIO()
        pending.write(memoryview(block)[cut.end() if cut else 0 :])
        if pending.tell() > MAX_DOCUMENT_BYTES:
            raise MmauditError(
                f"{name} is one JSON document of more than {MAX_DOCUMENT_BYTES >> 30} GiB. "
                "Save it as JSON Lines or Parquet, which have no limit."
            )
        block = following
    yield pending.getvalue()


class _Splitter:
    """Finds the rows in one part of a file."""

    def __init__(self, data: bytes, name: str, row: int, line: int) -> None:
        self.data, self.name, self.row, self.line = data, name, row, line
        self.begin = self._after_space(3 if data.startswith(codecs.BOM_UTF8) else 0)
        self.in_array = row == 0 and data.startswith(b"[", self.begin)

    def split(self, within: Sequence[str]) -> tuple[Sequence[Raw | bytes], list[Span]]:
        try:
            raws, at = self._strict_rows(within)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return self._lenient_rows()
        spans = []
        find = self.data.find
        for raw in raws:
            start = find(b"{", at)
            at = start + len(raw)
            spans.append((start, at))
        if not all(memoryview(raw)[0] == ord("{") for raw in raws):
            return self._lenient_rows()
        return raws, spans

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

    def _lenient_rows(self) -> tuple[list[bytes], list[Span]]:
        """Read what Python's `json` writes beyond the standard, or find the row at fault.

        NaN and the infinities become null, and half of a surrogate pair becomes `?`.
        """
        text = self.data.decode("latin-1")  # one character to a byte, so that offsets agree
        decoder = json.JSONDecoder(parse_constant=lambda _: None)
        raws: list[bytes] = []
        spans: list[Span] = []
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
            self._refuse(at if is_cut or not self.in_array else error.pos, len(raws), cause)
        except UnicodeDecodeError:
            _refuse_encoding(self._place(at, len(raws)))
        except RecursionError:
            self._refuse(at, len(raws), _TOO_DEEP)
        except ValueError:
            self._refuse(at, len(raws), "a number has thousands of digits")
        return raws, spans

    def _after_space(self, at: int) -> int:
        space = _SPACE.match(self.data, at)
        return space.end() if space else at

    def _place(self, at: int, index: int) -> str:
        line = self.line + self.data.count(b"\n", 0, at)
        return f"{self.name}, line {line}, row {self.row + index} (counting from 0)"

    def _refuse(self, at: int, index: int, cause: str) -> NoReturn:
        place = self._place(at, index)
        raise MmauditError(f"{place}: {cause}. Correct or remove that row.") from None


def _refuse_encoding(place: str) -> NoReturn:
    raise MmauditError(f"{place}: the text is not UTF-8. Save the file as UTF-8.") from None

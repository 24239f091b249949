"""Rows of JSON, with their bytes as written."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

import msgspec
from msgspec import Raw

from mmaudit.errors import MmauditError
from mmaudit.sources.records.batch import Batch, Row, T
from mmaudit.sources.records.json_split import TOO_DEEP, Span

_ROW_DECODER = msgspec.json.Decoder(Row)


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
        decoder = msgspec.json.Decoder(kind)
        return [self._decoded(decoder, index) for index in range(len(self.raws))]

    def row(self, index: int) -> Row:
        return self._decoded(_ROW_DECODER, index)

    def written(self, index: int) -> bytes:
        start, end = self.spans[index]
        return self.data[start:end]

    def _decoded(self, decoder: "msgspec.json.Decoder[T]", index: int) -> T:
        try:
            return decoder.decode(self.raws[index])
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            self.refuse(index, error)
        except RecursionError:
            self.refuse(index, TOO_DEEP)

    def place(self, index: int) -> str:
        line = self.first_line + self.data.count(b"\n", 0, self.spans[index][0])
        return f"{self.source}, line {line}, row {self.start + index} (counting from 0)"

    @staticmethod
    def file_of(rows: Sequence[Any], name: str) -> IO[bytes]:
        try:
            return io.BytesIO(msgspec.json.Encoder().encode_lines(rows))
        except (TypeError, ValueError) as error:
            raise MmauditError(f"Cannot read {name}: {error}. Pass plain dicts.") from None

"""Finding every name of a vocabulary in a column of text, without reading any context.

A small table, indexed by a hash of a word's first bytes, rules out nine words in ten. The rest
are looked up exactly. This is about three times as fast as polars' multi-pattern search, which
needs one pass for the offsets and another for the names.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmaudit.mentions.vocabulary import Vocabulary

Numbers = NDArray[np.int64]

_MARK = ord(".")
# Letters in lower case, a space for what may join the words of a name, and a mark for the rest.
_FOLDED = bytes(
    byte
    if byte > 127
    else ord(chr(byte).lower())
    if chr(byte).isalnum()
    else ord(" " if chr(byte) in " -_'" else ".")
    for byte in range(256)
)
_HASH_BITS = 18
_FIRST_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)
_BLOCK_BYTES = 1 << 18  # small enough that a block's arrays stay in the processor's cache


def lowercase(text: pl.Expr) -> pl.Expr:
    """Lower case that keeps every offset: İ is the one letter that would become two."""
    return text.str.replace_all("İ", "i", literal=True).str.to_lowercase()


class TermSearch:
    def __init__(self, vocabulary: Vocabulary) -> None:
        names = [name.encode() for name in vocabulary.terms]
        spellings = {
            spelling: term
            for term, name in enumerate(names)
            for spelling in (name, name.replace(b" ", b"  ", 1))
        }
        self._terms = pl.DataFrame(
            [list(spellings), list(spellings.values())],
            {"name": pl.Binary, "term": pl.Int64},
            orient="col",
        )
        # Bit n is set where a name of n + 1 words may begin with the word.
        self._lengths = np.zeros(1 << _HASH_BITS, np.uint16)
        names = [name for name in names if name.count(b" ") < 16]
        firsts = [int.from_bytes(name.split()[0][:8], "little") for name in names]
        bits = np.array([1 << name.count(b" ") for name in names], np.uint16)
        np.bitwise_or.at(self._lengths, _hash(np.array(firsts, np.uint64)), bits)

    def find(self, texts: pl.Series) -> pl.DataFrame:
        """`row`, `start`, `end` and `term`, a position in `vocabulary.terms`, in reading order.

        Only whole words match, and of overlapping names the first and longest wins.
        """
        texts = texts.fill_null("")
        lengths = texts.str.len_chars()
        beyond_ascii = (lengths != texts.str.len_bytes()).arg_true()
        if len(beyond_ascii):
            folded = texts[beyond_ascii].to_frame().select(_folded_beyond_ascii(pl.first()))
            texts = texts.clone().scatter(beyond_ascii, folded.to_series())
        # The marks at the end let eight bytes be read from any word's start.
        joined = pl.concat([texts, pl.Series(["." * 8])]).str.join(".")
        text = joined.cast(pl.Binary).item().translate(_FOLDED)
        start, end, term = self._names_in(text)
        if len(beyond_ascii):
            continuations = np.flatnonzero(np.frombuffer(text, np.int8) < -64)
            start, end = (offset - continuations.searchsorted(offset) for offset in (start, end))

        spans = lengths.to_numpy().astype(np.int64) + 1
        row_starts = np.cumsum(spans) - spans
        row = row_starts.searchsorted(start, side="right") - 1
        return pl.DataFrame(
            [row, start - row_starts[row], end - row_starts[row], term],
            schema={"row": pl.UInt32, "start": pl.Int64, "end": pl.Int64, "term": pl.UInt32},
        )

    def _names_in(self, text: bytes) -> tuple[Numbers, Numbers, Numbers]:
        spans, first, last = [np.empty((2, 0), np.int64)], 0, len(text) - 9
        while first < last:
            stop = text.index(b".", min(first + _BLOCK_BYTES, last)) + 1
            spans += [span + first for span in self._candidates(text, first, stop)]
            first = stop
        starts, ends = np.concatenate(spans, axis=1)
        name = pl.lit(pl.Series([text])).first().bin.slice("start", pl.col("end") - pl.col("start"))
        start, end, term = (
            pl.DataFrame({"start": starts, "end": ends})
            .with_columns(name=name)
            .join(self._terms, on="name", maintain_order="left")
            .select("start", "end", "term")
            .to_numpy()
            .T
        )
        order = start.argsort(kind="stable")
        start, end, term = start[order], end[order], term[order]
        wins = np.ones(len(start), bool)
        wins[1:] = start[1:] > np.maximum.accumulate(end)[:-1]
        return start[wins], end[wins], term[wins]

    def _candidates(self, text: bytes, first: int, stop: int) -> list[Numbers]:
        """The starts and ends, counted from `first`, of runs of words that may be a name.

        Longer runs come first.
        """
        in_word = np.frombuffer(text, np.uint8, stop - first, first) > _MARK
        edges = np.flatnonzero(np.diff(in_word, prepend=False))
        starts, ends = edges[::2], edges[1::2]
        eight_bytes_at = np.ndarray(stop - first, "<u8", text, first, (1,))
        openings = eight_bytes_at[starts] & _FIRST_BYTES.take(ends - starts, mode="clip")
        lengths = self._lengths.take(_hash(openings))
        words = np.flatnonzero(lengths)
        lengths = lengths[words]
        spans = []
        for more in reversed(range(int(lengths.max(initial=0)).bit_length())):
            fits = words[(lengths >> more & 1).astype(bool) & (words + more < len(starts))]
            spans.append(np.stack([starts[fits], ends[fits + more]]))
        return spans


def _hash(openings: NDArray[np.uint64]) -> Numbers:
    mixed = openings * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(64 - _HASH_BITS)).view(np.int64)


def _folded_beyond_ascii(text: pl.Expr) -> pl.Expr:
    """What `_FOLDED` does for ASCII, for the other characters, one for one."""
    joined = lowercase(text).str.replace_all(r"[\u00a0\u2010\u2011\u2019]", " ")
    return joined.str.replace_all(r"[^\x00-\x7f\p{L}\p{M}\p{N}]", ".")

"""Finding every name of a vocabulary in a column of text, without reading any context.

A small table, indexed by a hash of a word's first bytes, rules out nine words in ten. The rest
are looked up by all their bytes. This is several times as fast as polars' multi-pattern search,
which needs one pass for the offsets and another for the names.
"""

from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmaudit.mentions.vocabulary import Vocabulary

Numbers = NDArray[np.int64]
Keys = NDArray[np.uint64]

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
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_PADDING = b"." * 8  # so that eight bytes can be read from any word's start
_BLOCK_CHARACTERS = 1 << 18  # small enough that a block's arrays stay in the processor's cache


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
        sizes = np.array(list(map(len, spellings)), np.int64)
        ends = sizes.cumsum()
        self._terms = pl.DataFrame(
            {
                "key": _keys(_eight_bytes_at(b"".join(spellings) + _PADDING), ends - sizes, ends),
                "term": np.array(list(spellings.values()), np.int64),
            }
        )
        self._has_key = np.zeros(1 << _HASH_BITS, bool)
        self._has_key[_slots(self._terms["key"].to_numpy())] = True
        # Bit n is set where a name of n + 1 words may begin with the word.
        self._lengths = np.zeros(1 << _HASH_BITS, np.uint16)
        names = [name for name in names if name.count(b" ") < 16]
        firsts = [int.from_bytes(name.split()[0][:8], "little") for name in names]
        bits = np.array([1 << name.count(b" ") for name in names], np.uint16)
        np.bitwise_or.at(self._lengths, _slots(np.array(firsts, np.uint64)), bits)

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

        # Offsets count from the first text, as if all were joined by marks.
        spans = lengths.to_numpy().astype(np.int64) + 1
        row_starts = np.cumsum(spans) - spans
        firsts = np.flatnonzero(np.diff(row_starts // _BLOCK_CHARACTERS, prepend=-1)).tolist()
        blocks = [
            self._candidates(".".join(texts[first:stop].to_list()), row_starts[first])
            for first, stop in pairwise([*firsts, len(texts)])
        ]
        start, end, term = self._names_among(blocks or [self._candidates("", 0)])

        in_row = np.diff(start.searchsorted(row_starts), append=len(start))
        row, offset = (
            np.arange(len(texts), dtype=np.uint32).repeat(in_row),
            row_starts.repeat(in_row),
        )
        return pl.DataFrame(
            [row, start - offset, end - offset, term],
            schema={"row": pl.UInt32, "start": pl.Int64, "end": pl.Int64, "term": pl.UInt32},
        )

    def _candidates(self, block: str, offset: int) -> tuple[Numbers, Numbers, Keys]:
        """The starts, ends and keys of runs of words that may be a name, longer runs first."""
        text = b"." + block.encode().translate(_FOLDED) + _PADDING
        in_word = np.frombuffer(text, np.uint8) > _MARK
        edges = np.flatnonzero(in_word[1:] != in_word[:-1])
        starts, ends = edges[::2], edges[1::2]
        eight_bytes_at = _eight_bytes_at(text)[1:]
        lengths = self._lengths.take(_slots(_first_bytes(eight_bytes_at, starts, ends)))
        words = np.flatnonzero(lengths != 0)
        lengths = lengths[words]
        firsts, lasts = [], []
        for more in reversed(range(int(lengths.max(initial=1)).bit_length())):
            fits = words.compress((lengths & (1 << more) != 0) & (words < len(starts) - more))
            firsts.append(fits)
            lasts.append(fits + more)
        starts, ends = starts[np.concatenate(firsts)], ends[np.concatenate(lasts)]
        keys = _keys(eight_bytes_at, starts, ends)
        likely = np.flatnonzero(self._has_key.take(_slots(keys)))
        starts, ends = starts[likely], ends[likely]
        if not block.isascii():
            continuations = np.flatnonzero(np.frombuffer(text, np.int8, offset=1) < -64)
            starts, ends = (at - continuations.searchsorted(at) for at in (starts, ends))
        return starts + offset, ends + offset, keys[likely]

    def _names_among(
        self, candidates: list[tuple[Numbers, Numbers, Keys]]
    ) -> tuple[Numbers, Numbers, Numbers]:
        columns = map(np.concatenate, zip(*candidates, strict=True))
        table = pl.DataFrame(dict(zip(("start", "end", "key"), columns, strict=True)))
        names = table.join(self._terms, on="key", maintain_order="left")
        start, end, term = (names[column].to_numpy() for column in ("start", "end", "term"))
        order = start.argsort(kind="stable")
        wins = np.ones(len(order), bool)
        wins[1:] = start[order[1:]] > np.maximum.accumulate(end[order[:-1]])
        order = order[wins]
        return start[order], end[order], term[order]


def _eight_bytes_at(text: bytes) -> Keys:
    """For each offset, the eight bytes from there on, as a number. Nothing is copied."""
    return np.ndarray(len(text) - 7, "<u8", text, 0, (1,))


def _first_bytes(eight_bytes_at: Keys, starts: Numbers, ends: Numbers) -> Keys:
    return eight_bytes_at[starts] & _FIRST_BYTES.take(ends - starts, mode="clip")


def _keys(eight_bytes_at: Keys, starts: Numbers, ends: Numbers) -> Keys:
    """Each span's bytes as a number, or past eight of them a 64-bit hash."""
    keys = _first_bytes(eight_bytes_at, starts, ends)
    longer = np.flatnonzero(ends - starts > 8)
    at, ends = starts[longer] + 8, ends[longer]
    while len(longer):
        mixed = keys[longer] * _MIXER
        mixed = (mixed ^ mixed >> np.uint64(32)) * _MIXER
        keys[longer] = mixed ^ _first_bytes(eight_bytes_at, at, ends)
        more = np.flatnonzero(ends - at > 8)
        longer, at, ends = longer[more], at[more] + 8, ends[more]
    return keys


def _slots(keys: Keys) -> Numbers:
    return (keys * _MIXER >> np.uint64(64 - _HASH_BITS)).view(np.int64)


def _folded_beyond_ascii(text: pl.Expr) -> pl.Expr:
    """What `_FOLDED` does for ASCII, for the other characters, one for one."""
    joined = lowercase(text).str.replace_all(r"[\u00a0\u2010\u2011\u2019]", " ")
    return joined.str.replace_all(r"[^\x00-\x7f\p{L}\p{M}\p{N}]", ".")

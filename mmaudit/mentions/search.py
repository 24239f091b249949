"""Finding every word of a vocabulary in a column of text, without reading any context."""

import numpy as np
import polars as pl

from mmaudit.mentions.vocabulary import Vocabulary

# Lower case for ASCII, and a space for all that is no letter or digit. Other bytes stay.
_WORDS_ONLY = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) if chr(byte).isalnum() else 32
    for byte in range(256)
)


def lowercase(text: pl.Expr) -> pl.Expr:
    """Lower case that keeps every offset: İ is the one letter that would become two."""
    return text.str.replace_all("İ", "i", literal=True).str.to_lowercase()


def find_terms(texts: pl.Series, vocabulary: Vocabulary) -> pl.DataFrame:
    """`row`, `start`, `end` and `term`, a position in `vocabulary.terms`, in reading order.

    Only whole words match, and of overlapping names the first and longest wins.
    """
    texts = texts.fill_null("")
    lengths = texts.str.len_chars()
    if len(beyond_ascii := (lengths != texts.str.len_bytes()).arg_true()):
        marks = lowercase(pl.first()).str.replace_all(r"[^\x00-\x7f\p{L}\p{M}\p{N}]", " ")
        texts = texts.clone().scatter(
            beyond_ascii, texts[beyond_ascii].to_frame().select(marks).to_series()
        )

    # Rows are searched as one text, two spaces apart, so that no name spans two of them.
    joined = texts.str.join("  ").cast(pl.Binary).item()
    words = pl.Series("words", [b" " + joined.translate(_WORDS_ONLY) + b" "]).cast(pl.String)
    patterns = [f" {term} " for term in vocabulary.terms]
    found = words.to_frame().select(
        start=pl.col("words").str.find_many(patterns, overlapping=True),
        term=pl.col("words").str.extract_many(patterns, overlapping=True),
    )
    start = found["start"][0].to_numpy().astype(np.int64)
    term = found["term"][0].cast(pl.Enum(patterns)).to_physical().to_numpy()
    end = start + np.array([len(term) for term in vocabulary.terms], np.int64)[term]

    order = np.lexsort((-end, start))
    start, end, term = start[order], end[order], term[order]
    first = np.ones(len(start), bool)
    first[1:] = start[1:] > np.maximum.accumulate(end)[:-1]
    start, end, term = start[first], end[first], term[first]

    spans = lengths.to_numpy().astype(np.int64) + 2
    row_starts = np.cumsum(spans) - spans
    row = np.searchsorted(row_starts, start, side="right") - 1
    return pl.DataFrame(
        {"row": row, "start": start - row_starts[row], "end": end - row_starts[row], "term": term},
        schema={"row": pl.UInt32, "start": pl.Int64, "end": pl.Int64, "term": pl.UInt32},
    )

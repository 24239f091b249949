"""Applying flags: which sentences go, and what an answer is without them."""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from mmaudit.mentions import refers_back, split_sentences

FLAGGED = "flagged"
REFERS_BACK = "refers back"

IMAGE_MARKER = re.compile(
    r"(?:Picture \d+: ?)?<img>[^<]*</img>|<Img><ImageHere></Img>|<ImageHere>"
    r"|(?:<\|vision_start\|>)?<\|image(?:_pad|_\d+)?\|>(?:<\|vision_end\|>)?"
    r"|(?:Image-?\s?\d+: ?)?<image(?:[ _-]?\d+|_placeholder)?>"
)

# With the sentence before it gone, this would seem to answer the question.
_AGREES = r"(?i)^[^a-z0-9]*(?:yes|yeah|yep|correct|indeed)(?-u:\b)"
_LIST_MARK = re.compile(r"(?:\d{1,3}[.)]|[-*•])[ \t]+")
_LIST_MARK_STARTS = "0123456789-*•"
_OPENING_CHARACTERS = 120

Span = tuple[int, int]


def sentences_to_remove(flags: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
    """`answer`, `start`, `end`, `sentence` and `reason`, in reading order."""
    flagged = flags.select(
        "answer", start="sentence_start", end="sentence_end", sentence="sentence"
    ).unique(["answer", "start"])
    rest = texts.gather(flagged["answer"]).str.slice(flagged["end"], _OPENING_CHARACTERS)
    following = flagged.select("answer", rest=rest.str.strip_chars_start())
    followed = following.filter(_depends(pl.col("rest")))["answer"].unique()
    parts = [flagged.with_columns(reason=pl.lit(FLAGGED))]
    if len(followed):
        sentences = split_sentences(texts.gather(followed))
        is_flagged = pl.col("is_flagged")
        # A sentence that refers back shares the fate of the last one that does not.
        leads = is_flagged | ~_depends(pl.col("sentence")) | pl.col("answer").is_first_distinct()
        parts.append(
            sentences.with_columns(answer=followed.gather(sentences["row"]))
            .join(
                flagged.select("answer", "start", is_flagged=True),
                on=["answer", "start"],
                how="left",
                maintain_order="left",
            )
            .with_columns(is_flagged.fill_null(False))
            .filter(~leads & pl.when(leads).then(is_flagged).forward_fill())
            .select(*flagged.columns, reason=pl.lit(REFERS_BACK))
        )
    return pl.concat(parts).sort("answer", "start")


def _depends(sentence: pl.Expr) -> pl.Expr:
    return refers_back(sentence) | sentence.str.contains(_AGREES)


def without_spans(text: str, spans: Sequence[Span]) -> str:
    """`text` less some of its sentences. Of the spaces around one, the wider break stays."""
    kept, mark = [text[: spans[0][0]]], ""
    for (start, end), (stop, _) in pairwise([*spans, (len(text), 0)]):
        following = text[end:stop]
        if text[start] in _LIST_MARK_STARTS and (found := _LIST_MARK.match(text, start, end)):
            mark = found[0]  # for the rest of its item, if there is any
        if "<" in text[start:end]:
            following = "".join(IMAGE_MARKER.findall(text, start, end)) + following
        words = following.lstrip()
        if "\n" in following and "\n" in (space := following.removesuffix(words)):
            before, mark = kept[-1].rstrip(), ""
            if before and space.count("\n") >= kept[-1].count("\n", len(before)):
                kept[-1] = before + space
        if words:
            kept.append(mark + words)
            mark = ""
    left = "".join(kept).rstrip()
    return left + text[len(text.rstrip()) :] if left and text[-1].isspace() else left


def says_nothing(text: str) -> bool:
    """Whether no more is left than markers, punctuation, or the line that opened a list."""
    if text[:1].isalnum() and text[-1] == ".":
        return False
    text = (IMAGE_MARKER.sub("", text) if "<" in text else text).strip()
    if text.endswith((":", ":**")):
        return not re.search(r"[.!?]\s", text)
    return not any(map(str.isalnum, text))

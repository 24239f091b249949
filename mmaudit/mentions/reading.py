"""Deciding, for words already found, whether their sentences claim the thing is there."""

import polars as pl

from mmaudit.mentions import clause_rules, word_rules
from mmaudit.mentions import english as en
from mmaudit.mentions.context import Context
from mmaudit.mentions.search import lowercase
from mmaudit.mentions.sentences import split_sentences
from mmaudit.mentions.vocabulary import Vocabulary

ASSERTED = "asserted"

# The first that holds gives the reason.
_RULES = [*word_rules.RULES, *clause_rules.RULES]
# Rules look no further than this many characters, which bounds their time.
_REACH = 300
_SHORT_ANSWER = 40

_TOKEN_EDGES = {
    **{mark: f" {mark} " for mark in ',.!?;:()[]"/<>=&'},
    **dict.fromkeys("*_`\t\r\n\u00a0", " "),
    **dict.fromkeys("\u201c\u201d", ' " '),
    **dict.fromkeys(["\u2014", "\u2013", "--"], " - "),
    **{
        contraction.replace("'", apostrophe): tokens
        for apostrophe in "'\u2019"
        for contraction, tokens in {
            "can't": "can not",
            "won't": "will not",
            "n't": " not",
            "it's": "it is",
            "there's": "there is",
            "that's": "that is",
            "'re ": " are ",
            "'s": " 's",
            "'": " ' ",
        }.items()
    },
    "cannot": "can not",
    "e.g.": "such as",
    "no-one": "no one",
}


def tokens(text: pl.Expr) -> pl.Expr:
    """Lower-case `text` as words and marks, with one space around each."""
    edges = sorted(_TOKEN_EDGES, key=len, reverse=True)
    apart = text.str.replace_many(edges, [_TOKEN_EDGES[edge] for edge in edges], leftmost=True)
    return (" " + apart + " ").str.replace_all("  +", " ")


def with_sentences(found: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
    """Add the `sentence`, `sentence_start` and `sentence_end` of each `row` and `start`."""
    rows = found["row"].unique(maintain_order=True)
    sentences = split_sentences(texts.gather(rows))
    sentences = sentences.with_columns(row=rows.gather(sentences["row"]))
    place = pl.col("row").cast(pl.Int64) * 2**32 + pl.col("start")
    starts = sentences.select(place).to_series()
    index = starts.search_sorted(found.select(place).to_series(), side="right") - 1
    return found.hstack(
        sentences.select("sentence", sentence_start="start", sentence_end="end")[index]
    )


def read_context(
    found: pl.DataFrame, vocabulary: Vocabulary, questions: pl.Series | None
) -> pl.Series:
    """The reason for each decision, from the output of `with_sentences`.

    Only the mention's own sentence is read, and for a short answer its question, so removing
    one sentence changes no decision about another.
    """
    offset = pl.col("start") - pl.col("sentence_start")
    sentence = lowercase(pl.col("sentence"))
    asked = pl.lit("") if questions is None else pl.lit(questions.gather(found["row"]))
    is_short = pl.col("sentence_end") - pl.col("sentence_start") <= _SHORT_ANSWER
    contexts = (
        found.hstack(_term_traits(vocabulary)[found["term"]])
        .lazy()
        .with_columns(sentence=sentence, question=pl.when(is_short).then(asked).fill_null(""))
        .with_columns(
            before=tokens(
                pl.col("sentence").str.slice((offset - _REACH).clip(0), offset.clip(0, _REACH))
            ),
            after=tokens(
                pl.col("sentence").str.slice(pl.col("end") - pl.col("sentence_start"), _REACH)
            ),
            question=tokens(lowercase(pl.col("question").str.tail(_REACH))).str.strip_suffix(" "),
            asks=pl.col("sentence").str.ends_with("?"),
        )
        .with_columns(next=pl.col("after").str.splitn(" ", 3).struct.field("field_1"))
        .collect()
    )
    cues = contexts.select(rule.cue.alias(str(n)) for n, rule in enumerate(_RULES))
    bits = pl.sum_horizontal(pl.nth(n).cast(pl.Int32) * (1 << n) for n in range(len(_RULES)))
    contexts = contexts.select(
        "term", "before", "after", "question", cues.select(cues=bits).to_series()
    )
    doubtful = contexts["cues"].ne(0).arg_true()
    reasons = pl.repeat(ASSERTED, found.height, eager=True)
    return reasons.scatter(
        doubtful, pl.Series(_apply_rules(contexts[doubtful], vocabulary), dtype=pl.String)
    )


def _apply_rules(contexts: pl.DataFrame, vocabulary: Vocabulary) -> list[str]:
    terms = list(vocabulary.terms.values())
    cued = {
        cues: [rule for n, rule in enumerate(_RULES) if cues >> n & 1]
        for cues in contexts["cues"].unique()
    }
    reasons = []
    for term, before, after, question, cues in contexts.iter_rows():
        mention = Context(vocabulary, terms[term], before, after, question and question + " ")
        for rule in cued[cues]:
            if rule.holds(mention):
                reasons.append(rule.reason)
                break
        else:
            reasons.append(ASSERTED)
    return reasons


def _term_traits(vocabulary: Vocabulary) -> pl.DataFrame:
    """What the rules' cues ask about a term."""
    terms = vocabulary.terms.values()
    verbs = en.BASE_VERBS | en.VERBS_IN_S | en.AUXILIARIES
    return pl.DataFrame(
        {
            "plural": [term.plural for term in terms],
            "person": [term.coco_class == "person" for term in terms],
            "living": [term.coco_class in word_rules.LIVING for term in terms],
            "ambiguous": [term.sense is not None for term in terms],
            "colour": [bool(term.sense and "colour" in term.sense.traits) for term in terms],
            "verb": [term.text in verbs for term in terms],
        }
    )

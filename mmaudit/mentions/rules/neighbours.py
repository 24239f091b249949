"""Testing the word lists of the vocabulary's [senses] on all mentions at once."""

import polars as pl

from mmaudit.mentions.vocabulary import Term

# Each list's phrase, as it shows in a sentence where "#" stands for the mention.
_PATTERNS = {
    "not_after": " {} # ",
    "not_before": " # {} ",
    "not_with": " {} ",
    "only_with": " {} ",
    "part_of": " {} ",
}


class Neighbours:
    def __init__(self, terms: list[Term]) -> None:
        self._phrases = pl.DataFrame(
            [
                (number, key, pattern.format(phrase.replace("-", " ")))
                for number, term in enumerate(terms)
                if term.sense
                for key, pattern in _PATTERNS.items()
                for phrase in getattr(term.sense, key)
            ],
            {"term": pl.UInt32, "key": pl.String, "phrase": pl.String},
            orient="row",
        )

    def evidence(self, contexts: pl.DataFrame) -> pl.DataFrame:
        """For each mention, whether it has an `other_sense`, and if it is `near_whole`."""
        phrases = self._phrases.join(contexts.select("term"), on="term", how="semi")
        sentence = pl.concat_str("before", pl.lit("#"), "after", "question")
        patterns = phrases["phrase"].unique().to_list()
        hits = (
            contexts.with_row_index()
            .join(phrases, on="term", how="semi")
            .select(
                "index",
                "term",
                phrase=sentence.str.replace_many(
                    [" -", "- ", "-"], [" "], leftmost=True
                ).str.extract_many(patterns or ["#"], overlapping=True),
            )
            .explode("phrase")
            .join(phrases, on=["term", "phrase"])
        )

        def has(*keys: str) -> pl.Expr:
            found = hits.filter(pl.col("key").is_in(keys))["index"]
            return pl.int_range(pl.len(), dtype=pl.UInt32).is_in(found.implode())

        needs = pl.col("term").is_in(phrases.filter(key="only_with")["term"].implode())
        return contexts.select(
            other_sense=has("not_after", "not_before", "not_with") | (needs & ~has("only_with")),
            near_whole=has("part_of"),
        )

"""Turning the chosen objects into rows of questions."""

import numpy as np
import polars as pl

from mmaudit.benchmarks.pope.evidence import PER_IMAGE, Evidence
from mmaudit.benchmarks.pope.selection import choose
from mmaudit.benchmarks.pope.wording import question_about


def write_questions(
    evidence: Evidence, images: pl.DataFrame, rule: str, random: np.random.Generator
) -> pl.DataFrame:
    """Every split's questions about `images` (`image`, `name`), yes and no in turn as in POPE."""
    names = pl.Series(evidence.names)
    texts = pl.Series([question_about(name) for name in evidence.names])
    tables = []
    for split, choice in choose(evidence, images["image"].to_numpy(), rule, random).items():
        objects = np.stack([choice.positives, choice.negatives], axis=2).ravel()
        table = pl.DataFrame(
            {
                "split": split,
                "image": images["name"].gather(np.arange(images.height).repeat(2 * PER_IMAGE)),
                "text": texts.gather(objects),
                "label": ["yes", "no"] * (PER_IMAGE * images.height),
                "object": names.gather(objects),
                "rank": choice.ranks.repeat(2),
                "cooccurrence": choice.cooccurrence.repeat(2),
                "frequency": evidence.frequency[objects],
            }
        )
        hardness = pl.col("rank", "cooccurrence", "frequency")
        tables.append(table.with_columns(pl.when(pl.col("label") == "no").then(hardness)))
    questions = pl.concat(tables)
    return questions.insert_column(1, pl.int_range(1, pl.len() + 1).alias("question_id"))

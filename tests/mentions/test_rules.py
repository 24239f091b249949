from pathlib import Path

import polars as pl

from mmaudit.mentions import find_mentions, load_vocabulary


def misread(path):
    cases = pl.read_csv(path, separator="\t", quote_char=None)
    claims = find_mentions(cases["text"], load_vocabulary()).filter("claim")
    found = dict(claims.group_by("row").agg("category").rows())
    return [
        (text, found.get(row))
        for row, (_, text, claimed) in enumerate(cases.rows())
        if set(found.get(row, [])) != set(claimed.split(";") if claimed else [])
    ]


def test_reference_cases(shared):
    assert misread(shared / "mention_cases.tsv") == []


def test_sentences_of_every_kind():
    assert misread(Path(__file__).with_name("sentences.tsv")) == []

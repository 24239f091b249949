import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmaudit.mentions import refers_back, split_sentences
from mmaudit.mentions.sentences import _SENTENCE


@pytest.mark.parametrize(
    "marked",
    [
        "A dog runs. |A cat sits! |Is it so? |Yes",
        "a dog runs. |a cat sits.",
        "It is 3.5 m long. |See example.com for more.",
        "Mr. Smith and Dr. Who eat fruit, e.g. apples. |They smile.",
        "It has forks, spoons, etc. and a cup. |It has pens, etc. |A dog sits.",
        "The U.S. flag flies at 5 p.m. on Main St. |A car waits.",
        "St. Paul's is far. |John F. Kennedy waves.",
        "Items:\n\n|1. A fork. |It is red.\n|2. A spoon\r\n|- a cup\n|* a bowl",
        "There are 2. |A dog sits.",
        'It reads "Stop!" in red. |He said "Go." |They went.',
        "Wait... what is it? |A bird (maybe.) |Good.",
        "Cars fill the road.|A group walks by.",
        "The answer is B. |A dog sits.",
        "这是猫。|那是狗。",
    ],
)
def test_splitting(marked):
    found = split_sentences(pl.Series([marked.replace("|", "")]))
    assert found["sentence"].to_list() == [part.strip() for part in marked.split("|")]


@given(st.lists(st.none() | st.text("aB1 .!?\n\"')é😀。\u00a0", max_size=30), max_size=6))
def test_sentences_cover_all_but_the_space(texts):
    found = split_sentences(pl.Series(texts, dtype=pl.String))
    rebuilt = [""] * len(texts)
    for row, start, end, sentence in found.rows():
        assert texts[row][start:end] == sentence == sentence.strip()
        rebuilt[row] += sentence
    assert ["".join(text.split()) for text in rebuilt] == [
        "".join((t or "").split()) for t in texts
    ]


REFERS_BACK = [
    "It is red.",
    "It's made of steel.",
    "It appears to be new.",
    "They are stacked neatly.",
    "Its handle is wooden.",
    "She is smiling.",
    "One of them is open.",
    "One is red, and the other is blue.",
    "Both are empty.",
    "Also, it has a lid.",
]
STANDS_ALONE = [
    "It is a sunny day.",
    "It's raining.",
    "It appears that the meal is over.",
    "It is likely that they left.",
    "It is hard to tell.",
    "It looks like the party is over.",
    "It appears to be a busy city scene.",
    "Items are scattered about.",
    "The plate is white.",
    "There is a plate.",
    "One plate is white.",
    "Here is a plate.",
    "This image is bright.",
]


_PARTS = ["A dog", "cat", "Mr", "etc", "No", "St", "B", "7", "1234", "é", "e.g", "John F", "lbs"]
_PARTS += [".", ". ", ". ", " ", "\t", '"', "\n", "!", "。"]


def test_cutting_at_sure_ends_first_changes_no_sentence():
    chance = random.Random(0)
    texts = pl.Series(
        "".join(chance.choices(_PARTS, k=chance.randrange(14))) for _ in range(20_000)
    )
    whole = texts.str.extract_all(_SENTENCE).explode().drop_nulls().str.strip_chars()
    assert split_sentences(texts)["sentence"].to_list() == whole.filter(whole != "").to_list()


def test_referring_back():
    sentences = pl.DataFrame({"text": REFERS_BACK + STANDS_ALONE})
    assert sentences.filter(refers_back(pl.col("text")))["text"].to_list() == REFERS_BACK


def test_text_without_full_stops_is_cut_between_words():
    found = split_sentences(pl.Series(["Short. " + "word " * 1000 + "end. Short."]))
    assert [len(sentence.split()) for sentence in found["sentence"]] == [1, *[200] * 5, 1, 1]

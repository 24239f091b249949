"""Questions and answers that passed through pandas or a spreadsheet give the same scores."""

import polars as pl
import pytest

import mmaudit
from mmaudit.sources.questions import read_questions

GOLDS = ["yes", "no", "no", "yes"]


def accuracy(question_ids, answer_ids, golds=GOLDS):
    questions = pl.DataFrame({"id": question_ids, "label": golds})
    answers = pl.DataFrame({"id": answer_ids, "prediction": GOLDS})
    return mmaudit.score_pope(questions, answers).summary()["accuracy"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["008", "009", "099", "100"], [8, 9, 99, 100]),
        ([998, 999, 1000, 1001], ["998", "999", "1,000", "1,001"]),
        ([1, 2, 3, 4], ["1.00", "2.00", "3.00", "4.00"]),
        (["q1", "q2", "q3", "q4"], ["Q1", "q2", "Q3", "Q4"]),
    ],
)
def test_ids_that_a_spreadsheet_respelt(ours, theirs):
    assert accuracy(ours, theirs) == 1


def test_ids_that_differ_only_in_zeros_stay_apart():
    assert accuracy(["1", "01", "2", "3"], ["1", "01", "2", "03"]) == 0.75


@pytest.mark.parametrize("first", [0, 2])
def test_answers_numbered_from_another_start_are_refused(first):
    with pytest.raises(mmaudit.MmauditError, match=f"from 1 to 4, .* from {first} to {first + 3}"):
        accuracy([1, 2, 3, 4], list(range(first, first + 4)))


def test_golds_that_became_floats():
    assert accuracy([1, 2, 3, 4], [1, 2, 3, 4], ["1.0", "0.0", "0.0", "1.0"]) == 1
    questions = pl.DataFrame({"choices": [["x", "y", "z"]] * 2, "answer": ["0.0", "2.0"]})
    assert read_questions(questions).rows["gold_index"].to_list() == [0, 2]


def test_an_empty_column_of_answers_is_no_score():
    rows = pl.DataFrame({"id": [1, 2], "label": ["yes", "no"], "prediction": "", "said": "yes"})
    with pytest.raises(mmaudit.MmauditError, match="nothing in its column 'prediction'"):
        mmaudit.score_pope(rows)


@pytest.mark.parametrize(
    "cell",
    [
        "['a cat' \"it's\"\n 'x, y']",
        "['a cat', \"it's\", 'x, y']",
        '{"text": ["a cat", "it\'s", "x, y"], "label": ["A", "B", "C"]}',
    ],
)
def test_listed_options_are_read_and_rotated(cell):
    questions = pl.DataFrame(
        {"id": [1, 2, 3], "question": "Which?", "choices": cell, "answer": "C"}
    )
    assert read_questions(questions).rows["options"][0].to_list() == ["a cat", "it's", "x, y"]
    blind = pl.DataFrame({"id": [1, 2, 3], "prediction": "A"})
    rows = read_questions(mmaudit.build_mmstar(questions, blind=blind, rotate=True).kept).rows
    assert sorted(rows["gold_index"]) == [0, 1, 2]
    assert {options[gold] for options, gold in rows["options", "gold_index"].rows()} == {"x, y"}

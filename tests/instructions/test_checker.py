"""Attributes and relations, put to a question-answering model."""

import polars as pl
import pytest

import mmaudit
from mmaudit.instructions.cleaning.looking.checkers import MEASURED_CHECKER
from mmaudit.instructions.cleaning.looking.descriptions import descriptions
from mmaudit.mentions import find_mentions, load_vocabulary
from mmaudit.runs import read_manifest
from mmaudit.sources.records import read_rows

VOCABULARY = load_vocabulary()
LABELS = {name: ["cup", "spoon"] for name in ("cup.png", "cups.png", "broken.png")}
LABELS["cat.png"] = ["cat"]
TRUE, DIRECTED = "A spoon is next to a cup.", "The spoon is to the left of the cup."


def test_what_fails_is_corrected_or_removed_and_the_rest_stays(real_photos, tmp_path):
    texts = [
        ("cup.png", f"The cup is green. A purple saucer shines. {TRUE} {DIRECTED}"),
        ("cup.png", "A blue cat sleeps here. There is a metal spoon."),
        (["cup.png", "cups.png"], "There is a green cup."),
        ("broken.png", "There is a green cup."),
    ]
    result = mmaudit.clean_instructions(
        [{"image": image, "caption": text} for image, text in texts],
        annotations=LABELS,
        images=real_photos,
        checker=MEASURED_CHECKER,
        output=tmp_path / "run",
    )
    assert [row["caption"] for row in read_rows(result.cleaned)] == [
        f"A saucer shines. {TRUE} {DIRECTED}",
        "There is a metal spoon.",
        "There is a green cup.",
        "There is a green cup.",
    ]
    assert result.details.select("row", "kind", "action").rows() == [
        (0, "attribute", "sentence removed"),
        (0, "attribute", "corrected"),
        (0, "relation", None),
        (0, "direction", "not checked"),
        (1, "attribute", None),
        (2, "attribute", "not checked"),
    ]
    assert result.unreadable["row"].to_list() == [3]
    second = result.summary()["second_check"]
    assert [second[f"{kind}details"] for kind in ("", "wrong_", "undecided_")] == [4, 2, 2]
    assert [model.role for model in read_manifest(result.run).models] == ["checker"]


def test_a_chat_model_checks_only_with_a_threshold(tiny_vlm, real_photos):
    rows = [{"image": "cup.png", "caption": "There is a green cup."}]
    options = {"annotations": LABELS, "images": real_photos, "checker": tiny_vlm}
    with pytest.raises(mmaudit.MmauditError, match="No threshold is known"):
        mmaudit.clean_instructions(rows, **options)
    details = mmaudit.clean_instructions(rows, checker_threshold=0.5, **options).details
    assert details["finding", "action"].rows() == [("neither yes nor no", "not checked")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A cat is on a dog's bed.", {}),
        ("A cat is on a chair or a couch.", {}),
        ("There is no red bus.", {}),
        ("A man is not riding a horse.", {}),
        ("I see a red umbrella.", {"Is there a red umbrella in the image?": "I see an umbrella."}),
        (
            "Black and white cows graze.",
            {"Are there black and white cows in the image?": "Cows graze."},
        ),
        ("An orange car waits.", {"Is there an orange car in the image?": "A car waits."}),
        ("The bench is wooden.", {"Is there a wooden bench in the image?": None}),
        ("A young man rides a horse.", {"Is the man riding the horse?": None}),
        ("Two cats are lying on top of the bed.", {"Are the cats lying on top of the bed?": None}),
        ("A white man smiles.", {}),
        ("A red or blue car waits.", {}),
        ("A room with a dog on a couch.", {}),
        ("A dog and a cat.", {}),
    ],
)
def test_descriptions_become_questions(text, expected):
    found = find_mentions(pl.Series([text]), VOCABULARY).filter("claim").with_columns(answer="row")
    assert {
        d.claim: d.replacement and text[: d.start] + d.replacement + text[d.end :]
        for d in descriptions(found.to_dicts(), VOCABULARY)
    } == expected

"""Files of released formats. If one of these fails, what users have stored no longer opens."""

import shutil
from pathlib import Path

import mmaudit
from mmaudit.actions import ActionTokenizer
from tests.tiny_models import SMALL_VLM

STORED = Path(__file__).parent / "stored"


def test_answers_of_format_1_are_not_asked_for_again(tmp_path):
    folder = shutil.copytree(STORED / "answers-1", tmp_path / "answers")
    asked = mmaudit.ask(
        folder / "questions.jsonl",
        model=SMALL_VLM,
        max_tokens=2,
        store=folder / "store",
        device="cpu",
    )
    assert (asked.cached, asked.answers["prediction"].to_list()) == (1, ["No,"])


def test_action_bounds_of_format_1_give_the_same_tokens():
    assert ActionTokenizer.load(STORED / "bounds-1").encode([[0.25, 0]]).tolist() == [
        [31808, 31872]
    ]

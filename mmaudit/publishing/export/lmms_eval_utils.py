"""Scores this lmms-eval task as `mmaudit score` does. Written by `mmaudit export` (MIT licence).

A reply that commits to no option is wrong. Each metric is a ratio of sums over the questions.
"""

import importlib.util
import sys
from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any

Record = dict[str, Any]


def _load_parser() -> ModuleType:
    """The package beside this file, under a name that another task's copy does not have."""
    folder = Path(__file__).resolve().parent / "parsing"
    name = f"mmaudit_parsing_{hash(folder) & 0xFFFFFFFF}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


parsing = _load_parser()


def images(doc: Record) -> list[Any]:
    return [image.convert("RGB") for image in doc["images"]]


def score_pope(doc: Record, replies: list[str]) -> dict[str, Record]:
    verdict = parsing.parse_yes_no(replies[0], doc["question"])
    is_yes = doc["gold_index"] == 0
    is_right = verdict == is_yes
    hit, false_alarm = int(is_yes and is_right), int(not is_yes and not is_right)
    return {
        "accuracy": _mean(doc, is_right),
        "precision": {"count": hit, "out_of": hit + false_alarm},
        "recall": {"count": hit, "out_of": int(is_yes)},
        "f1": {"count": 2 * hit, "out_of": hit + false_alarm + is_yes},
        "yes_ratio": _mean(doc, verdict is True),
        "unparsed": _mean(doc, verdict is None),
    }


def score_choices(doc: Record, replies: list[str]) -> dict[str, Record]:
    chosen = parsing.parse_choice(replies[0], tuple(doc["options"]), doc["question"])
    return {
        "accuracy": _mean(doc, chosen == doc["gold_index"]),
        "unparsed": _mean(doc, chosen is None),
    }


def score_mmvp(doc: Record, replies: list[str]) -> dict[str, Record]:
    scores = score_choices(doc, replies)
    return {
        "pair_accuracy": {"pair_id": doc["pair_id"], "count": scores["accuracy"]["count"]},
        "question_accuracy": scores["accuracy"],
        "unparsed": scores["unparsed"],
    }


def _mean(doc: Record, holds: bool) -> Record:
    # lmms-eval makes its standard errors from `score` and `cluster`.
    about = {key: doc[key] for key in ("question_id", "cluster")}
    return about | {"score": int(holds), "count": int(holds), "out_of": 1}


def ratio(records: list[Record]) -> float:
    total = sum(record["out_of"] for record in records)
    return sum(record["count"] for record in records) / total if total else 0.0


def whole_pairs(records: list[Record]) -> float:
    """A pair that `--limit` has cut in two does not count."""
    pairs = defaultdict(list)
    for record in records:
        pairs[record["pair_id"]].append(record["count"])
    return ratio([{"count": all(pair), "out_of": 1} for pair in pairs.values() if len(pair) > 1])

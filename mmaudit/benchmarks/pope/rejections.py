"""Leaving out the questions that a reviewer rejected, without upsetting the balance.

Nothing is drawn again. So the other questions keep their ids, their review and any answers.
"""

from collections import Counter, defaultdict

import polars as pl

from mmaudit.errors import MmauditError
from mmaudit.runs.decisions import REJECTED, Decisions

FOR_BALANCE = "balances a rejected question"

_SIGNS = {"yes": 1, "no": -1}


def question_keys(questions: pl.DataFrame) -> pl.DataFrame:
    return questions.select("image", question="text", answer="label")


def with_reasons(questions: pl.DataFrame, decisions: Decisions) -> pl.DataFrame:
    """Add the `reason` that each question is left out, which is null for one that stays."""
    rows = questions.with_columns(decisions.verdicts(question_keys(questions)))
    evening = [n for split in rows.partition_by("split") for n in _to_even_out(split)]
    return rows.with_columns(
        reason=pl.when(verdict="reject")
        .then(pl.lit(REJECTED))
        .when(pl.col("question_id").is_in(evening))
        .then(pl.lit(FOR_BALANCE))
    ).drop("verdict")


def _to_even_out(split: pl.DataFrame) -> list[int]:
    """The ids to drop, so that no object is less even than it was, and half the answers are yes."""
    before: Counter[str] = Counter()
    surplus: Counter[str] = Counter()
    stock: dict[tuple[str, int], list[int]] = defaultdict(list)
    # Questions are taken from the end, so the accepted ones go last.
    rows = split.sort(pl.col("verdict").is_null(), "question_id")
    for number, name, label, verdict in rows["question_id", "object", "label", "verdict"].rows():
        before[name] += _SIGNS[label]
        if verdict != "reject":
            surplus[name] += _SIGNS[label]
            stock[name, _SIGNS[label]].append(number)
    dropped = []

    def drop_one(name: str) -> None:
        sign = 1 if surplus[name] > 0 else -1
        dropped.append(stock[name, sign].pop())
        surplus[name] -= sign

    for name in sorted(surplus):
        while abs(surplus[name]) > abs(before[name]):
            drop_one(name)
    while total := surplus.total():
        drop_one(max((excess * total, name) for name, excess in surplus.items())[1])
    if not any(stock.values()):
        raise MmauditError(
            f"The review leaves no balanced question in the {split['split'][0]} split. "
            "Accept some, or draw more with a larger --size."
        )
    return dropped

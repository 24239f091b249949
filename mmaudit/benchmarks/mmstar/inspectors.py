"""Asking models the questions without their images, in place of files of answers."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from mmaudit.benchmarks.items import Items
from mmaudit.command import Location
from mmaudit.errors import MmauditError, without_secrets
from mmaudit.models.chat import ChatModel, Decoding, LocalModel, ServedModel
from mmaudit.models.chat.wording import prompts_for
from mmaudit.progress import note
from mmaudit.runs import Run
from mmaudit.sources.answers import Answers, read_answers
from mmaudit.sources.questions import ID
from mmaudit.store import open_store
from mmaudit.store.answers import CachedAnswers, answer_all

_SERVED = re.compile(r"(.+?)@(https?://.+)")


def ask_inspectors(
    items: Items, names: Sequence[str], device: str, store: Location | None, run: Run | None
) -> list[Answers]:
    """Each model's answers, as `ask --image-mode none` gives them. The run keeps a copy."""
    if not names:
        return []
    items.source.table.require("the questions' ids", *ID)
    models = [_open(name, device) for name in names]
    identities = [model.identity() for model in models]
    for model, identity in zip(models, identities, strict=True):
        if identities.count(identity) > 1:
            raise MmauditError(
                f"--inspector names {model.name} twice, and a repeat is no new evidence."
            )
    prompts = prompts_for(items.source)
    rows = items.rows.filter(pl.col("question").is_not_null())
    asked = [("", prompt) for row in rows["row"] if (prompt := prompts[row])]
    found, tables = [], []
    for name in map(without_secrets, names):
        model = models.pop(0)  # so that only one is in memory
        note(f"Inspector {name}")
        cached = CachedAnswers(model, open_store(store))
        replies = answer_all(cached, asked, lambda _: [("", ())], Decoding())
        if all(reply.failure for reply in replies):
            raise MmauditError(f"--inspector {name} answered nothing: {replies[0].failure}.")
        table = rows.select("id").with_columns(
            prediction=pl.Series([reply.text for reply in replies], dtype=pl.String),
            failure=pl.Series([reply.failure for reply in replies], dtype=pl.String),
        )
        found.append(_as_answers(items, name, table))
        tables.append(table.with_columns(inspector=pl.lit(name)))
        if run:
            run.models.append(model.record("inspector"))
    if run:
        run.write_table("inspectors", pl.concat(tables))
    return found


def _open(name: str, device: str) -> ChatModel:
    if served := _SERVED.fullmatch(name):
        return ServedModel(served[1], served[2])
    return LocalModel(name, device=device)


def _as_answers(items: Items, name: str, replies: pl.DataFrame) -> Answers:
    answers = read_answers(replies.rename({"id": str(items.source.id_column)}))
    return replace(
        answers, rest=replace(answers.rest, table=replace(answers.rest.table, name=name))
    )

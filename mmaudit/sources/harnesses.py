"""Flattening the sample logs of lmms-eval. VLMEvalKit's result files are plain tables already."""

import json
from dataclasses import replace
from typing import Any

from mmaudit.sources.records import Row
from mmaudit.sources.tables import Table, frame_of_records

LMMS_EVAL_COLUMNS = ("doc_id", "filtered_resps")


def unpack_lmms_eval(table: Table) -> Table:
    """Give a `--log_samples` file the usual columns. Any other table comes back as it is.

    Older releases log the dataset's row as `doc`. Newer ones keep only the prompt (`input`),
    the gold (`target`), and whatever the task put in its metrics.
    """
    if not set(LMMS_EVAL_COLUMNS) <= set(table.rows.columns):
        return table
    samples = [_flatten(sample) for sample in table.rows.iter_rows(named=True)]
    return replace(table, rows=frame_of_records(table.name, samples))


def _flatten(sample: Row) -> Row:
    row: Row = {"doc_id": sample["doc_id"], "target": sample.get("target")}
    row["input"] = sample.get("input") or _first(sample.get("arguments"))
    if doc := _object(sample.get("doc")):
        row |= doc
    else:
        row["images"] = sample.get("input_media")
        for name, value in sample.items():
            metric = _object(value) if name not in ("input", "filtered_resps", "resps") else {}
            if "question_id" in metric:
                row["question_id"] = metric["question_id"]
            elif name == "mmvp_accuracy" and isinstance(metric.get("index"), int):
                row["question_id"] = metric["index"] + 1  # logged from 0
            if "l2_category" in metric and name != "average":
                row["category"] = name  # MMStar names the metric after the category
    # `resps` is the model's own text, and is left out where no filter changed it.
    row["prediction"] = _first(sample.get("resps") or sample["filtered_resps"])
    return row


def _decoded(value: Any, opening: str | tuple[str, ...]) -> Any:
    """Nested values come from the table as JSON."""
    if isinstance(value, str) and value.startswith(opening):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def _object(value: Any) -> Row:
    value = _decoded(value, "{")
    return value if isinstance(value, dict) else {}


def _first(value: Any) -> Any:
    value = _decoded(value, ('["', "[["))
    while isinstance(value, list):
        value = value[0] if value else None
    return value

"""The `detokenize-actions` command."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmaudit.actions.reading import Columns, read_steps
from mmaudit.actions.steps import ColumnOption, finish_run, skipped_steps, with_gaps
from mmaudit.actions.tokenizer import BINS, ActionTokenizer, Floats
from mmaudit.command import Input, Location, Output, Result, command
from mmaudit.reports import count, render
from mmaudit.runs import new_run


@dataclass(frozen=True, kw_only=True)
class DecodedActions(Result):
    """An action for each row of tokens."""

    actions: Floats
    """NaN in a row that was skipped."""
    ends: NDArray[np.bool_] | None
    skipped: pl.DataFrame

    def summary(self) -> dict[str, Any]:
        return {"steps": len(self.actions) - self.skipped.height, "skipped": self.skipped.height}

    def describe(self) -> str:
        steps, skipped = self.summary().values()
        return f"Decoded {count(steps, 'step')}, and skipped {skipped:,}."


@command
def detokenize_actions(
    data: Annotated[Any, Input("Token ids, a row for each step: Parquet or .npy.", many=True)],
    *,
    bounds: Annotated[Location, Input("The bounds.json of tokenize-actions, or its run.")],
    output: Annotated[Location | None, Output()] = None,
    column: ColumnOption = (),
) -> DecodedActions:
    """Turn action tokens back into actions, each at the centre of its bin."""
    with new_run(output) as run:
        tokenizer = ActionTokenizer.load(bounds)
        steps = read_steps(data, Columns(column, ("tokens", "token_ids")))
        usable, size = tokenizer.is_valid(steps.values), tokenizer.vocab_size
        skipped = skipped_steps(usable, f"not an action's tokens, from {size - BINS} to {size - 1}")
        tokens = steps.values[usable]
        columns: dict[str, NDArray[Any]] = {
            "row": np.flatnonzero(usable),
            "action": tokenizer.decode(tokens),
        }
        ends = None
        if tokenizer.end_token:
            columns["is_last"] = tokenizer.ends(tokens)
            ends = with_gaps(columns["is_last"][:, None], usable, False)[:, 0]
        actions = with_gaps(columns["action"], usable, np.nan)
        path = run.path if run else None
        result = DecodedActions(run=path, actions=actions, ends=ends, skipped=skipped)
        if run:
            np.save(run.file("actions.npy"), actions)
            report = render("actions/decoded.html", r=result)
            table = pl.DataFrame(columns)
            finish_run(run, result, "actions", table, skipped, steps.files, bounds, report)
    return result

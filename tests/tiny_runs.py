"""The smallest command that writes a run."""

from dataclasses import dataclass
from typing import Annotated

from mmaudit.command import Location, Option, Output, Result, command
from mmaudit.runs import Counts, new_run


@dataclass(frozen=True)
class Written(Result):
    def summary(self):
        return {}

    def describe(self):
        return ""


@command
def write_run(
    text: Annotated[str, Option("")], *, output: Annotated[Location, Output()]
) -> Written:
    """One file has the same name in every such run, and one is named by `text`."""
    with new_run(output) as run:
        for name in ("same.txt", f"{text}/own.txt"):
            run.file(name).write_text(text)
        run.finish(result := Written(run=run.path), counts=Counts(0, 0, 0), report=text)
    return result

"""What a Python block may use without having made it: the things that a reader would bring."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import numpy as np

import mmaudit
from mmaudit import command, runs
from tests.manual.workspace import instructions
from tests.tiny_models import SMALL_VLM, picture


def _model():
    import transformers

    return transformers.AutoModelForImageTextToText.from_pretrained(
        SMALL_VLM, local_files_only=True
    )


def _inputs():
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(SMALL_VLM, local_files_only=True)
    return processor(text="<image>What is it?", images=[picture(0)], return_tensors="pt")


GIVEN = {
    "mmaudit": lambda: mmaudit,
    "actions": lambda: np.zeros((3, 7)),
    "dataset": lambda: import_module("datasets").Dataset.from_list(instructions()),
    "files": lambda: ["instances.json", "captions.json"],
    "image": lambda: picture(0),
    "inputs": _inputs,
    "model": _model,
    "path_that_embed_printed": lambda: next(Path("store").glob("*/corpora/*.parquet")),
    # The outline of a new command
    "Annotated": lambda: Annotated,
    "command": lambda: command.command,
    "Input": lambda: command.Input,
    "Location": lambda: command.Location,
    "new_run": lambda: runs.new_run,
    "Option": lambda: command.Option,
    "Output": lambda: command.Output,
    "RowCount": lambda: command.Result,
}

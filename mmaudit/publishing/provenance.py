"""How a dataset was made, in a form that may be published."""

import os
from collections.abc import Callable, Iterable

import msgspec

from mmaudit.errors import MmauditError
from mmaudit.publishing.privacy import public_record
from mmaudit.runs import Manifest, TableRecord
from mmaudit.runs.dataset import Dataset, DatasetRow, content_id
from mmaudit.runs.manifest import StepRecord

# Where things were written says nothing about what they are.
_PLACES = ("output", "store")


def checked_content_id(
    dataset: Dataset, rows: Callable[[TableRecord], Iterable[DatasetRow]]
) -> str:
    """The content id of `rows`, which for a release must be the one that it was given."""
    found, release = content_id(dataset, rows), dataset.manifest.release
    if release and release.content_id != found:
        raise MmauditError(f"{dataset.run} no longer has its content id. See `mmaudit verify`.")
    return found


def public_steps(manifest: Manifest) -> list[StepRecord]:
    """A release's steps, or else the run itself as one step."""
    own = StepRecord(
        name=manifest.command.replace("_", "-"),
        command=manifest.command,
        options=manifest.options,
        inputs=manifest.inputs,
        models=manifest.models,
        counts=manifest.counts,
        summary=manifest.summary,
    )
    return [_public(step) for step in (manifest.release.steps if manifest.release else [own])]


def _public(step: StepRecord) -> StepRecord:
    record = msgspec.to_builtins(step)
    record["options"] = {key: value for key, value in step.options.items() if key not in _PLACES}
    hub_names = {model.name for model in step.models if _is_on_hub(model.name)}
    return msgspec.convert(public_record(record, hub_names), StepRecord)


def _is_on_hub(model: str) -> bool:
    is_plain = model.count("/") == 1 and model[0].isalnum() and "\\" not in model
    return is_plain and not os.path.exists(model)  # noqa: PTH110

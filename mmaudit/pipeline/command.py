"""The `run` command."""

from collections.abc import Sequence
from typing import Annotated

from mmaudit.atomic import is_partial
from mmaudit.command import Input, Location, Option, Output, command
from mmaudit.pipeline.plan import read_plan
from mmaudit.pipeline.recipes import find_pipeline, recipes
from mmaudit.pipeline.result import PipelineRun
from mmaudit.pipeline.reviews import adopt_decisions
from mmaudit.pipeline.runner import Runner
from mmaudit.remote.runs import local_copy
from mmaudit.runs import read_manifest
from mmaudit.runs.destination import REUSE, check_replaceable, recover, sole_writer
from mmaudit.sources.files import local_path


@command
def run(
    pipeline: Annotated[
        Location,
        Input(f"A YAML file with a name, a version and steps, or one of {', '.join(recipes())}."),
    ],
    *,
    output: Annotated[
        Location | None,
        Output("Folder or URL for the release. By default NAME-VERSION.", required=False),
    ] = None,
    steps: Annotated[
        Location | None,
        Input("Folder for the steps' runs. By default NAME-steps, beside a local -o."),
    ] = None,
    set: Annotated[
        Sequence[str], Option("NAME=VALUE, for one of its variables. Repeat a NAME for a list.")
    ] = (),
    review: Annotated[
        Location | None, Input("A release whose review decisions apply, besides those in -o.")
    ] = None,
) -> PipelineRun:
    """Run a pipeline's steps, and make a release of the dataset that they build.

    The whole file is checked first. A finished step is reused if nothing that it read has changed.
    """
    pipeline = find_pipeline(pipeline)
    plan = read_plan(pipeline, set, output, steps)
    inputs = [pipeline, *(location for step in plan.building for location in step.locations())]
    recover(plan.output)
    replaced = check_replaceable(plan.output, inputs)
    if earlier := replaced.release if replaced else None:
        local_copy(plan.output)

    records = plan.steps_folder / REUSE
    with sole_writer(plan.steps_folder, records):
        for leftover in records.iterdir():
            if is_partial(leftover.name):
                leftover.unlink()
        for step in plan.steps:
            recover(step.folder)
        for reviewed in filter(None, (plan.output if earlier else None, review)):
            adopt_decisions(local_path(reviewed), plan.building)
        runner = Runner(plan, records)
        runner.run()

    is_released = not any(step.failure for step in runner.outcomes[: len(plan.building)])
    release = read_manifest(plan.output).release if is_released else None
    is_replaced = earlier and release and earlier.content_id != release.content_id
    return PipelineRun(
        run=plan.output if release else None,
        steps=runner.outcomes,
        steps_folder=plan.steps_folder,
        release=release,
        replaced=earlier if is_replaced else None,
    )

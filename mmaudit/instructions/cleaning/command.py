"""The `clean-instructions` command."""

from contextlib import ExitStack, closing
from typing import Annotated, Any

from mmaudit.command import Input, Location, Locations, Option, Output, as_list, command
from mmaudit.errors import MmauditError
from mmaudit.instructions.cleaning.batches import TABLES, Cleaner, Mode
from mmaudit.instructions.cleaning.report import Findings
from mmaudit.instructions.cleaning.result import CleanedInstructions, Totals
from mmaudit.instructions.cleaning.tables import SpooledTable
from mmaudit.instructions.cleaning.threads import map_ahead, tuned_for_batches
from mmaudit.instructions.inputs import add_inputs, nothing_checked, open_rows
from mmaudit.mentions import KnownObjects
from mmaudit.progress import note, progress
from mmaudit.runs import Counts, ImageColumn, Run, TableRecord, decisions_for, new_run
from mmaudit.runs.decisions import ReviewOption
from mmaudit.sources.annotations import Annotations, read_annotations
from mmaudit.sources.conversations import WRAPPERS, Fields
from mmaudit.sources.files import is_remote, local_path
from mmaudit.sources.records import source_name
from mmaudit.sources.records.rewriter import Rewriter


@command
def clean_instructions(
    data: Annotated[Any, Input("Instruction rows: JSON, JSON Lines, Parquet or a saved dataset.")],
    *,
    annotations: Annotated[
        Locations | Annotations, Input("Object annotations. Repeat for several files.", many=True)
    ],
    output: Annotated[Location | None, Output()] = None,
    images: Annotated[Location | None, Input("Root of the images, for the report.")] = None,
    mode: Annotated[Mode, Option("What a flag does to its row.")] = "remove-sentences",
    remove_short: Annotated[
        bool, Option("Act on flags in short answers and region descriptions too.")
    ] = False,
    fail_above: Annotated[
        float | None, Option("Exit with 1 if more of the checked rows are flagged.", min=0, max=1)
    ] = None,
    vocabulary: Annotated[
        Locations | None, Input("A TOML file of further words for the categories.", many=True)
    ] = None,
    image_field: Annotated[str | None, Option("The field with the image's name or id.")] = None,
    turns_field: Annotated[str | None, Option("The field with the list of turns.")] = None,
    question_field: Annotated[str | None, Option("The field with a flat row's question.")] = None,
    answer_field: Annotated[str | None, Option("The field with a flat row's answer.")] = None,
    review: ReviewOption = None,
) -> CleanedInstructions:
    """Remove the sentences that claim objects which are not in the image.

    The cleaned dataset has the input's format and layout. Rows that cannot be checked pass
    through unchanged, and are listed with the reason.
    """
    fields = Fields(image_field, turns_field, question_field, answer_field)
    if images is not None and not is_remote(images) and not local_path(images).is_dir():
        raise MmauditError(f"--images {images} is not a folder. Name the root of the images.")
    with new_run(output) as run, tuned_for_batches():
        first_row, batches = open_rows(data)
        decisions = decisions_for(run, "flag", review)
        note("Reading annotations")
        labels = read_annotations(annotations)
        known = KnownObjects(labels, as_list(vocabulary))
        cleaner = Cleaner(known, fields, mode, remove_short, decisions)
        if run:
            add_inputs(run, data, labels, as_list(vocabulary))

        totals, findings = Totals(), Findings(labels, fields)
        with ExitStack() as stack:
            advance = stack.enter_context(progress("Checking rows"))
            tables = {name: stack.enter_context(closing(SpooledTable())) for name in TABLES}
            rewriter = None
            if run:
                rewriter = stack.enter_context(Rewriter(data, lambda e: run.file(f"cleaned{e}")))
            for cleaned in stack.enter_context(closing(map_ahead(cleaner.clean, batches))):
                totals.add(cleaned)
                for name, table in tables.items():
                    table.append(cleaned.tables[name])
                if rewriter:
                    rewriter.write(cleaned.batch, cleaned.changes)
                    findings.add(cleaned)
                advance(len(cleaned.batch))
        if not totals.checked_rows:
            raise nothing_checked(source_name(data), totals.skipped, first_row, fields, labels)

        categories = {*labels.label_sets["category"], *labels.negatives["category"].unique()}
        result = CleanedInstructions(
            run=run.path if run else None,
            cleaned=run.path / rewriter.path.name if run and rewriter else None,
            mode=mode,
            fail_above=fail_above,
            totals=totals,
            categories=len(categories),
            _tables=tables,
        )
        if run and rewriter:
            _declare(run, rewriter.path.name, image_field, images)
            for name, table in tables.items():
                table.save(run.file(f"{name}.parquet"))
            kept = totals.checked_rows - totals.dropped_rows
            run.finish(
                result,
                counts=Counts(kept, totals.dropped_rows, totals.skipped.total()),
                report=findings.render(result, source_name(data), images),
            )
    return result


def _declare(run: Run, file: str, image_field: str | None, images: Location | None) -> None:
    table = TableRecord(
        "cleaned",
        file,
        source="data",
        images=[ImageColumn(image_field)],
        key=["id"],
        dropped_rows="dropped.parquet",
        within=list(WRAPPERS),
    )
    run.declare("instructions", table, images=images)

"""Rows with their false claims flagged, for the commands that build on a cleaning."""

from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import polars as pl

from mmaudit.command import Location, as_list
from mmaudit.executors import run_tasks
from mmaudit.instructions import inputs
from mmaudit.instructions.cleaning.batches import CleanedBatch, Cleaner
from mmaudit.instructions.cleaning.looking.pictures import Pictures
from mmaudit.instructions.cleaning.looking.settings import Looking
from mmaudit.mentions import KnownObjects
from mmaudit.progress import progress
from mmaudit.runs import Run
from mmaudit.runs.decisions import Decisions
from mmaudit.sources.annotations import read_annotations
from mmaudit.sources.conversations import Fields
from mmaudit.sources.records import source_name

# One batch's Python runs while another's polars does. More threads would only wait for the GIL.
_THREADS = 2


class FlaggedRows:
    rows: int
    skipped: pl.DataFrame
    """Both are known once `batches` has ended."""

    def __init__(
        self,
        data: Any,
        annotations: Any,
        vocabulary: Any,
        fields: Fields,
        decisions: Decisions,
        looking: Looking | None = None,
        images: Location | None = None,
    ) -> None:
        self._data, self._vocabulary, self._fields = data, as_list(vocabulary), fields
        self._first_row, self._batches = inputs.open_rows(data)
        self.labels = read_annotations(annotations)
        self.known = KnownObjects(self.labels, self._vocabulary)
        pictures = Pictures(images, fields, self.labels)
        check = looking.second_check(self.known, pictures) if looking else None
        self._cleaner = Cleaner(self.known, fields, "flag-only", False, decisions, check)

    def batches(self, task: str) -> Iterator[CleanedBatch]:
        """Refuses, at the end, data of which no row could be checked."""
        self.rows, skipped = 0, []
        # A detector uses every core, and shows its own progress.
        is_looking = self._cleaner.second_check is not None
        threads = 0 if is_looking else _THREADS
        with nullcontext() if is_looking else progress(task) as advance:
            for checked in run_tasks(self._cleaner.clean, self._batches, threads=threads):
                yield checked
                skipped.append(checked.tables["skipped"])
                self.rows += len(checked.batch)
                if advance:
                    advance(len(checked.batch))
        self.skipped = pl.concat(skipped)
        if self.skipped.height == self.rows:
            name, reasons = source_name(self._data), Counter(self.skipped["reason"])
            raise inputs.nothing_checked(name, reasons, self._first_row, self._fields, self.labels)

    def add_inputs(self, run: Run) -> None:
        inputs.add_inputs(run, self._data, self.labels, self._vocabulary)

"""The builders' `--against`: leaving out what a training set has too."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from mmaudit.command import Location, as_list
from mmaudit.copies.options import SMALL_ENCODER
from mmaudit.errors import MmauditError
from mmaudit.hardware import check_device
from mmaudit.runs import Run

if TYPE_CHECKING:
    from mmaudit.copies.leaks import Leaks

LEAKED = "in the training data"


@dataclass(frozen=True)
class Against:
    sources: Any
    images: Location | None
    genome: Location | None
    store: Location | None
    device: str

    def check(self, rows: pl.DataFrame, root: Location | None, run: Run | None) -> "Leaks | None":
        """The leaks among `rows`, whose images are under `root`. None without a training set."""
        if not as_list(self.sources):
            if self.images or self.genome:
                raise MmauditError("--against-images and --genome need --against. Add it.")
            return None
        from mmaudit.copies.finder import LeakFinder
        from mmaudit.copies.sides import Side

        check_device(self.device)
        finder = LeakFinder(SMALL_ENCODER, self.store, self.device, self.genome)
        leaks = finder.find(Side(rows, root), Side.each(self.sources, self.images))
        if run:
            leaks.record(run)
            run.write_table("unchecked", leaks.skipped)
        return leaks

"""What the second check found, in figures."""

from dataclasses import dataclass

import polars as pl

from mmaudit.instructions.cleaning.batches import CleanedBatch
from mmaudit.instructions.cleaning.looking.check import Looked, SecondCheck
from mmaudit.instructions.cleaning.looking.details import CORRECTED, UNDECIDED
from mmaudit.reports import count


@dataclass
class SecondTotals:
    detector: str | None = None
    threshold: float | None = None
    seen: int = 0
    """Claims that the detector bore out."""
    unknown_to_detector: int = 0
    """Flags of categories that it has no label for."""
    unreadable_rows: int = 0
    details: int = 0
    wrong_details: int = 0
    corrected_details: int = 0
    undecided_details: int = 0

    @classmethod
    def of(cls, check: SecondCheck) -> "SecondTotals":
        presence = check.presence
        return cls(presence.sight.detector.model.name, presence.threshold) if presence else cls()

    def add(self, cleaned: CleanedBatch, looked: Looked) -> None:
        listed = cleaned.tables["details"]["action"]
        actions = listed.filter(listed.ne_missing(UNDECIDED))
        self.undecided_details += len(listed) - len(actions)
        self.seen += looked.seen
        if "score" in cleaned.flags.columns:
            is_read = ~pl.col("index").is_in(list(looked.unreadable))
            asked = cleaned.flags.filter(is_read, ~pl.col("is_accepted"))
            self.unknown_to_detector += asked["score"].null_count()
        self.unreadable_rows += len(looked.unreadable)
        self.details += len(actions)
        self.wrong_details += actions.count()
        self.corrected_details += int((actions == CORRECTED).sum())

    def describe(self) -> list[str]:
        lines = []
        if self.detector:
            lines.append(
                f"The detector ({self.detector}, from a score of {self.threshold}) "
                f"bore out {count(self.seen, 'claim')}."
            )
        if self.details:
            lines.append(
                f"Checked {count(self.details, 'detail')}: {self.wrong_details:,} wrong, of "
                f"which {self.corrected_details:,} corrected."
            )
        if self.undecided_details:
            details = count(self.undecided_details, "detail")
            lines.append(f"Not checked: {details}, on which the checker could not decide.")
        if self.unknown_to_detector:
            flags = count(self.unknown_to_detector, "flag")
            lines.append(f"Not looked for: {flags}, for which the detector has no label.")
        if self.unreadable_rows:
            lines.append(
                f"Not looked at: {count(self.unreadable_rows, 'row')} whose image is missing or "
                "unreadable (unreadable.parquet). Their flags are spared. Check --images."
            )
        return lines

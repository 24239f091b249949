"""The second check of a batch: the detector beside the annotations, or in their place."""

from dataclasses import dataclass, replace

import polars as pl

from mmaudit.instructions.cleaning.looking.counts import check_count
from mmaudit.instructions.cleaning.looking.details import Detail
from mmaudit.instructions.cleaning.looking.presence import OTHER_SEEN, SEEN, Presence
from mmaudit.instructions.cleaning.screening import Screened, with_reasons
from mmaudit.sources.records import Batch


@dataclass(frozen=True)
class Looked:
    screened: Screened
    mentions: pl.DataFrame
    seen: int
    """How many claims the detector bore out."""
    unreadable: dict[int, str]
    """The rows that have only the annotations' word, and why."""
    details: list[Detail]


@dataclass(frozen=True)
class SecondCheck:
    presence: Presence
    checks_counts: bool

    def check(self, batch: Batch, screened: Screened, mentions: pl.DataFrame) -> Looked:
        presence = self.presence
        flags = mentions.filter("claim", ~pl.col("is_accepted"))
        rows = (screened.images if presence.is_alone else flags)["index"].unique(
            maintain_order=True
        )
        mentions = mentions.with_columns(said="reason")
        mentions, unreadable = presence.look(batch, mentions, rows)
        seen = mentions.filter(reason=SEEN)
        if not presence.is_alone:
            return Looked(screened, mentions, seen.height, unreadable, [])

        skipped = pl.concat([screened.skipped, with_reasons(unreadable)]).sort("index")
        mentions = mentions.filter(
            ~pl.col("index").is_in(list(unreadable)), ~pl.col("reason").is_in([SEEN, OTHER_SEEN])
        )
        questions = screened.answers["question"]
        counts = (
            check_count(one, questions[one["answer"]], presence.vocabulary, presence.thresholds)
            for one in (seen.to_dicts() if self.checks_counts else ())
        )
        details = [count for count in counts if count]
        return Looked(replace(screened, skipped=skipped), mentions, seen.height, {}, details)

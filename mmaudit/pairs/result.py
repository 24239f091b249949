"""What `mine_blind_pairs` returns."""

import functools
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from mmaudit.command import Result
from mmaudit.pairs.ranking import Pairs, as_table
from mmaudit.pairs.recall import Recall
from mmaudit.parallel import slices
from mmaudit.reports import count
from mmaudit.runs.writer import write_parquet
from mmaudit.sources.row_file import RowFile

_PAIRS_AT_ONCE = 1 << 19


class PairTable:
    """The pairs, which stay on disk if they are many, with the `ids` of their images."""

    def __init__(self, ranked: RowFile | Pairs, ids: pl.DataFrame) -> None:
        self._ranked, self._ids = ranked, ids.select("id_a", "id_b")

    def __len__(self) -> int:
        return len(self._ranked)

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a result can be copied, or sent to another process."""
        return PairTable, (self._ranked[:], self._ids)

    def batches(self) -> Iterator[pl.DataFrame]:
        """At least one."""
        for part in slices(max(1, len(self)), _PAIRS_AT_ONCE):
            pairs = as_table(self._ranked[part])
            ids = (self._ids[f"id_{side}"].gather(pairs[side]) for side in "ab")
            yield pl.DataFrame([*ids, pairs["clip_cosine"], pairs["ssl_cosine"]])

    def write(self, path: Path) -> None:
        if len(self) <= _PAIRS_AT_ONCE:  # spares loading pyarrow
            write_parquet(path, self.whole)
            return
        from pyarrow.parquet import ParquetWriter

        tables = (batch.to_arrow() for batch in self.batches())
        first = next(tables)
        with (
            path.open("wb") as file,
            ParquetWriter(file, first.schema, compression="zstd", use_dictionary=False) as writer,
        ):
            for table in chain([first], tables):
                writer.write_table(table)

    @functools.cached_property
    def whole(self) -> pl.DataFrame:
        return pl.concat(self.batches())


@dataclass(frozen=True, kw_only=True)
class BlindPairs(Result):
    """Image pairs that the contrastive encoder confuses and the self-supervised one tells apart."""

    table: PairTable
    """For more pairs than fit in memory: `len(table)` and `table.batches()`."""
    duplicates: pl.DataFrame
    """id, duplicate_of, sha256, side."""
    skipped: pl.DataFrame
    images: int
    """The distinct images that were compared."""
    clip_min: float
    ssl_max: float
    settled_within: tuple[float, float]
    """Every pair within these looser thresholds was decided by fp32 vectors."""
    encoded: dict[str, dict[str, int]]
    """For `clip` and `ssl`, the images that this call encoded, by precision."""
    recall: tuple[Recall, ...] = ()
    """Empty if the search was exact."""

    @property
    def pairs(self) -> pl.DataFrame:
        """id_a, id_b, clip_cosine, ssl_cosine; the widest gap between the cosines first."""
        return self.table.whole

    def summary(self) -> dict[str, Any]:
        return {
            "pairs": len(self.table),
            "images": self.images,
            "duplicates": self.duplicates.height,
            "skipped": self.skipped.height,
            "clip_min": self.clip_min,
            "ssl_max": self.ssl_max,
            "settled_within": self.settled_within,
            "encoded": self.encoded,
            "recall": [asdict(recall) for recall in self.recall],
        }

    def describe(self) -> str:
        lines = [
            f"{count(len(self.table), 'blind pair')} among {count(self.images, 'image')} "
            f"(contrastive cosine above {self.clip_min}, self-supervised below {self.ssl_max})."
        ]
        lines += [recall.describe() for recall in self.recall]
        if self.duplicates.height:
            copies = count(self.duplicates.height, "identical copy", "identical copies")
            lines.append(f"Left out {copies}: see duplicates.parquet.")
        if self.skipped.height:
            lines.append(f"Could not read {self.skipped.height:,}: see skipped.parquet.")
        if not self.table:
            lines.append("The report shows the nearest misses, and what other thresholds give.")
        return "\n".join(lines)

"""What `mine_blind_pairs` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from mmaudit.command import Result
from mmaudit.reports import count


@dataclass(frozen=True, kw_only=True)
class BlindPairs(Result):
    """Image pairs that the contrastive encoder confuses and the self-supervised one tells apart."""

    pairs: pl.DataFrame
    """id_a, id_b, clip_cosine, ssl_cosine; the widest gap between the cosines first."""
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

    def summary(self) -> dict[str, Any]:
        return {
            "pairs": self.pairs.height,
            "images": self.images,
            "duplicates": self.duplicates.height,
            "skipped": self.skipped.height,
            "clip_min": self.clip_min,
            "ssl_max": self.ssl_max,
            "settled_within": self.settled_within,
            "encoded": self.encoded,
        }

    def describe(self) -> str:
        lines = [
            f"{count(self.pairs.height, 'blind pair')} among {count(self.images, 'image')} "
            f"(contrastive cosine above {self.clip_min}, self-supervised below {self.ssl_max})."
        ]
        if self.duplicates.height:
            copies = count(self.duplicates.height, "identical copy", "identical copies")
            lines.append(f"Left out {copies}: see duplicates.parquet.")
        if self.skipped.height:
            lines.append(f"Could not read {self.skipped.height:,}: see skipped.parquet.")
        if self.pairs.is_empty():
            lines.append("The report shows the nearest misses, and what other thresholds give.")
        return "\n".join(lines)

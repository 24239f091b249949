"""Finding the blind pairs while encoding as little as possible.

Every image gets a rough contrastive vector. Only one with a close neighbour gets a rough
self-supervised vector, and only one still in a possible pair is encoded again in fp32.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mmaudit.pairs.sides import Sides
from mmaudit.pairs.survey import Survey, Thresholds, survey
from mmaudit.search import Rows, Vectors
from mmaudit.sources.corpus import Corpus
from mmaudit.store import CachedEncoder

_MISS_BAND = 0.01  # pairs this far under the contrastive threshold are always surveyed
_SAMPLE_IMAGES = 4096
_SMALL_MODEL_BYTES = 200 << 20


@dataclass(frozen=True)
class Findings:
    blind: pl.DataFrame
    """As in `Survey`, and always from fp32 vectors."""
    context: Survey
    """For the report. Its cosines outside the thresholds are rough if `margins` is wider."""
    margins: Thresholds
    """The bounds within which every pair was settled in fp32."""
    sampled_images: int | None = None
    """Set if `context` covers only a sample of the images."""


def mine_vectors(clip: Vectors, ssl: Vectors, thresholds: Thresholds, device: str) -> Findings:
    sides, rows = Sides.both(len(clip)), np.arange(len(clip))
    floor = thresholds.clip_min - _MISS_BAND
    if len(clip) <= _SAMPLE_IMAGES:  # a wider view costs nothing here
        floor = min(floor, _closest(clip, sides, max(16, len(clip) // 2))[1])
    found = survey(clip, ssl, sides, rows, thresholds, floor, device)
    if found.seen or len(clip) <= _SAMPLE_IMAGES:
        return Findings(found.blind, found, thresholds)
    rows, floor = _closest(clip, sides, _SAMPLE_IMAGES // 4)
    context = survey(clip[rows], ssl[rows], sides[rows], rows, thresholds, floor, device)
    return Findings(found.blind, context, thresholds, _SAMPLE_IMAGES)


def _closest(clip: Vectors, sides: Sides, wanted: int) -> tuple[Rows, float]:
    """About `wanted` images of a sample, and the cosine above which they have all its pairs."""
    sample = clip.sample(_SAMPLE_IMAGES)
    best = sides[sample].best_cosines(clip[sample])
    floor = float(np.sort(best)[-min(wanted, len(best))]) - 1e-5
    return sample[best > floor], max(floor, -1)


@dataclass(frozen=True)
class ImageMiner:
    corpora: list[Corpus]
    """The corpus, then what it is mined against, if anything. `clip` has scanned them."""
    images: pl.DataFrame
    """One row for each distinct image, with `corpus`, its position in `corpora`."""
    sides: Sides
    clip: CachedEncoder
    ssl: CachedEncoder
    thresholds: Thresholds
    device: str

    def mine(self) -> Findings:
        everything = np.arange(self.images.height)
        # Settling measures more errors. If they outgrow the margins, widen those and go again.
        while True:
            clip_angle = self.clip.allowance(self._hashes(everything))
            clip_min = self.thresholds.widened(clip_angle, 0).clip_min
            floor = min(clip_min, self.thresholds.clip_min - _MISS_BAND)
            close = self._paired(everything, Thresholds(floor, np.inf))
            self._ensure(self.ssl, close, exact=False)
            ssl_angle = self.ssl.allowance(self._hashes(close))
            margins = self.thresholds.widened(clip_angle, ssl_angle)

            suspects = self._paired(close, margins) if clip_angle or ssl_angle else close
            self._ensure(self.clip, suspects, exact=True)
            if ssl_angle:
                suspects = self._paired(suspects, self.thresholds.widened(0, ssl_angle))
                self._ensure(self.ssl, suspects, exact=True)
            if (
                self.clip.allowance(self._hashes(everything)) <= clip_angle
                and self.ssl.allowance(self._hashes(close)) <= ssl_angle
            ):
                break

        context = self._survey(close, floor)
        blind = context.blind
        if len(suspects) < len(close):
            blind = self._survey(suspects, self.thresholds.clip_min).blind
        if blind.is_empty():
            return self._look_further(Findings(blind, context, margins), close)
        return Findings(blind, context, margins)

    def _look_further(self, findings: Findings, close: Rows) -> Findings:
        """Give the report the closest pairs that there are, at a small share of the run's cost."""
        total = self.images.height
        is_small = self.ssl.model.weights.stat().st_size < _SMALL_MODEL_BYTES
        affordable = int(np.clip(total // 25, 48 if is_small else 8, 200))
        is_sample = total > _SAMPLE_IMAGES
        if len(close) >= (1 if is_sample else affordable):
            return findings
        rows, floor = _closest(self.clip.vectors(self.images["sha256"]), self.sides, affordable)
        if floor >= findings.context.floor:
            return findings
        self._ensure(self.ssl, rows, exact=False)
        sampled = _SAMPLE_IMAGES if is_sample else None
        return Findings(findings.blind, self._survey(rows, floor), findings.margins, sampled)

    def _hashes(self, rows: Rows) -> pl.Series:
        return self.images["sha256"].gather(rows)

    def _ensure(self, encoder: CachedEncoder, rows: Rows, *, exact: bool) -> None:
        images = self.images[rows]
        parts = [(corpus, images.filter(corpus=k)) for k, corpus in enumerate(self.corpora)]
        encoder.ensure(parts, exact=exact)

    def _paired(self, rows: Rows, bounds: Thresholds) -> Rows:
        """Those of `rows` that are in a pair within `bounds`, by the best vectors so far."""
        clip = self.clip.vectors(self._hashes(rows))
        ssl = self.ssl.vectors(self._hashes(rows)) if np.isfinite(bounds.ssl_max) else None
        paired = np.zeros(len(rows), dtype=bool)
        for matches in self.sides[rows].join(clip, bounds.clip_min, self.device):
            tile = matches.tile
            if ssl is not None:
                tile = tile.where(tile.cosines(ssl, ssl) < np.float32(bounds.ssl_max))
            paired[tile.left_rows[tile.i]] = paired[tile.right_rows[tile.j]] = True
        return rows[paired]

    def _survey(self, rows: Rows, floor: float) -> Survey:
        clip, ssl = (encoder.vectors(self._hashes(rows)) for encoder in (self.clip, self.ssl))
        return survey(clip, ssl, self.sides[rows], rows, self.thresholds, floor, self.device)

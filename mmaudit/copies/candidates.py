"""Which training images are worth comparing with each benchmark image, best first."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl

from mmaudit.copies.pixels.picture import Array
from mmaudit.copies.pixels.sketches import likeness, sketch
from mmaudit.copies.pixels.tasks import run_pixel_tasks
from mmaudit.parallel import batched
from mmaudit.progress import progress
from mmaudit.search import Vectors, threshold_join

Files = Iterable[tuple[int, bytes]]
Reader = Callable[[pl.Series], Iterator[tuple[int, bytes]]]
"""The bytes of a side's distinct images, by their numbers and in any order."""

FLOOR = 0.35
MOST_CANDIDATES = 96
ROUND = 12
"""Candidates that are compared at a time, from each ranking."""

_CROWDED, _IN_CROWD = 0.75, 0.5
_WAITING_PAIRS = 2_000_000
_SKETCHES_AT_ONCE = 64
_RIVALS, _MOST_DECOYS = 3, 300
_PAIRS = pl.Schema({"ours": pl.Int64, "theirs": pl.Int64, "likeness": pl.Float32})


def find_candidates(
    ours: Vectors, theirs: Vectors, read_ours: Reader, read_theirs: Reader, device: str
) -> pl.DataFrame:
    """ours, theirs, and the `round` in which to compare them."""
    nearest = _Best(len(ours))
    closest = np.full(len(theirs), -1, np.float32)
    for found in threshold_join(ours, theirs, FLOOR, device=device):
        nearest.add(found.left, found.right, found.cosine)
        np.maximum.at(closest, found.right, found.cosine)
    rankings = [nearest.ranked()]
    # Among thousands of like charts, the encoder puts an edited copy behind the unedited others.
    crowded = rankings[0].filter(pl.col("rank") == ROUND, pl.col("likeness") > _CROWDED)["ours"]
    if len(crowded):
        crowd = pl.Series(np.flatnonzero(closest > _IN_CROWD))
        decoys = _decoys(rankings[0].filter(pl.col("ours").is_in(crowded.implode())))
        with progress("Telling like images apart", len(crowded) + len(crowd)) as advance:
            images = read_ours(crowded), read_theirs(decoys), read_theirs(crowd)
            rankings.append(_by_sketch(len(ours), *images, advance))
    rounds = pl.concat(rankings).group_by("ours", "theirs").agg(round=pl.min("rank") // ROUND)
    return rounds.sort("ours", "theirs")


class _Best:
    """Keeps each benchmark image's likest partners, among any number."""

    def __init__(self, images: int) -> None:
        self._kept = [_PAIRS.to_frame()]
        self._to_beat = np.full(images, -np.inf, np.float32)
        self._waiting = 0

    def add(self, ours: Array, theirs: Array, likeness: Array) -> None:
        new = likeness >= self._to_beat[ours]
        self._kept.append(
            pl.DataFrame([ours[new], theirs[new], likeness[new]], _PAIRS, orient="col")
        )
        self._waiting += self._kept[-1].height
        if self._waiting > _WAITING_PAIRS:
            ranked = self.ranked()
            last = ranked.filter(rank=MOST_CANDIDATES - 1)
            self._to_beat[last["ours"]] = last["likeness"]
            self._kept, self._waiting = [ranked.drop("rank")], 0

    def ranked(self) -> pl.DataFrame:
        pairs = pl.concat(self._kept).sort("ours", -pl.col("likeness"), "theirs")
        pairs = pairs.with_columns(rank=pl.int_range(pl.len()).over("ours"))
        return pairs.filter(pl.col("rank") < MOST_CANDIDATES)


def _decoys(ranked: pl.DataFrame) -> pl.Series:
    """Training images to be the rivals of a benchmark image that is alone with its template."""
    near = ranked.filter(pl.col("rank").is_between(ROUND - _RIVALS + 1, ROUND))
    return near["theirs"].unique(maintain_order=True).head(_MOST_DECOYS)


def _by_sketch(
    images: int, ours: Files, decoys: Files, theirs: Files, advance: Callable[[int], None]
) -> pl.DataFrame:
    with_crops = partial(_sketches, crops=True)
    our_batches, decoy_batches = (
        list(run_pixel_tasks(with_crops, batched(files, _SKETCHES_AT_ONCE)))
        for files in (ours, decoys)
    )
    best, our_numbers = _Best(images), np.concatenate([numbers for numbers, _ in our_batches])
    advance(len(our_numbers))
    task = partial(_leads, [sketches for _, sketches in (*our_batches, *decoy_batches)])
    for their_numbers, leads in run_pixel_tasks(task, batched(theirs, _SKETCHES_AT_ONCE)):
        pairs = np.meshgrid(our_numbers, their_numbers, indexing="ij")
        best.add(pairs[0].ravel(), pairs[1].ravel(), leads[: len(our_numbers)].ravel())
        advance(len(their_numbers))
    return best.ranked()


def _leads(queries: list[Array], images: Files) -> tuple[Array, Array]:
    """The images' numbers, and how much liker each is to each query than to its third likest.

    An edit makes a copy less like everything, so that unedited look-alikes outscore it. But it
    stays liker to its original than to the rest, while a look-alike is about as like them all.
    """
    numbers, sketches = _sketches(images)
    scores = likeness(queries, sketches)
    return numbers, scores - np.sort(scores, axis=0)[-_RIVALS]


def _sketches(images: Files, *, crops: bool = False) -> tuple[Array, Array]:
    numbers, files = zip(*images, strict=True)
    return np.array(numbers), np.stack([sketch(data, crops=crops) for data in files])

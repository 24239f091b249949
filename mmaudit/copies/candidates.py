"""Which training images are worth comparing with each benchmark image, best first."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import cv2
import numpy as np
import polars as pl

from mmaudit.copies.pixels.picture import Array, Box, Picture, resized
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
_SKETCH_SIDE, _SKETCHES_AT_ONCE = 16, 64
_VIEWS = (
    *(Box(cut, cut, 1 - cut, 1 - cut) for cut in (0, 0.035, 0.07, 0.1, 0.15)),
    *(Box(0, 0.15, 1, 1), Box(0, 0, 1, 0.85)),
)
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
        with progress("Telling like images apart", len(crowded) + len(crowd)) as advance:
            rankings.append(_by_sketch(len(ours), read_ours(crowded), read_theirs(crowd), advance))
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


def _by_sketch(
    images: int, ours: Files, theirs: Files, advance: Callable[[int], None]
) -> pl.DataFrame:
    queries = []
    for numbers, sketches in run_pixel_tasks(_sketches, batched(ours, _SKETCHES_AT_ONCE)):
        queries.append((numbers, np.concatenate([sketches, sketches[..., ::-1]], axis=1)))
        advance(len(numbers))
    best, our_numbers = _Best(images), np.concatenate([numbers for numbers, _ in queries])
    task = partial(_likeness, [views for _, views in queries])
    for their_numbers, likeness in run_pixel_tasks(task, batched(theirs, _SKETCHES_AT_ONCE)):
        pairs = np.meshgrid(our_numbers, their_numbers, indexing="ij")
        best.add(pairs[0].ravel(), pairs[1].ravel(), likeness.ravel())
        advance(len(their_numbers))
    return best.ranked()


def _likeness(queries: list[Array], images: Files) -> tuple[Array, Array]:
    """The images' numbers, and for each query and image how well their best views agree."""
    numbers, sketches = _sketches(images)
    rows, width = [], _SKETCH_SIDE**2
    for views in queries:
        products = views.reshape(-1, width) @ sketches.reshape(-1, width).T
        by_ours = products.reshape(*views.shape[:2], -1).max(axis=1)
        rows.append(by_ours.reshape(len(views), len(sketches), -1).max(axis=2).round(4))
    return numbers, np.concatenate(rows)


def _sketches(images: Files) -> tuple[Array, Array]:
    """The images' numbers, and their sketches by image, view, row and column."""
    numbers, files = zip(*images, strict=True)
    return np.array(numbers), np.stack([_sketch(data) for data in files])


def _sketch(data: bytes) -> Array:
    """Tiny versions of the picture as usual crops and borders would leave it, of unit length."""
    picture = Picture(data, longest_side=192)
    views = [box.cut(picture.grey) for box in (*_VIEWS, picture.content)]
    views.append(_VIEWS[1].cut(views[-1]))
    tiny = np.stack([resized(view, _SKETCH_SIDE, _SKETCH_SIDE) for view in views]).astype("f4")
    tiny -= np.stack([cv2.blur(view, (5, 5)) for view in tiny])
    tiny = np.sign(tiny) * np.sqrt(np.abs(tiny))  # so that a caption does not outweigh the rest
    return np.asarray(tiny / (np.linalg.norm(tiny, axis=(1, 2), keepdims=True) + 1e-6))

"""Identical files and edited copies, between two corpora."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial

import polars as pl

from mmaudit.copies.candidates import Reader, find_candidates
from mmaudit.copies.pixels import Picture, same_picture
from mmaudit.copies.pixels.tasks import run_pixel_tasks
from mmaudit.parallel import batched
from mmaudit.progress import progress
from mmaudit.sources.corpus import Corpus
from mmaudit.store import CachedEncoder

COPIES = pl.Schema({"sha256": pl.String, "train_sha256": pl.String, "score": pl.Float64})

_PICTURES_HELD = 1000
_PARTNERS_AT_ONCE = 32


def find_copies(ours: Corpus, theirs: Corpus, encoder: CachedEncoder, device: str) -> pl.DataFrame:
    """The pairs of hashes that show one picture. `encoder` has scanned both corpora."""
    # In the order of their hashes, so that ties do not depend on the files' names.
    left, right = (corpus.images.unique("sha256").sort("sha256") for corpus in (ours, theirs))
    read_ours, read_theirs = partial(_read, ours, left), partial(_read, theirs, right)
    vectors = encoder.vectors(left["sha256"]), encoder.vectors(right["sha256"])
    pairs = find_candidates(*vectors, read_ours, read_theirs, device)
    pairs = pairs.filter(left["sha256"][pairs["ours"]] != right["sha256"][pairs["theirs"]])
    edited = [
        (left["sha256"][our], right["sha256"][their], round(score, 4))
        for our, their, score in _confirm(pairs, read_ours, read_theirs)
    ]
    identical = left.join(right, on="sha256", how="semi").select(
        "sha256", train_sha256="sha256", score=1.0
    )
    return pl.concat([identical, pl.DataFrame(edited, COPIES, orient="row")])


def _read(corpus: Corpus, images: pl.DataFrame, numbers: pl.Series) -> Iterator[tuple[int, bytes]]:
    wanted = images[numbers]
    number_of = dict(zip(wanted["sha256"], numbers, strict=True))
    return ((number_of[sha256], data) for sha256, data in corpus.reread(wanted))


def _confirm(
    pairs: pl.DataFrame, read_ours: Reader, read_theirs: Reader
) -> Iterator[tuple[int, int, float]]:
    """Compare round by round, and go on with an image for as long as copies of it turn up."""
    first_round = pairs.filter(round=0).height
    with progress("Comparing pixels", first_round) as advance:
        for group in pairs["ours"].unique().sort().to_frame().iter_slices(_PICTURES_HELD):
            # Copied, since arrays that come from Ray would otherwise fill its object store.
            pictures = dict(map(deepcopy, run_pixel_tasks(_prepare, read_ours(group["ours"]))))
            active = list(pictures)
            for number in pairs["round"].unique().sort():
                due = pairs.filter(pl.col("ours").is_in(active), round=number)
                partners = dict(due.group_by("theirs").agg("ours").iter_rows())
                images = read_theirs(pl.Series(list(partners), dtype=pl.Int64))
                items = (
                    (their, data, {our: pictures[our] for our in some})
                    for their, data in images
                    for some in batched(partners[their], _PARTNERS_AT_ONCE)
                )
                active = []
                for their, scores in run_pixel_tasks(_compare, items):
                    advance(0 if number else len(scores))
                    for our, score in scores.items():
                        if score is not None:
                            active.append(our)
                            yield our, their, score


def _prepare(image: tuple[int, bytes]) -> tuple[int, Picture]:
    number, data = image
    return number, Picture(data).studied()


def _compare(item: tuple[int, bytes, dict[int, Picture]]) -> tuple[int, dict[int, float | None]]:
    number, data, ours = item
    theirs = Picture(data)
    return number, {key: same_picture(picture, theirs) for key, picture in ours.items()}

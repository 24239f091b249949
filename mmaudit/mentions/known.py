"""What is present in each image, and what is known to be absent from it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmaudit.command import Location
from mmaudit.mentions.finder import find_mentions
from mmaudit.mentions.vocabulary import load_vocabulary
from mmaudit.sources.annotations import Annotations

Numbers = NDArray[np.int64]

# Someone who saw "a toy train", or "a cat or a dog", saw something that the word may describe.
_NAMED_IN_REFERENCES = ("likeness", "alternative")


class KnownObjects:
    """Annotations, with the objects that their reference captions name counted as present.

    Images are numbered as in `annotations.images`; `annotations.match` gives those numbers.
    """

    def __init__(self, annotations: Annotations, vocabulary_files: Sequence[Location] = ()) -> None:
        self.annotations = annotations
        self.vocabulary = load_vocabulary(dict(annotations.categories.rows()), vocabulary_files)
        self._names = pl.Series("category", self.vocabulary.categories, pl.String)
        self._annotated_keys = self._keys(annotations.objects)
        self._negative_keys = self._keys(annotations.negatives)
        self._label_set = annotations.images["label_set"].cast(pl.Int64).fill_null(-1).to_numpy()
        self._covered_keys = self._keys(annotations.label_sets.rename({"label_set": "image"}))

        # Each term's categories, then its related ones, end to end.
        terms = self.vocabulary.terms.values()
        number = {name: n for n, name in enumerate(self.vocabulary.categories)}
        self._meant = np.array([len(term.categories) for term in terms], np.int64)
        self._sizes = self._meant + [len(term.related) for term in terms]
        self._offsets = np.cumsum(self._sizes) - self._sizes
        self._meanings = np.array(
            [number[name] for term in terms for name in term.categories + term.related], np.int64
        )

    @cached_property
    def present(self) -> pl.DataFrame:
        """`image`, `category`, and whether it is `annotated` or only named by a caption."""
        annotated = self.annotations.objects.select("image", "category").unique(maintain_order=True)
        return pl.concat(
            [annotated.with_columns(annotated=True), self._named.with_columns(annotated=False)]
        )

    def status(self, pairs: pl.DataFrame) -> pl.Series:
        """For each row's `image` and `category`: true if present, false if absent, else null."""
        category = pairs["category"].cast(pl.Enum(self._names), strict=False).to_physical()
        image = pairs["image"].to_numpy().astype(np.int64)
        number = category.fill_null(0).to_numpy().astype(np.int64)
        present = _among(image * len(self._names) + number, self._present_keys)
        known = (present | self._looked_for(image, number)) & category.is_not_null().to_numpy()
        return pl.select(present=pl.when(pl.Series(known)).then(pl.Series(present))).to_series()

    def find_mentions(
        self,
        texts: pl.Series,
        images: pl.Series,
        *,
        questions: pl.Series | None = None,
        absent_only: bool = False,
    ) -> pl.DataFrame:
        """`find_mentions` for texts about `images`, with the column `present` filled in.

        A text whose image is null has no mentions. `absent_only` keeps just the mentions of
        what is known to be absent, and is several times faster: the rest are never read.
        The flags are its rows with `claim`.
        """
        numbers = images.fill_null(0).to_numpy().astype(np.int64)
        if images.has_nulls():
            texts = pl.select(pl.when(images.is_not_null()).then(texts)).to_series()

        def resolve(found: pl.DataFrame) -> pl.DataFrame:
            found = self._resolve(found, numbers, self._present_keys)
            return found.filter(~pl.col("present")) if absent_only else found

        return find_mentions(texts, self.vocabulary, questions=questions, resolve=resolve)

    @cached_property
    def _present_keys(self) -> Numbers:
        return np.sort(np.concatenate([self._annotated_keys, self._keys(self._named)]))

    @cached_property
    def _named(self) -> pl.DataFrame:
        """`image` and `category` of what only a caption names."""
        captions = self.annotations.captions
        images = captions["image"].to_numpy().astype(np.int64)
        mentions = find_mentions(
            captions["caption"],
            self.vocabulary,
            resolve=lambda found: self._resolve(found, images, self._annotated_keys).filter(
                pl.col("present").ne_missing(True)
            ),
        ).filter(pl.col("claim") | pl.col("reason").is_in(_NAMED_IN_REFERENCES))
        named = mentions.select(captions["image"].gather(mentions["row"]), "category")
        return named.unique(maintain_order=True)

    @cached_property
    def _spellings(self) -> Numbers:
        """By label set and term, the category that is its class there, or -1.

        An image that COCO's annotators searched has no sofa, whatever VOC or LVIS call one. The
        last row is for images with no label set.
        """
        number = {name: n for n, name in enumerate(self.vocabulary.categories)}
        label_sets = self.annotations.label_sets.partition_by("label_set")
        return np.array(
            [
                [
                    next((number[name] for name in term.spellings if name in covered), -1)
                    for term in self.vocabulary.terms.values()
                ]
                for covered in [*(set(rows["category"]) for rows in label_sets), set()]
            ],
            np.int64,
        )

    def _keys(self, pairs: pl.DataFrame) -> Numbers:
        """Each (image, category) as one number, sorted."""
        category = pl.col("category").cast(pl.Enum(self._names)).to_physical()
        keys = pairs.select(pl.col("image").cast(pl.Int64) * len(self._names) + category)
        return np.sort(keys.to_series().to_numpy())

    def _looked_for(self, image: Numbers, category: Numbers) -> NDArray[np.bool_]:
        width = len(self._names)
        covered = _among(self._label_set[image] * width + category, self._covered_keys)
        return covered | _among(image * width + category, self._negative_keys)

    def _resolve(self, found: pl.DataFrame, images: Numbers, present_keys: Numbers) -> pl.DataFrame:
        """Give each term the first of its meanings that is present, or else its first."""
        found = found.filter(self._meant[found["term"].to_numpy()] > 0)
        term, image = found["term"].to_numpy(), images[found["row"].to_numpy()]
        category = self._meanings[self._offsets[term]]
        present, absent = np.zeros(len(term), bool), np.ones(len(term), bool)
        open_, rank = np.arange(len(term)), 0
        while len(open_):
            meaning = self._meanings[self._offsets[term[open_]] + rank]
            is_there = _among(image[open_] * len(self._names) + meaning, present_keys)
            present[open_[is_there]] = True
            category[open_[is_there]] = meaning[is_there]
            open_, meaning = open_[~is_there], meaning[~is_there]
            absent[open_] &= (rank >= self._meant[term[open_]]) | self._looked_for(
                image[open_], meaning
            )
            rank += 1
            open_ = open_[self._sizes[term[open_]] > rank]
        unknown = np.flatnonzero(~present & ~absent)
        spelling = self._spellings[self._label_set[image[unknown]], term[unknown]]
        settled = unknown[spelling >= 0]
        absent[settled], category[settled] = True, spelling[spelling >= 0]
        return found.with_columns(
            self._names.gather(category),
            present=pl.when(pl.Series(present | absent)).then(pl.Series(present)),
        )


def _among(values: Numbers, sorted_keys: Numbers) -> NDArray[np.bool_]:
    if not len(sorted_keys):
        return np.zeros(len(values), bool)
    found: NDArray[np.bool_] = (
        sorted_keys.take(sorted_keys.searchsorted(values), mode="clip") == values
    )
    return found

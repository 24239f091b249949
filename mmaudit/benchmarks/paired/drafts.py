"""Drafting a pair's question from where the annotations of its two images differ."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from mmaudit.benchmarks.paired.questions import COUNT, POSITION, PRESENCE
from mmaudit.errors import MmauditError
from mmaudit.mentions.evidence import gather_evidence
from mmaudit.mentions.inflection import plurals
from mmaudit.mentions.wording import countable_noun, question_about
from mmaudit.runs.decisions import PairQuestion
from mmaudit.sources.annotations import Annotations

_MIN_AREA = 0.01
_MOST_COUNTED = 6  # annotators miss some of a larger group
_SHARE_IN_ONE_HALF = 0.8


class _Object(NamedTuple):
    x0: float | None
    x1: float | None
    area: float | None
    crowd: bool | None


@dataclass(frozen=True)
class _Scene:
    clear: list[str]
    """The categories that are plainly there, the largest first."""
    absent: set[str]
    boxes: dict[str, list[_Object]]
    """For the categories whose every instance has a box of a fair size."""


class Drafter:
    """Presence follows the rules of `build-pope`: nothing tiny, and no doubtful absence."""

    def __init__(self, annotations: Annotations, pairs: pl.DataFrame) -> None:
        ids = pl.concat([pairs["id_a"], pairs["id_b"]]).unique(maintain_order=True)
        matched = annotations.match(ids).with_columns(id=ids).drop_nulls("image")
        if matched.is_empty() and len(ids):
            annotated = annotations.images["file_name"][0] or annotations.images["id"][0]
            raise MmauditError(
                f"--annotations covers none of the pairs' images: the first of those is "
                f"{ids[0]!r}, and of the annotated ones {annotated!r}. Give these images' "
                "annotations."
            )
        # A bare name in the annotations may fit a file in each of several folders.
        matched = matched.filter(pl.col("image").is_unique())
        self._numbers: dict[str, int] = dict(matched.select("id", "image").iter_rows())
        self._evidence = gather_evidence(annotations, _MIN_AREA, matched["image"].to_numpy())
        self._objects = annotations.objects.sort("image", maintain_order=True)
        self._object_images = self._objects["image"].to_numpy()
        self._names = np.array(self._evidence.names, dtype=object)
        self._scene = lru_cache(1 << 16)(self._read_scene)

    def drafts(self, id_a: str, id_b: str) -> list[PairQuestion]:
        """Presence first, then count, then side. None if either image has no annotations."""
        if id_a not in self._numbers or id_b not in self._numbers:
            return []
        a, b = self._scene(self._numbers[id_a]), self._scene(self._numbers[id_b])
        return [*_presence(a, b), *_counts(a, b), *_sides(a, b)]

    def _read_scene(self, image: int) -> _Scene:
        evidence = self._evidence
        first, last = self._object_images.searchsorted(np.array([image, image + 1], np.uint32))
        objects = defaultdict(list)
        for category, *box in self._objects[first:last].select("category", *_Object._fields).rows():
            objects[category].append(_Object(*box))
        clear = sorted(
            self._names[evidence.clear[[image]].indices],
            key=lambda name: (-max(one.area or 0 for one in objects[name]), name),
        )
        exhaustive = set(self._names[evidence.covered[evidence.label_set[image]]])
        boxes = {
            name: objects[name]
            for name in clear
            if name in exhaustive
            and all(not one.crowd and (one.area or 0) >= _MIN_AREA for one in objects[name])
        }
        return _Scene(clear, set(self._names[evidence.absent(np.array([image]))[0]]), boxes)


def _presence(a: _Scene, b: _Scene) -> Iterator[PairQuestion]:
    for has, lacks, options in ((a, b, ("Yes", "No")), (b, a, ("No", "Yes"))):
        for name in has.clear:
            if name in lacks.absent:
                yield PairQuestion(question_about(name), options, PRESENCE)


def _in_both(a: _Scene, b: _Scene) -> Iterator[tuple[str, list[_Object], list[_Object]]]:
    """Countable things, as a question names them, with their boxes in each image."""
    for name, boxes in a.boxes.items():
        if name in b.boxes and (countable := countable_noun(name)):
            yield countable[1], boxes, b.boxes[name]


def _counts(a: _Scene, b: _Scene) -> Iterator[PairQuestion]:
    for noun, in_a, in_b in _in_both(a, b):
        if len(in_a) != len(in_b) and max(len(in_a), len(in_b)) <= _MOST_COUNTED:
            head, bracket, sense = noun.partition(" (")
            text = f"How many {_plural(head)}{bracket}{sense} are in the image?"
            yield PairQuestion(text, (str(len(in_a)), str(len(in_b))), COUNT)


def _plural(noun: str) -> str:
    if noun.endswith(("sheep", "fish", "deer", "craft", "moose", "bison", "shrimp", "salmon")):
        return noun
    return plurals(noun)[-1 if noun.endswith(("ato", "mango", "mosquito")) else 0]


def _sides(a: _Scene, b: _Scene) -> Iterator[PairQuestion]:
    for noun, in_a, in_b in _in_both(a, b):
        sides = _side(in_a), _side(in_b)
        if set(sides) == {"Left", "Right"}:
            text = f"Is the {noun} on the left or the right side of the image?"
            yield PairQuestion(text, sides, POSITION)


def _side(boxes: list[_Object]) -> str:
    """Empty unless there is just one, and it is plainly in one half."""
    x0, x1, *_ = boxes[0]
    if len(boxes) > 1 or x0 is None or x1 is None or x1 <= x0:
        return ""
    left = (0.5 - x0) / (x1 - x0)
    return "Left" if left >= _SHARE_IN_ONE_HALF else "Right" * (1 - left >= _SHARE_IN_ONE_HALF)

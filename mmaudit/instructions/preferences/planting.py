"""Making a true answer false, by naming a likely but absent object in place of a present one."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmaudit.mentions import KnownObjects
from mmaudit.mentions.evidence import gather_evidence
from mmaudit.mentions.inflection import plain_name, plurals
from mmaudit.mentions.wording import countable_noun
from mmaudit.parallel import batched

# An object is swapped only within its group, or else the sentence would give itself away.
_GROUPS = (
    "person | bicycle, car, motorcycle, airplane, bus, train, truck, boat"
    " | traffic light, fire hydrant, stop sign, parking meter"
    " | bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe"
    " | backpack, umbrella, handbag, tie, suitcase"
    " | skis, snowboard, skateboard, surfboard | frisbee, sports ball, kite"
    " | baseball bat, tennis racket | baseball glove"
    " | bottle, wine glass, cup, bowl | fork, knife, spoon"
    " | banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake"
    " | bench, chair, couch, bed, dining table, toilet"
    " | tv, laptop, mouse, remote, keyboard, cell phone"
    " | microwave, oven, toaster, sink, refrigerator"
    " | book, clock, vase, potted plant, teddy bear | scissors, hair drier, toothbrush"
)
_GROUP_OF = {name: n for n, names in enumerate(_GROUPS.split(" | ")) for name in names.split(", ")}
_NUMBER_UNCLEAR = re.compile(r"(?:sheep|cattle|livestock|fish|deer|craft|luggage|baggage)$")
_ARTICLE = re.compile(r"(?i)\ban? $")
_MOST_TRIED = 6
_IMAGES_AT_ONCE = 2048


class Mention(NamedTuple):
    start: int
    end: int
    category: str
    is_true_claim: bool


class Planted(NamedTuple):
    text: str
    category: str
    replaced: str


class _Noun(NamedTuple):
    article: str
    singular: str
    plural: str
    group: int | None


class Planter:
    def __init__(self, known: KnownObjects) -> None:
        self._terms = known.vocabulary.terms
        self._evidence = gather_evidence(known.annotations, min_area=0)
        self._nouns: dict[str, _Noun] = {}
        for name in self._evidence.names:
            article, noun = countable_noun(name) or ("", "")
            if re.fullmatch(r"[\w ]+", noun) and not _NUMBER_UNCLEAR.search(noun):
                term = self._terms.get(noun)
                group = _GROUP_OF.get(term.coco_class or "") if term else None
                if forms := plurals(noun):
                    self._nouns[name] = _Noun(article, noun, forms[0], group)

    def tempting(self, images: NDArray[np.int64]) -> dict[int, list[str]]:
        """Each image's safely absent objects that are seen with its own, the likeliest first."""
        names, found = self._evidence.names, {}
        for some in batched(images.tolist(), _IMAGES_AT_ONCE):
            numbers = np.array(some)
            scores = self._evidence.cooccurrence(numbers).round(9) * self._evidence.absent(numbers)
            ranked = (-scores).argsort(axis=1, kind="stable")
            for image, order, n in zip(some, ranked, (scores > 0).sum(axis=1), strict=True):
                found[image] = [names[k] for k in order[: min(n, 100)].tolist()]
        return found

    def plant(
        self, text: str, mentions: Sequence[Mention], given: set[str], tempting: Sequence[str]
    ) -> Iterator[Planted]:
        """False versions of `text`, the likeliest first. `given` is what its prompt names."""
        named = given | {mention.category for mention in mentions}
        victims: dict[int | None, list[tuple[str, list[tuple[int, int, bool]]]]] = {}
        for category in dict.fromkeys(m.category for m in mentions if m.is_true_claim):
            if category in self._nouns and category not in given:
                spans = self._spans(text, [m for m in mentions if m.category == category])
                if spans:
                    victims.setdefault(self._nouns[category].group, []).append((category, spans))
        tried = 0
        for category in tempting if victims else ():
            if category in named or not (noun := self._nouns.get(category)):
                continue
            for replaced, spans in victims.get(noun.group, ()):
                yield Planted(_renamed(text, spans, noun), category, replaced)
                if (tried := tried + 1) == _MOST_TRIED:
                    return

    def _spans(self, text: str, mentions: list[Mention]) -> list[tuple[int, int, bool]]:
        """Each mention's place and whether it is plural; none if one cannot be reworded."""
        spans = []
        for start, end, _, _ in mentions:
            term = self._terms.get(plain_name(text[start:end]))
            if not term or _NUMBER_UNCLEAR.search(term.text):
                return []
            spans.append((start, end, term.plural))
        return spans


def _renamed(text: str, spans: list[tuple[int, int, bool]], noun: _Noun) -> str:
    for start, end, plural in reversed(spans):
        words = noun.plural if plural else noun.singular
        if article := _ARTICLE.search(text, max(0, start - 3), start):
            start, words = article.start(), f"{noun.article} {words}"
        if text[start].isupper():
            words = words[0].upper() + words[1:]
        text = text[:start] + words + text[end:]
    return text

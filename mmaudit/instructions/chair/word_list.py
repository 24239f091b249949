"""CHAIR's published matcher, with the quirks that the figures in papers depend on."""

import functools
import re
from collections.abc import Iterator

import polars as pl

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.mentions.inflection import plain_name
from mmaudit.sources.files import open_input

# As NLTK cuts text: hyphens and slashes stay within a token, and "'s" and "n't" stand alone.
_CLITIC = r"(?:n't|'(?:s|re|ll|ve|d|m))\b"
_TOKEN = re.compile(
    r"(?:[^\s;@#$%&?!()\[\]{}<>\"\u201c\u201d\u2018\u2019*`,:.'n-]+"
    rf"|(?!{_CLITIC})(?:n|'(?=\w))|-(?!-)|[,:](?=\d)|\.(?=\w))+|{_CLITIC}|--|\.+|\S"
)

# The first that fits a token makes it singular, whether or not it is a plural: "bus" becomes "bu".
_SINGULARS = [
    (re.compile(plural + "$"), singular)
    for plural, singular in [
        ("(scissors|series|species|news)", r"\1"),
        ("people", "person"),
        ("children", "child"),
        ("geese", "goose"),
        ("men", "man"),
        ("^oxen", "ox"),
        ("([ml])ice", r"\1ouse"),
        ("(collie|cookie|doggie|movie|brownie|hoodie|smoothie|veggie|shoe)s", r"\1"),
        ("(bus|o|x|ch|ss|sh)es", r"\1"),
        ("([^aeiou])ies", r"\1y"),
        ("([nlw]i)ves", r"\1fe"),
        ("([lr]|[^d]ea)ves", r"\1f"),
        ("s", ""),
    ]
]

_ANIMALS = "bird cat dog horse sheep cow elephant bear zebra giraffe animal cub"
_NAMES_OF_TWO_WORDS = (
    "air plane, baseball bat, baseball glove, cell phone, fire hydrant, hair drier, home plate, "
    "hot dog, laptop computer, mobile phone, motor bike, motor cycle, parking meter, potted plant, "
    "stop light, stop sign, street light, suit case, teddy bear, traffic light, traffic signal, "
    "train track, wine glass"
)
_PAIRS = {
    **{name: name for name in _NAMES_OF_TWO_WORDS.split(", ")},
    **{f"{age} {animal}": animal for age in ("baby", "adult") for animal in _ANIMALS.split()},
    **{f"passenger {vehicle}": vehicle for vehicle in ("jet", "train")},
    "bow tie": "tie",
    "toilet seat": "toilet",
    "wine glas": "wine glass",
}
_PAIR_OPENERS = {pair.split()[0] for pair in _PAIRS}

_MATCH_SCHEMA = {"row": pl.UInt32, "start": pl.Int64, "end": pl.Int64, "category": pl.String}


class WordList:
    """A synonyms file: on each line a class's name, then its other words, between commas."""

    def __init__(self, location: Location) -> None:
        with open_input(location) as file:
            text = file.read().decode("utf-8-sig", errors="replace")
        # A second space or a capital stays, and stops its word from matching, as it does in papers.
        lines = [re.split(", ?", line.strip()) for line in text.splitlines() if line.strip()]
        self.classes = {word: words[0] for words in lines for word in words if word}
        if not any(plain_name(name) == name for name in self.classes.values()):
            raise MmauditError(
                f"{location} is not a list of synonyms. Give each class a line in lower case, "
                'such as "dog, puppy, beagle".'
            )

    def matches(self, texts: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
        """`row`, `start`, `end` and `category` of each listed word, and each text's length."""
        found, lengths = [], []
        for row, text in enumerate(texts):
            words = list(_words(text or ""))
            if any(word == "toilet" for word, _, _ in words):
                named = [entry for entry in words if entry[0] != "seat"]
            else:
                named = words
            found += [
                (row, a, b, self.classes[word]) for word, a, b in named if word in self.classes
            ]
            lengths.append(len(words))
        return pl.DataFrame(found, _MATCH_SCHEMA, orient="row"), pl.Series(lengths, dtype=pl.UInt32)


def _words(text: str) -> Iterator[tuple[str, int, int]]:
    """Singular tokens with their spans, after the listed pairs are merged from left to right."""
    held: tuple[str, int, int] | None = None
    for token in _TOKEN.finditer(text.replace("İ", "i").lower()):
        word = _singular(token[0])
        if held and (merged := _PAIRS.get(f"{held[0]} {word}")):
            yield merged, held[1], token.end()
            held = None
            continue
        if held:
            yield held
        held = (word, *token.span())
        if word not in _PAIR_OPENERS:
            yield held
            held = None
    if held:
        yield held


@functools.lru_cache(maxsize=1 << 16)
def _singular(word: str) -> str:
    for plural, singular in _SINGULARS:
        if plural.search(word):
            return plural.sub(singular, word)
    return word

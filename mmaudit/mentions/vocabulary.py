"""Which words name which categories."""

import functools
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.mentions import english as en
from mmaudit.mentions.inflection import looks_plural, plain_name, plurals, singulars
from mmaudit.sources.files import open_input

_BUILT_IN = [Path(__file__).with_name(name) for name in ("coco.toml", "senses.toml")]
# As synonyms these mostly mean something else: LVIS calls a sieve "screen", a bedspread "spread".
_TOO_COMMON = en.BASE_VERBS | en.PARTS | en.COMPOUND_HEADS
_QUALIFIER = re.compile(r"\((.*?)\)")

Words = str | list[str]


class _SenseEntry(msgspec.Struct, forbid_unknown_fields=True):
    not_after: Words = ""
    not_before: Words = ""
    not_with: Words = ""
    only_with: Words = ""
    part_of: Words = ""
    traits: Words = ""


class _VocabularyFile(msgspec.Struct, forbid_unknown_fields=True):
    synonyms: dict[str, Words] = {}
    kinds: dict[str, Words] = {}
    also: dict[str, Words] = {}
    senses: dict[str, _SenseEntry] = {}
    ignore: Words = ""


TRAITS = ("adjective", "brand", "colour", "kin", "sport")


@dataclass
class Sense:
    """What tells that a word means something else. Phrases include their plurals."""

    not_after: set[str] = field(default_factory=set)
    not_before: set[str] = field(default_factory=set)
    not_with: set[str] = field(default_factory=set)
    only_with: set[str] = field(default_factory=set)
    part_of: set[str] = field(default_factory=set)
    traits: set[str] = field(default_factory=set)

    def is_not(self, qualifier: set[str]) -> bool:
        """Whether a category's qualifier, as in "turkey_(food)", names another sense."""
        if qualifier and self.only_with:
            return qualifier.isdisjoint(self.only_with | {"animal"})
        return not qualifier.isdisjoint(self.not_with)


@dataclass(frozen=True)
class Term:
    """One form of a name, such as "kittens"."""

    text: str
    plural: bool
    categories: tuple[str, ...]
    """What it means. It names something absent only if all of these are known to be absent."""
    related: tuple[str, ...]
    """What else it can mean. It names something present if any of either kind is present."""
    coco_class: str | None
    sense: Sense | None


@dataclass(frozen=True, eq=False)
class Vocabulary:
    categories: tuple[str, ...]
    """Spelled as the annotations spell them."""
    terms: dict[str, Term]
    """A term without categories hides the words in it: "hot dog" where only dogs are labelled."""


@dataclass
class _Lexicon:
    """The vocabulary files, merged. Each word lists its classes, the likeliest first."""

    synonyms: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    kinds: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    also: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    senses: dict[str, Sense] = field(default_factory=lambda: defaultdict(Sense))
    ignore: set[str] = field(default_factory=set)

    def add(self, file: _VocabularyFile) -> None:
        for table in ("synonyms", "kinds", "also"):
            for name, words in getattr(file, table).items():
                name = plain_name(name)
                name = next(iter(self.synonyms.get(name, [])), name)
                if name not in self.synonyms:
                    self.synonyms[name].append(name)
                for word in map(plain_name, _listed(words)):
                    getattr(self, table)[word].append(name)
        for names, entry in file.senses.items():
            for name in _listed(names):
                sense = self.senses[plain_name(name)]
                sense.traits.update(_listed(entry.traits))
                for key in ("not_after", "not_before", "not_with", "only_with", "part_of"):
                    for phrase in _listed(getattr(entry, key)):
                        getattr(sense, key).update([phrase, *plurals(phrase)])
        self.ignore.update(map(plain_name, _listed(file.ignore)))

    def classes(self, word: str) -> list[str]:
        return self.synonyms.get(word, []) + self.kinds.get(word, [])


def load_vocabulary(
    categories: Iterable[str] | Mapping[str, Sequence[str]] | None = None,
    files: Sequence[Location] = (),
) -> Vocabulary:
    """The words for `categories`, by default COCO's 80. `files` add users' own words.

    A category that is a COCO class under any name ("aeroplane", "car_(automobile)") gets all of
    that class's words. Any other gets its own name, the synonyms that it maps to, and plurals.
    """
    lexicon = _Lexicon()
    for path in _BUILT_IN:
        lexicon.add(_read_built_in(path))
    names = tuple(dict.fromkeys(_coco_classes() if categories is None else categories))
    for location in files:
        lexicon.add(_read(location))

    own: dict[str, list[str]] = defaultdict(list)  # word -> the categories of that name
    heirs: dict[str, list[str]] = defaultdict(list)  # class -> the categories that are it
    qualified, other_sense = set(), set()
    for category in names:
        qualifier = set(plain_name(" ".join(_QUALIFIER.findall(category))).split())
        classes = list(lexicon.synonyms.get(plain_name(category), []))
        others = categories[category] if isinstance(categories, Mapping) else []
        others = [name for name in others if name not in _TOO_COMMON]
        for word in dict.fromkeys(word for name in (category, *others) for word in _names_in(name)):
            own[word].append(category)
            if qualifier:
                qualified.add(word)
            if word in lexicon.senses and lexicon.senses[word].is_not(qualifier):
                other_sense.add(word)  # mouse_(animal)
            else:
                classes += lexicon.synonyms.get(word, [])[:1]
        for name in dict.fromkeys(classes):
            heirs[name].append(category)

    narrower: dict[str, list[str]] = defaultdict(list)  # class -> categories that are kinds of it
    for word, named in own.items():
        for name in lexicon.kinds.get(word, []):
            narrower[name] += named

    terms: dict[str, Term] = {}
    for word in dict.fromkeys([*own, *lexicon.synonyms, *lexicon.kinds]):
        classes = lexicon.classes(word)
        inherited = next((heirs[name] for name in classes[:1] if name in heirs), [])
        meant = own.get(word, inherited) + (inherited if word in qualified else [])
        if word in lexicon.ignore:
            meant = []
        if not meant and " " not in word:
            continue
        related = [c for name in classes + lexicon.also.get(word, []) for c in heirs.get(name, [])]
        if word in own and word not in lexicon.synonyms:
            related = []  # a set that labels puppies as such settles "puppy" by that label
        related += [c for name in lexicon.synonyms.get(word, []) for c in narrower[name]]
        for text, plural in _forms(word):
            if text == word or text not in terms:
                terms[text] = Term(
                    text,
                    plural,
                    tuple(dict.fromkeys(meant)),
                    tuple(c for c in dict.fromkeys(related) if c not in meant),
                    next(iter(classes), None),
                    None if word in other_sense else lexicon.senses.get(word),
                )
    return Vocabulary(names, terms)


def _forms(word: str) -> list[tuple[str, bool]]:
    uncounted = word in ("cattle", "luggage", "baggage", "people")
    return [(word, uncounted or looks_plural(word)), *((form, True) for form in plurals(word))]


def _names_in(category: str) -> list[str]:
    """ "bow_(weapon)" is called "bow"; "tv/monitor" has two names, and "TrafficCone" two words."""
    bare = _QUALIFIER.sub(" ", category)
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", bare)
    names = [plain_name(part) for text in (bare, spaced) for part in re.split("[/,;]", text)]
    names += [singular for name in names for singular in singulars(name)]
    names += ["person"] if "people" in names else []
    return [name for name in dict.fromkeys(names) if len(name) > 1 and not name.isdigit()]


def _listed(words: Words) -> list[str]:
    parts = words.split(",") if isinstance(words, str) else words
    return [" ".join(part.lower().split()) for part in parts if part.strip()]


def _coco_classes() -> list[str]:
    return list(_read_built_in(_BUILT_IN[0]).synonyms)


def _read(location: Location) -> _VocabularyFile:
    with open_input(location) as file:
        data = file.read()
    try:
        parsed = msgspec.convert(tomllib.loads(data.decode("utf-8-sig")), _VocabularyFile)
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise MmauditError(
            f"{location} is not a vocabulary: {error}. It is a UTF-8 TOML file with tables such "
            'as [kinds], holding lines like: dog = "akita, basenji"'
        ) from None
    for names, entry in parsed.senses.items():
        if unknown := set(_listed(entry.traits)) - set(TRAITS):
            raise MmauditError(
                f"{location}: {names} has the trait {min(unknown)!r}. "
                f"Choose from {', '.join(TRAITS)}."
            )
    return parsed


_read_built_in = functools.cache(_read)

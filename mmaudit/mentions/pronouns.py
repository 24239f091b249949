"""Telling whether a sentence's opening pronoun still has an antecedent when text is removed."""

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from mmaudit.mentions import english as en
from mmaudit.mentions.inflection import looks_plural
from mmaudit.mentions.vocabulary import Term, load_vocabulary

_IT, _HE_OR_SHE, _THEY = "it", "he or she", "they"
_PRONOUNS = {
    **dict.fromkeys(en.words("it its"), _IT),
    **dict.fromkeys(en.words("he she his her"), _HE_OR_SHE),
    **dict.fromkeys(
        en.words(
            "they their them these those one each some both all most none two three several few "
            "other others another"
        ),
        _THEY,
    ),
}
_GROUPS = en.words("family couple crowd team group pair")
_EITHER_NUMBER = en.words("sheep deer fish broccoli luggage baggage cattle")
_NO_OBJECTS = en.nouns("image picture photo photograph scene view background foreground side")
_REPLIES = en.words("yes yeah yep correct indeed there") | en.COUNTING
_WORD = re.compile(r"[a-z]+")
_AMOUNT_OF = re.compile(r" of (?:\S+ ){0,2}\Z")
_AND_BEFORE = re.compile(r"\band (?:an? |the |one )?(?:\S+ )?\Z")


def keeps_antecedent(sentence: str, kept: str, removed: str, absent: Sequence[str | None]) -> bool:
    """Whether the pronoun that opens `sentence` means something in `kept`, the text before it.

    `removed` stood between the two, and named the `absent` things. The answer is no if the
    pronoun can stand for one of those, or only for something else that `removed` brought up.
    Any pronoun can stand for a thing with no name.
    """
    words = (word[0] for word in _WORD.finditer(sentence.lower()))
    pronoun = next(filter(None, map(_PRONOUNS.get, words)), None)
    if pronoun is None or not kept.strip():
        return False
    if any(not name or _can_mean(pronoun, name.lower(), removed.lower()) for name in absent):
        return False
    lost, left = set(_antecedents(pronoun, removed)), _antecedents(pronoun, kept)
    return not lost.isdisjoint(left) if lost else any(left)


def _can_mean(pronoun: str, name: str, text: str) -> bool:
    """Whether `pronoun` may stand for the thing that `text` calls `name`."""
    word = name.rpartition(" ")[2]
    if word in _REPLIES or word.isdigit():  # the question named the thing
        return True
    is_plural = _is_plural(name)
    is_person = not is_plural and _is_person(name)
    if pronoun == _HE_OR_SHE:
        term = _terms().get(name)
        return is_person or (not is_plural and (term.coco_class if term else word) in en.ANIMALS)
    if pronoun == (_THEY if is_plural else _IT) or word in _EITHER_NUMBER or word in _GROUPS:
        return True
    places = [end - len(name) for end in accumulate(len(p + name) for p in text.split(name)[:-1])]
    if any(_AMOUNT_OF.search(text, 0, at) for at in places):
        return True
    return pronoun == _THEY and (
        is_person
        or any(_AND_BEFORE.search(text, 0, at) for at in places)
        or f"{name} and " in text
        or f"{name}, and " in text
    )


def _antecedents(pronoun: str, text: str) -> Iterator[str]:
    """The words that `pronoun` may stand for. People go by many words, so all count as one."""
    people, in_phrase = set(), False
    for word in _WORD.findall(text.lower()):
        if word in en.FUNCTION_WORDS:
            in_phrase = word in en.DETERMINERS
        elif word in _GROUPS or _is_person(word):
            people.add(word)
            is_several = word in _GROUPS or _is_plural(word)
            if (is_several or len(people) > 1) if pronoun == _THEY else pronoun == _HE_OR_SHE:
                yield "person"
        elif pronoun == (_THEY if _is_plural(word) else _IT) and _is_thing(word, in_phrase):
            yield word


@en.remembered
def _is_thing(word: str, after_determiner: bool) -> bool:
    if word in _terms():
        return True
    is_noun = (after_determiner or looks_plural(word)) and en.can_head_compound(word)
    return is_noun and word not in _NO_OBJECTS and word not in en.COLOURS


@en.remembered
def _is_plural(name: str) -> bool:
    term = _terms().get(name)
    return term.plural if term else looks_plural(name)


@en.remembered
def _is_person(name: str) -> bool:
    term = _terms().get(name)
    return term is not None and term.coco_class == "person"


@functools.cache
def _terms() -> dict[str, Term]:
    return load_vocabulary().terms

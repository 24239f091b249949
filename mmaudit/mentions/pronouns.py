"""Telling whether a sentence's opening pronoun still has an antecedent when text is removed."""

import functools
import re
from collections.abc import Iterator, Sequence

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


def keeps_antecedent(sentence: str, kept: str, removed: str, absent: Sequence[str | None]) -> bool:
    """Whether the pronoun that opens `sentence` means something in `kept`, the text before it.

    `removed` stood between the two, and named the `absent` things. The answer is no if the
    pronoun can stand for one of those, or only for something else that `removed` brought up.
    Any pronoun can stand for a thing with no name.
    """
    pronoun = next(filter(None, map(_PRONOUNS.get, _WORD.findall(sentence.lower()))), None)
    if pronoun is None or not kept.strip():
        return False
    if any(not name or pronoun in _pronouns_for(name.lower(), removed.lower()) for name in absent):
        return False
    lost, left = (set(_antecedents(pronoun, text)) for text in (removed, kept))
    return bool(left & lost if lost else left)


def _pronouns_for(name: str, text: str) -> set[str]:
    """What may stand for the thing that `text` calls `name`."""
    word, quoted = name.rpartition(" ")[2], re.escape(name)
    term = _terms().get(name)
    if word in _REPLIES or word.isdigit():  # the question named the thing
        return {_IT, _HE_OR_SHE, _THEY}
    pronouns = {_THEY} if _is_plural(name) else {_IT}
    if (
        word in _EITHER_NUMBER
        or word in _GROUPS
        or re.search(rf" of (?:\S+ ){{0,2}}{quoted}", text)
    ):
        pronouns = {_IT, _THEY}
    if re.search(rf"{quoted},? and |\band (?:an? |the |one )?(?:\S+ )?{quoted}", text):
        pronouns.add(_THEY)
    if not _is_plural(name):
        if _is_person(name):
            pronouns |= {_HE_OR_SHE, _THEY}
        elif (term.coco_class if term else word) in en.ANIMALS:
            pronouns.add(_HE_OR_SHE)
    return pronouns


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


def _is_thing(word: str, after_determiner: bool) -> bool:
    if word in _terms():
        return True
    is_noun = (after_determiner or looks_plural(word)) and en.can_head_compound(word)
    return is_noun and word not in _NO_OBJECTS and word not in en.COLOURS


def _is_plural(name: str) -> bool:
    term = _terms().get(name)
    return term.plural if term else looks_plural(name)


def _is_person(name: str) -> bool:
    term = _terms().get(name)
    return term is not None and term.coco_class == "person"


@functools.cache
def _terms() -> dict[str, Term]:
    return load_vocabulary().terms

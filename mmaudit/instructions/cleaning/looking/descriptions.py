"""Turning colours, materials and relations into yes/no questions."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mmaudit.instructions.cleaning.looking.details import Detail, Mention, around, sentence_of
from mmaudit.mentions import Vocabulary
from mmaudit.mentions.inflection import plain_name

DIRECTION = "direction"

_COLOUR = (
    "(?:(?:light|dark|bright|pale) )?"
    "(?:red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|silver|beige)"
)
_QUALITY = rf"{_COLOUR}(?:(?: and |-and-){_COLOUR})?|wooden|metal|plastic|leather|wicker|striped"
_DETERMINER = "an?|the|his|her|their|its|some|several|many|two|three|four|five|six"
_PLAIN = "big|large|small|little|tall|young|old|cute"
_LEADING = "of|with|are|in|on|wearing|holding|has"
_MODIFIERS = rf"(?:(?:{_DETERMINER}) )?(?:(?:{_PLAIN}|{_QUALITY}),? ){{0,3}}"

_BEFORE_NOUN = re.compile(
    rf"(?i)(?:^|\b(?P<article>an?) |\b(?:{_DETERMINER}|{_PLAIN}|{_LEADING}) )"
    rf"(?P<quality>{_QUALITY}) $"
)
_AFTER_NOUN = re.compile(rf"(?i) (?:is|are) ({_QUALITY})(?: in colou?r)?[.!]?")
_SUBJECT = re.compile(
    r"(?i)\W*(?:in (?:the|this) \w+, )?(?:there (?:is|are) |(?:the|this) \w+ (?:shows|features) )?"
    + _MODIFIERS
)
_DIRECTIONS = "(?:to|on) the (?:left|right) (?:side )?of|above|below"
_PLACE = (
    f"{_DIRECTIONS}|on top of|in front of|next to|on|in|inside|under|underneath|beneath|behind"
    "|beside|near|at"
)
_VERBS = {
    "sits": "sitting",
    "stands": "standing",
    "lies": "lying",
    "lays": "laying",
    "rests": "resting",
    "sleeps": "sleeping",
    "holds": "holding",
    "rides": "riding",
    "eats": "eating",
    "carries": "carrying",
    "wears": "wearing",
    "pulls": "pulling",
}
_ACTION = "|".join([*_VERBS, "[a-z]{2,}ing", "parked", "placed", "seated"])
_RELATION = re.compile(
    rf"(?i)(?: (?:that|who))?(?: is| are)?(?: (?P<action>{_ACTION}))?(?: (?P<place>{_PLACE}))? "
    + _MODIFIERS
)
# "On a dog's bed" and "on a chair or a bench" say nothing sure of the dog or the chair.
_FURTHER_ON = re.compile(r"['\u2019]s?\s|,? or ")


def descriptions(claims: list[Mention], vocabulary: Vocabulary) -> Iterator[Detail]:
    """The unchecked details of one answer's claims. Each one's `claim` is its question."""
    for mention in claims:
        if detail := _attribute(mention, vocabulary):
            yield detail
    for subject, other in pairwise(claims):
        if detail := _relation(subject, other, vocabulary):
            yield detail


def _attribute(mention: Mention, vocabulary: Vocabulary) -> Detail | None:
    term = vocabulary.terms.get(plain_name(mention["mention"]))
    if term is None or term.coco_class == "person":  # no model is asked about anybody's skin
        return None
    (before, after), noun = around(mention), mention["mention"]
    if found := _BEFORE_NOUN.search(before):
        quality, at = found["quality"], found.start("article" if found["article"] else "quality")
        without = _with_article(noun) if found["article"] else noun
        replacement = without[0].upper() + without[1:] if before[at].isupper() else without
        # Without its colour, "the red car" may no longer say which one is meant.
        is_repeated = mention["sentence"].lower().count(noun.lower()) > 1
        span = (
            mention["sentence_start"] + at,
            mention["end"],
            None if is_repeated else replacement,
        )
    elif (found := _AFTER_NOUN.fullmatch(after)) and _SUBJECT.fullmatch(before):
        quality, span = found[1], (mention["start"], mention["end"] + found.end(1), None)
    else:
        return None
    phrase = f"{quality} {noun}".lower()
    asked = f"Are there {phrase}" if term.plural else f"Is there {_with_article(phrase)}"
    question = f"{asked} in the image?"
    return Detail(mention["answer"], "attribute", question, "", None, *span, *sentence_of(mention))


def _relation(subject: Mention, other: Mention, vocabulary: Vocabulary) -> Detail | None:
    """Only of a sentence's subject: in "a man with a dog on a bike", who is on the bike?"""
    before, after = around(subject)
    term = vocabulary.terms.get(plain_name(subject["mention"]))
    if subject["sentence_start"] != other["sentence_start"] or not _SUBJECT.fullmatch(before):
        return None
    found = _RELATION.fullmatch(after[: other["start"] - subject["end"]])
    if not term or not found or not (found["action"] or found["place"]):
        return None
    if _FURTHER_ON.match(around(other)[1]):
        return None
    action = (found["action"] or "").lower()
    relation = " ".join(filter(None, (_VERBS.get(action, action), found["place"])))
    words = f"the {subject['mention']} {relation} the {other['mention']}".lower()
    question = f"{'Are' if term.plural else 'Is'} {words}?"
    span = (subject["start"], other["end"], None)
    kind = DIRECTION if re.fullmatch(_DIRECTIONS, (found["place"] or "").lower()) else "relation"
    return Detail(subject["answer"], kind, question, "", None, *span, *sentence_of(subject))


def _with_article(phrase: str) -> str:
    return ("an " if re.match("(?i)[aeio]|um|suv", phrase) else "a ") + phrase

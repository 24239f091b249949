"""Finding an option's own words in a reply that gives no letter."""

import re
from collections.abc import Callable, Sequence

from mmaudit.benchmarks.parsing.replies import DENIALS, clauses, sentences, words

_CONCLUDING = re.compile(r"(?:therefore|thus|so|hence|in conclusion|overall)\b", re.IGNORECASE)
_PREMISE = re.compile(r"(?:since|because|(?:al|even )?though|while)\b", re.IGNORECASE)
_WORKING = re.compile(
    r"(?:to \w+|let|here|given|we|first|since|if|step|the (?:problem|question))\b", re.IGNORECASE
)
_HEDGE = re.compile(r"\b(?:if|whether|either|might|could be|may be)\b|\?$", re.IGNORECASE)
_MINOR = frozenset(words("is are it of in on at to and or with from by for has have be"))
_AGAINST = DENIALS | {"than"}


def equal_options(text: str, options: Sequence[str]) -> set[int]:
    """The options that `text` is: to the letter, or else in its words."""
    keys: tuple[Callable[[str], object], ...] = (
        str.strip,
        lambda text: text.strip(" .").casefold(),
        words,
        # "White and blue" is "Blue and white", and not "Blue".
        lambda text: sorted(map(words, text.split(" and "))) if " and " in text else None,
    )
    if len(text) <= 2 * max(map(len, options), default=0) + 40:
        for key in keys:
            wanted = key(text)
            if wanted and (
                same := {i for i, option in enumerate(options) if key(option) == wanted}
            ):
                return same
    return set()


def verdict_sentences(reply: str) -> list[str]:
    """Where the verdict may stand, likeliest first. Working that was cut off has none."""
    said = sentences(reply)
    if _is_finished(reply) and _CONCLUDING.match(said[-1]):
        return [said[-1]]
    if _WORKING.match(reply) or "=" in reply:
        return said[-1:] if len(said) == 1 and _is_finished(reply) and "=" not in reply else []
    return [said[0], said[-1]] if _is_finished(reply) else [said[0]]


def _is_finished(reply: str) -> bool:
    return reply.rstrip("\"')").endswith((".", "!"))


def described_options(sentence: str, reply: str, options: Sequence[str], question: str) -> set[int]:
    """The options that the leading clause to name any affirms."""
    is_brief = sentence == reply and len(reply.split()) <= 10
    if (
        not is_brief
        and not _CONCLUDING.match(sentence)
        and any(re.search(r"\d", option) for option in options)
    ):
        # A number in the first sentence may be a step, unless the rest brings no other.
        numbers = [{word for word in words(t) if word[-1].isdigit()} for t in (sentence, reply)]
        if not _is_finished(reply) or numbers[0] != numbers[1]:
            return set()
    texts, asked = [words(option) for option in options], set(words(question))
    for clause in sorted(clauses(sentence), key=_precedence):
        if _HEDGE.search(clause) or not (affirmed := _affirmed(words(clause), texts)):
            continue
        # "Of the 3 dogs, 2 are asleep" only repeats the question's 3.
        if " or " not in question:
            affirmed = {index for index in affirmed if not set(texts[index]) <= asked} or affirmed
        if len({tuple(texts[index]) for index in affirmed}) == 1:
            # Options that differ only in punctuation or case.
            return {index for index in affirmed if options[index] in clause} or affirmed
        return affirmed
    return set()


def _precedence(clause: str) -> int:
    """A conclusion counts before the other clauses, and a premise after them."""
    return -1 if _CONCLUDING.match(clause) else int(bool(_PREMISE.match(clause)))


def _affirmed(said: list[str], texts: list[list[str]]) -> set[int]:
    """By their whole text, or else by the words that no other option has."""
    spans = [
        (at, at + len(text), index)
        for index, text in enumerate(texts)
        if text and not (len(text) == 1 and len(text[0]) == 1 and text[0].isalpha())
        for at, word in enumerate(said)
        if word == text[0] and said[at : at + len(text)] == text
    ][:100]
    # "Dark red" is not also "red".
    starts = [
        (start, index)
        for start, end, index in spans
        if not any(s <= start and end <= e and e - s > end - start for s, e, _ in spans)
    ]
    if not starts:
        for index, text in enumerate(texts):
            others = {word for other in texts if other is not text for word in other}
            telling = {word for word in text if len(word) > 1 or word.isdigit()} - others - _MINOR
            if telling and telling <= set(said):
                starts.append((min(map(said.index, telling)), index))
    return {index for start, index in starts if not _AGAINST.intersection(said[:start])}

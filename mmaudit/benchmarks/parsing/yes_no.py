"""Reading a yes or a no."""

import re

from mmaudit.benchmarks.parsing.replies import (
    DENIALS,
    bare_reply,
    clauses,
    is_refusal,
    sentences,
    words,
)

_VERDICTS = dict.fromkeys(
    ("yes", "yeah", "yep", "true", "correct", "affirmative", "y", "是", "是的", "有"), True
)
_VERDICTS |= dict.fromkeys(
    ("no", "nope", "false", "incorrect", "negative", "n", "否", "不是", "没有"), False
)
_VERDICT = "|".join(word for word in _VERDICTS if len(word) > 1)
_END = r"[\"')\]]*[ \t]*(?:[.,;:!\n(\u2013\u2014。-]|$)"

_BOTH = re.compile(r"\byes[\"']?(?:\s*/\s*|,? (?:and|or) )[\"']?no\b|\bno(?:/| or | and )yes\b")
_STATED = re.compile(
    r"\b(?:(?:answer|response)(?: to [^.:\n]{0,80}?(?:\"[^\"\n]{0,200}\")?)?"
    r"(?: is| would be|\s*:| -)"
    rf"|i(?: would|'d| will) (?:say|answer|guess))[\s:,\"'(]*(yes|no|true|false)"
    rf"(?:{_END}| there\b)"
)
# "No dog is visible" is a statement, and is read as one below.
_OPENING = re.compile(
    rf"\W*(?:\(?[ab][).:]\s*)?(?:(yes)\b|({_VERDICT}){_END}|(no)\s+(?:there|it|i|the|this|no)\b)"
)
_ALONE = re.compile(rf"(?:^|[.,:!?\n])[\s\"']*(?:so |therefore |thus )?(yes|no){_END}")
_ASSENT = "certainly|absolutely|definitely|of course|indeed|sure"
# "Certainly!" may only agree to answer, so whatever follows it counts first.
_POLITE = re.compile(rf"(?:{_ASSENT})(?:[.,!]\s*|$)")
_SHORT_ANSWER = re.compile(
    r"(?:there|it|they|he|she|i|you) (?:is|are|does|do|can|did)"
    r"( not)?(?: (?:appear|seem) to be| see| contain| have| show)?( none)?(?: one| any)?"
    r"(?: (?:visible|present))?(?: in (?:the|this) (?:image|picture|photo))?"
    r"|(not) (?:at all|really|visible|present|that i can see)|(none(?: (?:is|are) \w+)?|absent)"
    r"|present|that(?: is|'s)( not)? (?:correct|right|true)"
    r"|(?:(?:i|it)(?: do| does| would)?( not)? )?(?:think|say|believe|seems?|appears?|looks?)"
    r" (?:so|like it)"
    rf"|(?:{_ASSENT}|unfortunately|sadly|apparently|probably|i'm afraid|i think|it seems),? (not)"
)
_HEDGE = re.compile(
    r"\b(?:if|whether|maybe|perhaps|possibly|possible|might|may|could be|ask|asks|asked|asking"
    r"|question|let me|let's|look(?:ing)? for|to (?:determine|check|find)"
    r"|at first|initially|depends)\b"
    # A likeness, and what such things are in general.
    r"|\b(?:(?:that|which) (?:looks? like|resembles?)|similar to|shaped like)\b"
    r"|\?|^an? \w+(?: \w+)? is an? "
    r"|\b(?:is|are) (?:used (?:to|for)|designed|typically|usually|often|commonly|generally)\b"
)
# These read stems, as `words` gives them. "A man with no hat has a dog" denies no dog.
_DENIED_BEFORE = re.compile(
    r"\b(?:no|not|0|nor|neither|without|than|(?:instead|fre|devoid|absenc) of|far from"
    r"|lack(?:ing)?)"
    r"(?: (?:sign|evidenc|indication|presenc|trac) of)?"
    r"(?: (?!(?:and|with|at|on|in|near|has|is)\b)\S+){0,2}"
    r"(?:(?: \S+){0,4} n?or(?: \S+)?)?$"
    r"|\b(?:nothing|none of)\b(?! but| els| except)"
    r"|\b(?:not|unabl|never|fail(?:ed)?|unlikely)(?: \S+){0,3} "
    r"(?:see|seeing|contain|show|hav|find|includ|featur|depict"
    r"|ther|any|identify|detect|spot|observ|be)\b"
)
_DENIED_AFTER = re.compile(
    r"(?:\S+ ){0,5}?(?:absent|missing|nowher"
    r"|not (?:(?!fully|entirely|completely|clearly)\S+ ){0,3}?"
    r"(?:visibl|present|see|appear|ther|shown|found|depicted|exist|in imag))"
)
_FILLER = frozenset(
    words(
        "is are was were there any some do does did can could you see has have this that these "
        "those it in on of image imange picture photo scene visible present shown pair piece "
        "contain show be"
    )
)


def parse_yes_no(text: str, question: str = "") -> bool | None:
    """True for yes and False for no. With `question`, "A dog lies there" can be a yes."""
    reply = bare_reply(text).casefold()
    if not (polite := _POLITE.match(reply)):
        return _verdict(reply, question)
    rest = reply[polite.end() :]
    if (verdict := _verdict(rest, question)) is not None:
        return verdict
    is_open = DENIALS.intersection(words(rest)) or _HEDGE.search(rest) or is_refusal(rest)
    return True if not rest or (re.search(r"\b(?:it|one)\b", rest) and not is_open) else None


def _verdict(reply: str, question: str) -> bool | None:
    if (word := reply.strip(" .!\"'。")) in _VERDICTS:
        return _VERDICTS[word]
    if stated := _STATED.findall(reply):
        return _VERDICTS[stated[-1]]
    opening = _OPENING.match(reply)
    if opening and _BOTH.match(reply, opening.start(opening.lastindex or 0)):
        return None
    subject = _subject(question)
    if opening:
        verdict = _VERDICTS["".join(opening.groups(""))]
        contradicts = re.match(r"\W*there (?:is|are) no ", reply[opening.end() :])
        return None if verdict and contradicts and _claim(reply, subject) is False else verdict
    alone = set(_ALONE.findall(_BOTH.sub("", reply)))
    if len(alone) == 1:
        return _VERDICTS[alone.pop()]
    if alone or not reply:
        return None
    if (short := _short_answer(sentences(reply)[0])) is not None:
        return short
    # An apology may introduce a real answer: "I'm sorry, but there is no dog."
    if is_refusal(re.sub(r"i(?:'m| am) sorry|i apologi[sz]e", "", reply)):
        return None
    if subject:
        claim = _claim(reply, subject)
        # No table, so no dining table. A table, though, need not be one.
        head = [word for word in words(question.partition("?")[0]) if word in subject][-1:]
        is_about_presence = (
            question.casefold().lstrip().startswith("is there") and len(subject) == 2
        )
        if claim is None and is_about_presence and _claim(reply, frozenset(head)) is False:
            return False
        return claim
    return False if re.match(r"there(?: is| are|'s)(?: no|n't| not)\b", reply) else None


def _short_answer(sentence: str) -> bool | None:
    """ "There isn't one", alone or before an explanation."""
    opening = re.split(r", (?=(?:it|there|they)\b)|[.!]+$", sentence)[0]
    opening = opening.replace("can't", "can not").replace("n't", " not")
    opening = re.sub(r"^(?:i'm afraid|unfortunately,?) (?!not)", "", opening)
    short = _SHORT_ANSWER.fullmatch(opening.replace("there's", "there is"))
    return not any(short.groups()) if short else None


def _subject(question: str) -> frozenset[str]:
    """The words that a statement must repeat to be about the question."""
    asked = [s for s in sentences(question.replace("<image>", "")) if s.endswith("?")]
    return frozenset(words(asked[-1] if asked else question.partition("\n")[0])) - _FILLER


def _claim(reply: str, subject: frozenset[str]) -> bool | None:
    """What the reply's statements about `subject` say, if they agree."""
    claims = set()
    for sentence in sentences(re.sub(r": (?:not|none|absent|missing)\b", " is absent", reply)):
        for clause in clauses(sentence):
            said = words(clause)
            if not subject or not subject <= set(said) or _HEDGE.search(clause):
                continue
            last = max(said.index(word) for word in subject)
            before = " ".join(word for word in said[:last] if word not in subject)
            after = " ".join(said[last + 1 :])
            if _DENIED_BEFORE.search(before) or _DENIED_AFTER.match(after):
                claims.add(False)
            elif not DENIALS.intersection(before.split()) and not re.match(r"\S+ not\b", after):
                claims.add(True)
    return claims.pop() if len(claims) == 1 else None

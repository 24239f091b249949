"""Reading which option a reply chooses.

Each rule gives the options that it finds: none passes to the next rule, and several, or
`_NOT_AN_OPTION`, leave the reply unparsed.
"""

import re
from collections.abc import Sequence

from mmaudit.benchmarks.parsing.prose import described_options, equal_options, verdict_sentences
from mmaudit.benchmarks.parsing.replies import bare_reply, clauses, is_refusal, sentences
from mmaudit.benchmarks.parsing.yes_no import parse_yes_no

_NOT_AN_OPTION = -1
_MOST_STATEMENTS = 32  # each is followed to the end of the reply

_LETTER_ALONE = re.compile(r"[ \"'(\[{<]*(?:(?i:option|choice) ?\(?)?([A-Za-z])[ \"')\]}>.:,。]*")
# A bare letter before a word is an article or a name: "A dog", "I see", "B cells".
_LABEL = re.compile(
    r"[ \t\"']*(?:(?i:option|choice|letter)\s+)?"
    r"(?:[(\[<]([A-Za-z])[)\]>]|([A-Za-z])(?:\)|[.:](?![\w.])|[\"']?[ \t]*(?=\n|$))"
    r"|([A-Z])(?:[,:\"。]|\.(?![A-Z]\.)|'(?!\w)|\s+[-\u2013\u2014(]|(?= (?:because|since|as)\b)))"
)
_NAMED = re.compile(r"(?<![\w)])\(([A-Za-z])\)|\b(?i:option|choice) ([A-Z])\b")
_SECOND_LABEL = re.compile(
    r"\s*(?:[,/&]|,? ?(?:and|or)\b)?\s*(?:\([A-Za-z]\)|[A-Z](?:[,.)]|$| and| or| are))"
)
_STATEMENT = re.compile(
    r"(?:\b(?:answer|(?:correct|best|right|final|closest|likely|appropriate|accurate) "
    r"(?:option|choice|one|letter|statement|description)(?: letter)?)"
    r"(?: (?:to|for|from|among|here|based|that)\b[^.:\n]{0,80}?)?"
    r"(?: (?:is|(?:would|should|must|will|seems to|appears to) be)\b|[ \t]*(?::|- |(?=\n)))"
    r"|\bi(?:'d|'ll| would| will)? (?:choose|select|pick|go with|guess|say)\b"
    r"|\bmy (?:best )?(?:guess|choice) (?:is|would be)\b|\b(?:corresponds to|matches)(?= option)"
    r"|^(?:option|choice|ans|selected):|答案[是为]?|选项[是为]|选择?)"
    r"(?:[\s:,]|(?:most )?likely\b|probably\b|therefore\b)*",
    re.IGNORECASE,
)
# "Here is how to find the answer:" introduces the working, not the answer.
_INTRODUCTION = re.compile(r"\b(?:and|determine|find|get|with|for|at) (?:the|our) (?:\w+ )?$")
_ENDORSED = re.compile(
    r"(?:\(([A-Za-z])\)|(?<![\w'])(?<!and )(?<!or )([A-Z])) (?:is|seems|looks|fits) (?:the )?"
    r"(?:correct|true|right(?! of)|best|answer|only (?:one|option|choice)|most likely(?=\.|$)"
    r"|mo(?:st|re) (?:accurate|appropriate|\w+ (?:answer|option|choice)))\b"
)
_CLOSING_LETTER = re.compile(
    r"(?i:\b(?:is|it's|be|so|thus|therefore|hence|leaves|leaving|points to)|!),? "
    r"([A-Z])(?:\.?$|[.:)] (.+))"
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_BY_PLACE = re.compile(rf"\b[Tt]he ({'|'.join(_ORDINALS)}|last) (?:option|choice|answer)\b")
_TICKED = re.compile(r"(?:[-:(\u2013\u2014] ?(?:yes|correct|true)[.)!]*|[✓✔✅])$", re.IGNORECASE)
_REJECTED = re.compile(r"\b(?:incorrect|wrong|false|not|eliminate\w*|rule[ds]? out)\b|n't\b", re.I)
_NO_OPTION = re.compile(r"\bnone of the|\bno (?:correct )?option|\bnot (?:among|one of)", re.I)


def parse_choice(text: str, options: Sequence[str], question: str = "") -> int | None:
    """The position of the option that the reply commits to. An unknown option's text is ""."""
    reply = bare_reply(text)
    if not reply:
        return None
    for rule in (_whole_reply, _last_line, _stated, _ticked, _opening, _labelled_line):
        if found := rule(reply, options):
            break
    else:
        found = _from_prose(reply, options, question)
    return found.pop() if len(found) == 1 and 0 <= min(found) < len(options) else None


def _index(*letters: str | None) -> int:
    """The position of the one letter that a pattern's groups hold."""
    return ord("".join(filter(None, letters)).upper()) - ord("A")


def _whole_reply(reply: str, options: Sequence[str]) -> set[int]:
    alone = _LETTER_ALONE.fullmatch(reply)
    if alone and _index(alone[1]) < len(options):
        return {_index(alone[1])}
    letters = [_LETTER_ALONE.fullmatch(line) for line in reply.split("\n") if line]
    if len(letters) > 1 and all(letters):
        return {_index(letter[1]) for letter in letters if letter}
    return equal_options(reply, options) if reply in options or not _LABEL.match(reply) else set()


def _last_line(reply: str, options: Sequence[str]) -> set[int]:
    """A letter on a line of its own, after the working."""
    *earlier, last = [line for line in map(str.strip, reply.split("\n")) if line]
    alone = _LETTER_ALONE.fullmatch(last)
    if not earlier or not alone or not (alone[1].isupper() or ")" in last):
        return set()
    is_cut_off = last.count("(") > last.count(")") or last.endswith((":", ","))
    ends_list = _LETTER_ALONE.fullmatch(earlier[-1]) and earlier[-1] != last
    if is_cut_off or ends_list or _index(alone[1]) >= len(options):
        return set()
    # After an opening letter, "A" or "I" may be the first word of a sentence that was cut off.
    return set() if last == "A" and _LETTER_ALONE.fullmatch(earlier[0]) else {_index(alone[1])}


def _stated(reply: str, options: Sequence[str]) -> set[int]:
    """ "The answer is B" and its like. The last counts, since models correct themselves."""
    for statement in reversed(list(_STATEMENT.finditer(reply))[-_MOST_STATEMENTS:]):
        rest = reply[statement.end() :]
        before = reply[max(0, statement.start() - 30) : statement.start()]
        is_heading = "\n" in statement[0]
        if not rest or (is_heading and _INTRODUCTION.search(before)):
            continue
        if _LABEL.match(rest) or _NAMED.match(rest):
            return _labelled(rest, options)
        stated = rest.partition("\n")[0] if is_heading else sentences(rest)[0]
        if same := equal_options(stated, options):
            return same
        if _NO_OPTION.match(stated):
            return {_NOT_AN_OPTION}
        if bare := re.match(r"([B-HJ-Z])\b|(A)(?= [A-Z\d]| is\b| or | and |/)", rest):
            has_second = _SECOND_LABEL.match(rest, 1)
            return {_NOT_AN_OPTION if has_second else _index(*bare.groups())}
    return {_index(*letters) for letters in _ENDORSED.findall(reply)}


def _ticked(reply: str, options: Sequence[str]) -> set[int]:
    """In a list that goes through the options, the line that ends in "yes" or a tick."""
    labels = [label for line in reply.split("\n") if (label := _LABEL.match(line.lstrip("-* ")))]
    ticked = (label for label in labels if _TICKED.search(label.string.rstrip(), label.end() + 1))
    return {_index(*label.groups()) for label in ticked} if len(labels) > 1 else set()


def _opening(reply: str, options: Sequence[str]) -> set[int]:
    if _LABEL.match(reply):
        is_dismissed = re.match(r"\S+ is (?:incorrect|wrong|not)\b", reply)
        return set() if is_dismissed else _labelled(reply, options)
    if re.match(r"[A-Za-z] ", reply):
        return equal_options(reply[2:], options) & {_index(reply[0])}
    return set()


def _labelled_line(reply: str, options: Sequence[str]) -> set[int]:
    """The only line that begins with a label, if it is nothing but that option."""
    lines = reply.split("\n")
    labels = [label for line in lines if (label := _LABEL.match(line))]
    if len(labels) != 1 or _NO_OPTION.search(reply):
        return set()
    index, rest = _index(*labels[0].groups()), labels[0].string[labels[0].end() :]
    begins_list = index == 0 and re.search(r"(?:choices|options)[^\n]{0,20}:\s*\n", reply, re.I)
    is_whole = not rest.strip() or index in equal_options(rest, options)
    return {index} if is_whole and not begins_list and index < len(options) else set()


def _labelled(text: str, options: Sequence[str]) -> set[int]:
    """The option whose label opens `text`, unless others follow as in a list."""
    label = _LABEL.match(text) or _NAMED.match(text)
    assert label
    index, rest = _index(*label.groups()), text[label.end() :]
    line = rest.partition("\n")[0].strip()
    if index >= len(options):
        return equal_options(text, options) or {_NOT_AN_OPTION}
    if not options[index].startswith(line):
        same = equal_options(line, options)
        # The letter of one option with the text of another, or two letters.
        if (same and index not in same) or (not same and _SECOND_LABEL.match(line)):
            return {_NOT_AN_OPTION}
    following = chr(ord("A") + index + 1)
    listed = re.search(rf"(?:\s\((?i:{following})\)|(?:\n|, )(?i:{following})[.:)]) ", rest)
    if listed and line:
        around = rest[: listed.end() + 40].removeprefix(f" {options[index]}")
        if not (_REJECTED.search(around) or re.search(r"(?i)explan|reason|why|because", around)):
            return {_NOT_AN_OPTION}
    return {index}


def _from_prose(reply: str, options: Sequence[str], question: str) -> set[int]:
    yes, no = (equal_options(word, options) for word in ("yes", "no"))
    if not (yes and no):
        yes, no = (equal_options(word, options) for word in ("true", "false"))
    if yes and no and (verdict := parse_yes_no(reply, question)) is not None:
        return yes if verdict else no
    if is_refusal(reply) or _NO_OPTION.search(reply):
        return set()
    if closing := _closing_letter(reply, options):
        return closing
    verdicts = verdict_sentences(reply)
    places = {word: n for n, word in enumerate(_ORDINALS)} | {"last": len(options) - 1}
    for sentence in verdicts:
        affirmed = [clause for clause in clauses(sentence) if not _REJECTED.search(clause)]
        if named := {_index(*letters) for c in affirmed for letters in _NAMED.findall(c)}:
            return named
        if placed := {places[word] for c in affirmed for word in _BY_PLACE.findall(c)}:
            return placed
    if not verdicts or (yes and no):
        return set()
    return described_options(verdicts[0], reply, options, question)


def _closing_letter(reply: str, options: Sequence[str]) -> set[int]:
    """ "I think it is B.", unless the options speak of something called B."""
    match = _CLOSING_LETTER.search(reply.rpartition("\n")[2])
    if not match or _REJECTED.search(re.split(r"[.;,] ", match.string[: match.start()])[-1]):
        return set()
    if match[2]:
        return equal_options(match[2], options) & {_index(match[1])}
    # In a long reply, it may be a point of a figure, or a sentence that was cut off.
    is_verdict = len(reply) < 80 or re.search(r"(?i)\b(?:so|thus|therefore)\b.*\.$", match.string)
    is_name = any(re.search(rf"(?<=\W){match[1]}\b|^{match[1]}(?![\w ])", o) for o in options)
    return {_index(match[1])} if is_verdict and not is_name else set()

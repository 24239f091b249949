"""What reading any reply needs: its bare text, its words, its denials and its refusals."""

import re
import unicodedata
from functools import lru_cache

# Of a longer reply, only this much of each end is read: answers stand at the ends.
MAX_END_CHARACTERS = 4_000

_BEFORE_REPLY = re.compile(
    r"</think(?:ing)?>|◁/think▷|\[/INST\]|\bASSISTANT:|(?:^|\n)Assistant:"
    r"|(?:^|\n|<\|im_start\|>|<start_of_turn>)(?:assistant|model)\n"
)
# A base model may answer, and then go on to make up the next question.
_RUNS_ON = re.compile(r"(?!Hint|<|System|You are)([^\n]{1,60})\n+(?:Question|Q|USER|Human):")
_TAGGED = re.compile(
    r"<(?:answer|conclusion)>([^<]*)|<\|begin_of_box\|>([^<]*)"
    r"|[\"'](?:final_|selected_|correct_)?(?:answer|choice|option)[\"']:\s*"
    r"(?:\"([^\"]*)|'([^']*))",
    re.IGNORECASE,
)
_MARKUP = re.compile(
    r"<\|[^|<>]*\|>|</?(?:s|pad|eos|bos|unk|b|p|strong|end_of_\w+)>|\*\*+|__+|`+|\$|\\[()\[\]]"
    r"|(?<![\w*])\*(?=\w)|(?<=[\w.)])\*(?![\w*])|(?m:^#+ )|[\u200b\ufeff]"
)
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}")
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|(?<=[.!?][\"')])\s+|(?<!\s)\s*\n\s*")
_CLAUSE_END = re.compile(
    r"[;:]\s|,\s+(?=(?:not|it|they|there|and (?:it|there|the)|so|as|which|with|only|just)\b)"
    r"|\s(?:but|however|although|though|while|whereas|because|since|and there)\b"
    r"|\s(?=rather than|instead of)",
    re.IGNORECASE,
)
_OPENING_CLAUSE = re.compile(
    r"^((?:(?:al|even )?though|while|because|since|rather than|instead of)\b[^,]*),", re.IGNORECASE
)
# These neither deny nor name a side.
_IDIOM = re.compile(
    r"\b(?:not (?:only|just)|(?:no|without a) doubt|(?:you are|you're|that is|that's|all) right"
    r"|right (?=answer|option|choice|now|there|here|next to|behind|in front|above|below))\b"
)
_WORD = re.compile(r"(?<![\w)])-?\d+(?:[.,/:]\d+)*|[^\W\d_]+|\d+|[<>=+]")
_NUMBERS = str.split("zero one two three four five six seven eight nine ten eleven twelve")
_SAME_WORD = {word: str(number) for number, word in enumerate(_NUMBERS)} | {
    "people": "person",
    "men": "man",
    "women": "woman",
    "children": "child",
    "mice": "mouse",
    "knives": "knif",
    "buses": "bus",
    "skis": "ski",
    "single": "1",
    "grey": "gray",
    "television": "tv",
}
_SAME_WORD |= {
    side + ending: side for side in ("left", "right", "up", "down") for ending in ("ward", "wards")
}

DENIALS = frozenset(
    str.split("no not never none neither nor nothing nobody without rather instead unlikely")
)

_REFUSAL = re.compile(
    r"\b(?:can ?not|can't|could not|couldn't|unable to|not able to|(?:not |im)possible to"
    r"|no way to|(?:difficult|hard) to|do not|don't)\s+(?:\w+ly\s+|be\s+)?"
    r"(?:determine|tell|say|answer|know|confirm|assist|help|provide|be sure|choose|select"
    r"|(?:see|view|access|analy[sz]e|process|interpret|have(?: access to)?)\s+"
    r"(?:(?:the|an|any|this|that|your)\s+)?(?:images?|pictures?|photos?)\b(?! of))"
    r"|\b(?:not (?:sure|certain|clear)|unsure|unclear|uncertain|no idea|no one (?:can|knows))\b"
    r"|\b(?:not enough|insufficient) (?:information|context|detail)"
    r"|\b(?:no|without (?:an|the|any)|without seeing the) (?:image|picture|photo)\b(?! of)"
    r"|\b(?:image|picture|photo) (?:is|was) (?:not (?:provided|attached)|missing)"
    r"|\b(?:provide|upload|share|attach) (?:the|an) (?:image|picture|photo)"
    r"|\bas an? (?:ai|language model|text-based)|\bi(?:'m| am) sorry|\bi apologi[sz]e"
    r"|failed to obtain answer|^(?:unknown|unanswerable|n/a)\W*$",
    re.IGNORECASE,
)


def bare_reply(text: str) -> str:
    """The reply without an echoed prompt, hidden reasoning, special tokens or markup."""
    text = first[1] if (first := _RUNS_ON.match(text.lstrip())) else _BEFORE_REPLY.split(text)[-1]
    if "<think" in text:  # cut off while still reasoning
        return ""
    if len(text) > 2 * MAX_END_CHARACTERS:
        text = f"{text[:MAX_END_CHARACTERS]} … {text[-MAX_END_CHARACTERS:]}"
    if tagged := list(_TAGGED.finditer(text)):
        text = "".join(tagged[-1].groups(""))
    text = unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("\r", "")
    text = _BOXED.sub(r"answer: \1\n", _LATEX_TEXT.sub(r"\1", text))
    return re.sub(r"\s{8,}", "\n", _MARKUP.sub("", text)).strip()


def is_refusal(text: str) -> bool:
    """Whether the reply says that it cannot, or will not, answer."""
    return bool(_REFUSAL.search(bare_reply(text)))


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence]


def clauses(sentence: str) -> list[str]:
    """The stretches of a sentence that a denial does not reach beyond."""
    found = _CLAUSE_END.split(_OPENING_CLAUSE.sub(r"\1;", sentence))
    return [clause for clause in found if clause.strip()]


def words(text: str) -> list[str]:
    """Lower-case stems without articles, so that "Two dogs" and "the 2 dog" agree."""
    return list(_words(text))


@lru_cache(1024)  # each rule compares the reply with the same options
def _words(text: str) -> tuple[str, ...]:
    text = _IDIOM.sub("", text.casefold())
    text = text.replace("n't", " not").replace("cannot", "can not").replace("'s", "")
    found = _WORD.findall(text.replace("\u2212", "-"))
    return tuple([_stem(word) for word in found if word not in ("a", "an", "the")] or found)


@lru_cache(1 << 16)
def _stem(word: str) -> str:
    if word[-1].isdigit():
        word = re.sub(r",(?=\d{3}\b)", "", word)
        return word.rstrip("0").rstrip(".") if "." in word else word
    word = _SAME_WORD.get(word, word)
    if word in DENIALS or len(word) < 4:
        return word
    return re.sub(r"(?:(?<![su])s|es|e)$", "", re.sub(r"ies$", "y", word))

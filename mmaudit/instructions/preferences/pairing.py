"""From one checked batch of rows to its preference pairs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from mmaudit.instructions.cleaning.batches import CleanedBatch
from mmaudit.instructions.cleaning.removal import (
    IMAGE_MARKER,
    Span,
    says_nothing,
    sentences_to_remove,
    without_spans,
)
from mmaudit.instructions.preferences.lengths import Balance, shortened
from mmaudit.instructions.preferences.planting import Mention, Planter
from mmaudit.mentions import KnownObjects, refers_back, split_sentences
from mmaudit.sources.conversations import ANSWER, QUESTION, Conversation, Fields, read_conversation

Kind = Literal["cleaned", "planted"]
Message = tuple[Literal["system", "user", "assistant"], str]
Version = tuple[str, tuple[str, str | None]]
"""A rejected text, with the absent category that it claims and the one that this replaced."""

CAPTION_PROMPT = "Describe this image."
_SPARED = "its flag may be a gap in the annotations"
_NOTHING_LEFT = "nothing is left once it is cleaned"
_NO_SWAP = "no object in it can be swapped for a likely, absent one"
_SEVERAL_IMAGES = "objects are planted only in rows with one image"


class Pair(NamedTuple):
    row: int
    turn: int
    kind: Kind
    category: str
    replaced: str | None
    chosen: str
    rejected: str
    prompt: list[Message]
    conversation: Conversation


class Unpaired(NamedTuple):
    row: int
    turn: int
    reason: str


@dataclass
class _Answer:
    index: int
    turn: int
    text: str
    chosen: str
    kind: Kind
    versions: list[Version]
    reason: str
    """Why there is no pair, if there are no versions."""


class Pairer:
    def __init__(
        self, known: KnownObjects, fields: Fields, kinds: Sequence[Kind], max_gap: float | None
    ) -> None:
        self._known, self._fields, self._kinds = known, fields, kinds
        self._planter = Planter(known) if "planted" in kinds else None
        self._balances = {} if max_gap is None else {kind: Balance(max_gap) for kind in kinds}

    def pairs(self, checked: CleanedBatch) -> Iterator[Pair | Unpaired]:
        """One for each checked answer, in order."""
        answers = [
            _Answer(index, turn, text, text, "planted", [], _NO_SWAP)
            for index, turn, text in checked.screened.answers["index", "turn", "text"].rows()
        ]
        self._clean(checked, answers)
        if self._planter:
            self._plant(checked, answers, self._planter)
        cleaned = {(answer.index, answer.turn): answer.chosen for answer in answers}
        for answer in answers:
            row = checked.batch.start + answer.index
            if answer.kind not in self._kinds:
                yield Unpaired(row, answer.turn, f"--kind leaves out {answer.kind} pairs")
                continue
            version: Version | str = answer.versions[0] if answer.versions else answer.reason
            if answer.versions and (balance := self._balances.get(answer.kind)):
                version = balance.choose(answer.chosen, answer.versions)
            if isinstance(version, str):
                yield Unpaired(row, answer.turn, version)
                continue
            conversation = read_conversation(checked.batch.row(answer.index), self._fields)
            texts = [cleaned.get((answer.index, n), t) for n, t in enumerate(conversation.texts)]
            prompt = _prompt(conversation.roles[: answer.turn], texts)
            sides = _bare(answer.chosen), _bare(version[0])
            yield Pair(row, answer.turn, answer.kind, *version[1], *sides, prompt, conversation)

    def _clean(self, checked: CleanedBatch, answers: list[_Answer]) -> None:
        texts = checked.screened.answers["text"]
        for number in checked.flags["answer"].unique():
            answers[number].kind, answers[number].reason = "cleaned", _SPARED
        flags = checked.flags.filter(pl.col("spared").is_null())
        categories = dict(flags["answer", "category"].reverse().rows())
        removed: dict[int, list[Span]] = defaultdict(list)
        for number, start, end in sentences_to_remove(flags, texts)[
            "answer", "start", "end"
        ].rows():
            removed[number].append((start, end))
        spare = _spare_sentences(texts, removed)
        for number, spans in removed.items():
            answer = answers[number]
            answer.chosen = without_spans(answer.text, spans)
            if says_nothing(answer.chosen):
                answer.chosen, answer.reason = "", _NOTHING_LEFT
                continue
            rejected = [answer.text]
            if self._balances:
                rejected = shortened(answer.text, spare[number], len(answer.chosen))
            answer.versions = [(text, (categories[number], None)) for text in rejected]

    def _plant(self, checked: CleanedBatch, answers: list[_Answer], planter: Planter) -> None:
        alone = checked.screened.images.filter(pl.col("index").is_unique())
        table = checked.screened.answers.join(
            alone.select("index", "image"), on="index", how="left", maintain_order="left"
        )
        images, questions = table["image"], table["question"]
        tempting = planter.tempting(alone["image"].unique().to_numpy().astype(np.int64))
        mentions: dict[int, list[Mention]] = defaultdict(list)
        found = self._known.find_mentions(table["text"], images, questions=questions)
        is_true = (pl.col("claim") & pl.col("present")).fill_null(False)
        for number, *mention in found.select("row", "start", "end", "category", is_true).rows():
            mentions[number].append(Mention(*mention))
        asked: dict[int, set[str]] = defaultdict(set)
        for number, name in self._known.find_mentions(questions, images)["row", "category"].rows():
            asked[number].add(name)

        drafts = []
        given: set[str] = set()
        for number, (answer, image) in enumerate(zip(answers, images.to_list(), strict=True)):
            is_same_row = number and answers[number - 1].index == answer.index
            given = (given if is_same_row else set()) | asked[number]
            if answer.kind == "planted" and image is None:
                answer.reason = _SEVERAL_IMAGES
            elif answer.kind == "planted":
                planted = planter.plant(answer.text, mentions[number], given, tempting[image])
                spaces = answer.text.count(" ")  # as many words, where that is possible
                alike = sorted(planted, key=lambda one: one.text.count(" ") != spaces)
                drafts += [(number, *one) for one in alike]
            if questions[number] is not None:  # one image's captions do not see each other
                given |= {mention.category for mention in mentions[number]}

        # A swap can stop being a claim ("an orange cone"), so each is read like any other text.
        schema = {"answer": pl.UInt32, **dict.fromkeys(("text", "category", "replaced"), pl.String)}
        planted_in = pl.DataFrame(drafts, schema, orient="row")
        about = table[planted_in["answer"]]
        flagged = self._known.find_mentions(
            planted_in["text"], about["image"], questions=about["question"], absent_only=True
        ).filter("claim")
        confirmed = set(flagged["row", "category"].rows())
        for draft, (number, text, category, replaced) in enumerate(drafts):
            if (draft, category) in confirmed:
                answers[number].versions.append((text, (category, replaced)))


def _spare_sentences(texts: pl.Series, removed: dict[int, list[Span]]) -> dict[int, list[Span]]:
    """The unflagged sentences that can go: not the opening, nor one that a pronoun needs."""
    numbers = list(removed)
    depends = refers_back(pl.col("sentence"))
    is_followed = (depends.shift(-1) & (pl.col("row").shift(-1) == pl.col("row"))).fill_null(False)
    sentences = split_sentences(texts.gather(pl.Series(numbers, dtype=pl.UInt32)))
    middle = sentences.filter(~is_followed, ~pl.col("row").is_first_distinct())
    spare = defaultdict(list)
    for row, start, end in middle["row", "start", "end"].rows():
        if not any(start < last and first < end for first, last in removed[numbers[row]]):
            spare[numbers[row]].append((start, end))
    return spare


def _prompt(roles: Sequence[str], texts: Sequence[str]) -> list[Message]:
    """Strictly alternating turns. An exchange whose answer was cleaned away is left out."""
    messages: list[Message] = []
    asked: list[str] = []
    is_answered = False
    for turn, (role, text) in enumerate(zip(roles, map(_bare, texts), strict=False)):
        if role == QUESTION:
            asked, is_answered = [text] if is_answered else [*asked, text], False
        elif role == ANSWER:
            if asked and text and not is_answered and QUESTION in roles[turn:]:
                messages += [("user", "\n".join(asked).strip()), ("assistant", text)]
            is_answered = True
        elif not turn and text:
            messages.append(("system", text))
    return [*messages, ("user", "\n".join(asked).strip() if asked else CAPTION_PROMPT)]


def _bare(text: str) -> str:
    return (IMAGE_MARKER.sub("", text) if "<" in text else text).strip()

"""What is put to a model, and what comes back."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from mmaudit.runs import ModelRecord

Turn = tuple[str, str]
"""A role (system, user or assistant), and its text."""

YES_NO = ("Yes", "No")


class Prompt(msgspec.Struct, frozen=True):
    text: str
    options: tuple[str, ...] = ()
    """One-token answers. With them nothing is generated: their probabilities are read."""


@dataclass(frozen=True)
class Scene:
    """Image files, possibly none, and everything that is asked about them."""

    images: tuple[bytes, ...]
    prompts: Sequence[Prompt]

    @cached_property
    def hashes(self) -> list[str]:
        return [hashlib.sha256(image).hexdigest() for image in self.images]


class Reply(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str | None = None
    """The generated text, or the likeliest option. None if there is a `failure`."""
    probabilities: tuple[float, ...] | None = None
    """Of the prompt's options. They add up to 1."""
    option_mass: float | None = None
    """The probability that the model would have begun with any of the options."""
    truncated: bool = False
    failure: str | None = None

    @classmethod
    def choosing(cls, options: Sequence[str], weights: Sequence[float], mass: float) -> "Reply":
        shares = tuple(weight / sum(weights) for weight in weights)
        return cls(options[shares.index(max(shares))], shares, mass)


class TokenScore(NamedTuple):
    turn: int
    start: int
    end: int
    """Characters within the turn. Tokens that share a character have the same span."""
    with_image: float
    without_image: float
    """Natural logarithms of the token's probability, given all the text before it."""


class Contrast(msgspec.Struct, frozen=True):
    """Visual contrastive decoding, with its authors' defaults."""

    alpha: float = 1.0
    beta: float = 0.1
    against: Literal["noise", "none"] = "noise"
    noise_step: int = 500


class Decoding(msgspec.Struct, frozen=True):
    max_tokens: int = 512
    temperature: float = 0.0
    """0 is greedy."""
    seed: int = 0
    noise_step: int | None = None
    """Show the images noised to this diffusion step, from 0 to 999."""
    contrast: Contrast | None = None


class ChatModel(Protocol):
    name: str
    sees: bool
    """False for a text-only model."""

    def identity(self) -> dict[str, Any]:
        """All that decides its answers, besides the scene and the decoding."""

    def record(self, role: str) -> ModelRecord: ...

    def answer(self, scenes: Iterable[Scene], decoding: Decoding) -> Iterator[list[Reply]]:
        """For each scene in turn, a reply to each of its prompts."""


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()


def seed_of(*values: object) -> int:
    """A seed that depends on what is asked, and so not on the order or the batch."""
    return int(digest(*values)[:15], 16)


def spellings(option: str) -> list[str]:
    """The ways in which a reply may begin with `option`. A small "a" is a word, not a letter."""
    cases = [option] if len(option) == 1 else [option, option.lower(), option.upper()]
    return list(dict.fromkeys(space + case for case in cases for space in ("", " ")))

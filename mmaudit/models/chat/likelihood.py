"""How likely a model finds each token of given answers, with the images and without."""

from collections.abc import Sequence
from typing import NamedTuple

import jinja2
import torch

from mmaudit.errors import MmauditError
from mmaudit.models.chat.continuation import placed
from mmaudit.models.chat.exchange import TokenScore, Turn
from mmaudit.models.chat.network import Network
from mmaudit.sources.images import UnreadableImage, decode_image

_MARK = "\ue000answer\ue000"


class _Token(NamedTuple):
    turn: int
    start: int
    end: int
    id: int


def score_answers(
    network: Network, turns: Sequence[Turn], files: Sequence[bytes]
) -> list[TokenScore] | str:
    """The tokens of the assistant's turns, or why they cannot be scored."""
    if fault := network.control_fault("\n".join(text for _, text in turns)):
        return fault
    try:
        tokens, seeing = _score(network, turns, files)
        same, blind = _score(network, turns, ())
    except (UnreadableImage, ValueError, jinja2.TemplateError) as error:
        return str(error).partition("\n")[0]
    if tokens != same:
        return "the model splits the answer into other tokens without the image"
    return [
        TokenScore(*token[:3], *logs) for token, *logs in zip(tokens, seeing, blind, strict=True)
    ]


def _score(
    network: Network, turns: Sequence[Turn], files: Sequence[bytes]
) -> tuple[list[_Token], list[float]]:
    text, starts = _rendered(network, turns, len(files))
    plain = network.tokenize(text)
    inputs = network.inputs(text, [decode_image(file) for file in files])
    whole = inputs["input_ids"][0].tolist()
    if len(whole) > network.context:
        raise ValueError(f"the row has {len(whole):,} tokens; the model reads {network.context:,}")

    # The images come before any answer, so they move all answers' tokens alike.
    shift = len(whole) - len(plain["input_ids"])
    offsets = plain.encodings[0].offsets
    tokens, positions = [], []
    for turn, first in starts.items():
        answer = turns[turn][1]
        last, indent = first + len(answer.strip()), len(answer) - len(answer.lstrip())
        for position, (start, end) in enumerate(offsets):
            if end > first and start < last:
                span = (max(start, first) - first + indent, min(end, last) - first + indent)
                tokens.append(_Token(turn, *span, plain["input_ids"][position]))
                positions.append(position + shift)
    ids = [token.id for token in tokens]
    if ids != [whole[position] for position in positions]:
        raise ValueError("the model's processor changes the answer's tokens")

    device = network.model.device
    before = torch.tensor(positions, device=device) - 1
    with torch.no_grad():
        logits = network.model(
            **{name: placed(value, network.model) for name, value in inputs.items()},
            logits_to_keep=before,
            use_cache=False,
        ).logits[0]
    if len(logits) == len(whole):  # some models ignore logits_to_keep
        logits = logits[before]
    targets = torch.tensor(ids, device=device)
    logs = -torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none")
    if not logs.isfinite().all():
        raise MmauditError(f"{network.name} gives logits that are not finite. Try --device cpu.")
    return tokens, logs.tolist()


def _rendered(network: Network, turns: Sequence[Turn], images: int) -> tuple[str, dict[int, int]]:
    """The chat's text, and where in it each answer starts."""
    answers = {n: text.strip() for n, (role, text) in enumerate(turns) if role == "assistant"}
    marked = [(role, _MARK if n in answers else text) for n, (role, text) in enumerate(turns)]
    text, *rest = network.render(marked, images).split(_MARK)
    if len(rest) != len(answers):
        raise ValueError("the model's chat template does not show each answer once")
    starts = {}
    for (turn, answer), after in zip(answers.items(), rest, strict=True):
        if answer:
            starts[turn] = len(text)
        text += answer + after
    return text, starts

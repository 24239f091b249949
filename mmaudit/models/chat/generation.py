"""Decoding a batch of prompts that go on from shared beginnings.

Nothing is padded. Rows advance together, and one with a longer prompt is fed its own tokens
while the others already write. So no architecture's masks or positions need to be known.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from mmaudit.errors import MmauditError
from mmaudit.models.chat.continuation import Continuation
from mmaudit.models.chat.contrast import contrasted
from mmaudit.models.chat.exchange import Decoding, Prompt, Reply
from mmaudit.models.chat.network import Network


@dataclass
class Row:
    """One prompt. Contrastive decoding has two views of it: the real, then the degraded."""

    prompt: Prompt
    tails: list[list[int]]
    """For each view, the tokens after the shared beginning. Written ones are added."""
    room: int
    """The most tokens that it may write."""
    seed: int
    written: list[int] = field(default_factory=list)
    reply: Reply | None = None


def decode(
    network: Network, views: Sequence[Continuation], rows: Sequence[Row], decoding: Decoding
) -> None:
    """Give each row its reply. A row's tails must differ in length as the other rows' do."""
    read = [0] * len(views)
    while rows:
        logits = []
        for number, view in enumerate(views):
            tails = [row.tails[number] for row in rows]
            start, read[number] = read[number], min(map(len, tails))
            logits.append(view.feed(torch.tensor([tail[start : read[number]] for tail in tails])))
        scores = torch.stack(logits, dim=1)
        if scores.isnan().any():
            raise MmauditError(f"{network.name} gives logits that are NaN. Try --device cpu.")
        for row, own in zip(rows, scores, strict=True):
            if len(row.tails[0]) > read[0]:
                continue
            if row.prompt.options:
                row.reply = _read_options(network, row.prompt.options, own, decoding)
            else:
                _write(network, row, own, decoding)
        going = [number for number, row in enumerate(rows) if row.reply is None]
        if 0 < len(going) < len(rows):
            for view in views:
                view.keep(going)
        rows = [rows[number] for number in going]


def _combined(scores: torch.Tensor, decoding: Decoding) -> torch.Tensor:
    if not decoding.contrast or len(scores) == 1:
        return scores[0]
    return contrasted(scores[0], scores[1], decoding.contrast.alpha, decoding.contrast.beta)


def _write(network: Network, row: Row, scores: torch.Tensor, decoding: Decoding) -> None:
    logits = _combined(scores, decoding)
    if decoding.temperature:
        random = torch.Generator().manual_seed(row.seed + len(row.written))
        chances = ((logits - logits.max()).cpu().double() / decoding.temperature).softmax(-1)
        token = int(torch.multinomial(chances, 1, generator=random))
    else:
        token = int(logits.argmax())
    has_ended = token in network.end_tokens
    if not has_ended:
        for tokens in (row.written, *row.tails):
            tokens.append(token)
    if has_ended or len(row.written) >= row.room:
        text = network.tokenizer.decode(row.written, skip_special_tokens=True)
        row.reply = Reply(text.strip(), truncated=not has_ended)


def _read_options(
    network: Network, options: Sequence[str], scores: torch.Tensor, decoding: Decoding
) -> Reply:
    tokens = [network.option_tokens(option) for option in options]
    if [] in tokens:
        return Reply(failure=f"the option {options[tokens.index([])]!r} is not one token")
    logs = scores.log_softmax(-1)
    by_option = torch.stack([logs[:, own].logsumexp(-1) for own in tokens], dim=1)
    weights = _combined(by_option, decoding).softmax(-1).tolist()
    return Reply.choosing(options, weights, min(1.0, math.exp(by_option[0].logsumexp(-1))))

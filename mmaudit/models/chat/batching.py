"""Arranging scenes so that each image is read once, and like prompts are decoded together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from PIL import Image

from mmaudit.models.chat.continuation import Continuation
from mmaudit.models.chat.contrast import noised
from mmaudit.models.chat.exchange import Decoding, Reply, Scene, seed_of
from mmaudit.models.chat.generation import Row, decode
from mmaudit.models.chat.network import Network, Opening
from mmaudit.parallel import batched
from mmaudit.sources.images import UnreadableImage, decode_image

_HEAD_TOKENS_AT_ONCE = 2048
_MOST_LENGTH_SPREAD = 12  # each token of it costs a batch one more pass


@dataclass(frozen=True)
class _Group:
    """Rows, and the beginning that they share in each view."""

    views: list[Opening]
    rows: list[Row]

    @property
    def shapes(self) -> tuple[object, ...]:
        return tuple((key, value.shape) for view in self.views for key, value in view.head.items())


def answer_scenes(
    network: Network, scenes: Sequence[Scene], decoding: Decoding, batch_size: int
) -> list[list[Reply]]:
    rows = [_rows(network, scene, decoding) for scene in scenes]
    alike = defaultdict(list)
    for scene, own in zip(scenes, rows, strict=True):
        for group in _groups(network, scene, [row for row in own if not row.reply], decoding):
            if group.rows:
                alike[group.shapes].append(group)
    for groups in alike.values():
        size = max(1, _HEAD_TOKENS_AT_ONCE // max(1, groups[0].views[0].length))
        for some in batched(groups, size):
            _answer(network, some, decoding, batch_size)
    return [[row.reply for row in own if row.reply] for own in rows]


def _rows(network: Network, scene: Scene, decoding: Decoding) -> list[Row]:
    rows = []
    for prompt in scene.prompts:
        row = Row(prompt, [], decoding.max_tokens, seed_of(decoding.seed, scene.hashes, prompt))
        if fault := network.control_fault(prompt.text):
            row.reply = Reply(failure=fault)
        rows.append(row)
    return rows


def _groups(network: Network, scene: Scene, rows: list[Row], decoding: Decoding) -> list[_Group]:
    if not rows:
        return []
    try:
        images = [decode_image(data) for data in scene.images]
        seed = seed_of(decoding.seed, scene.hashes)
        if group := _group(network, images, rows, decoding, seed):
            return [group]
        alone = (_group(network, images, [row], decoding, seed) for row in rows)
        return [group for group in alone if group]
    except (UnreadableImage, ValueError) as error:  # processors refuse some shapes of image
        for row in rows:
            row.reply = Reply(failure=str(error).partition("\n")[0])
        return []


def _group(
    network: Network, images: list[Image.Image], rows: list[Row], decoding: Decoding, seed: int
) -> _Group | None:
    texts = [row.prompt.text for row in rows]
    real = network.opening(texts, images)
    if real is None:
        return None
    views, contrast = [real], decoding.contrast
    if images and decoding.noise_step is not None:
        views = [Opening(noised(real.head, decoding.noise_step, seed), real.tails)]
    if images and contrast and contrast.against == "noise":
        views.append(Opening(noised(real.head, contrast.noise_step, seed), real.tails))
    elif images and contrast:
        blind = network.opening(texts, [])
        assert blind, "only images keep prompts from sharing"
        views.append(blind)
    for number, row in enumerate(rows):
        row.tails = [list(view.tails[number]) for view in views]
        length = real.length + len(row.tails[0])
        row.room = min(row.room, network.context - length)
        if row.room < 1:
            fault = f"the prompt has {length:,} tokens, and the model reads {network.context:,}"
            row.reply = Reply(failure=fault)
    return _Group(views, [row for row in rows if not row.reply])


def _answer(network: Network, groups: list[_Group], decoding: Decoding, batch_size: int) -> None:
    beginnings = []
    for openings in zip(*(group.views for group in groups), strict=True):
        beginnings.append(Continuation(network.model))
        if openings[0].length:
            heads = [opening.head for opening in openings]
            beginnings[-1].start({key: torch.cat([h[key] for h in heads]) for key in heads[0]})
    placed = [(number, row) for number, group in enumerate(groups) for row in group.rows]
    for batch in _batches(placed, batch_size):
        views = [beginning.fork([number for number, _ in batch]) for beginning in beginnings]
        decode(network, views, [row for _, row in batch], decoding)


def _batches(placed: list[tuple[int, Row]], size: int) -> Iterator[list[tuple[int, Row]]]:
    def lengths(item: tuple[int, Row]) -> tuple[int, int]:
        tails = item[1].tails
        return len(tails[0]) - len(tails[-1]), len(tails[0])

    batch: list[tuple[int, Row]] = []
    first = (0, 0)
    for item in sorted(placed, key=lengths):
        gap, length = lengths(item)
        fits = gap == first[0] and length - first[1] <= _MOST_LENGTH_SPREAD and len(batch) < size
        if batch and not fits:
            yield batch
            batch = []
        if not batch:
            first = gap, length
        batch.append(item)
    yield batch

"""Finding a tile's candidate pairs with fp16 matrix products, which a GPU does fastest."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mmaudit.hardware import torch_device
from mmaudit.parallel import slices
from mmaudit.search.cells import Part
from mmaudit.search.tiles import TILE_PAIRS
from mmaudit.search.vectors import Floats, Rows

# Rounding two unit vectors, their product and the floor to fp16 moves a cosine by under 0.002.
_FP16_SLACK = 4e-3
# Lifts small coordinates out of fp16's subnormals, which a card may flush to zero.
# A product is then at most 16,384, and fp16 holds up to 65,504.
_SCALE = 128
_SCORE_ROWS = 1 << 14
_settings = threading.Lock()


def torch_scan(
    base: Part, other: Part | None, floor: float, device: str
) -> Iterator[tuple[Rows, Rows]]:
    """As `faiss_scan`, but with every pair of wide sketches multiplied."""
    device = torch_device(device)
    ours = _upload(base.wide, device)
    theirs = ours if other is None else _upload(other.wide, device)
    for block in slices(len(ours), _SCORE_ROWS):
        for part in slices(len(theirs), _SCORE_ROWS, block.start if other is None else 0):
            with _settings, _fp32_sums():
                scores = ours[block] @ theirs[part].T
            if other is None and part == block:
                scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).tril_(), -torch.inf)
            for i, j in _above(scores, (floor - _FP16_SLACK) * _SCALE**2):
                yield block.start + i, part.start + j


def _upload(sketches: Floats, device: str) -> torch.Tensor:
    return torch.tensor(sketches, device=device).mul_(_SCALE).to(_score_type(device))


def _score_type(device: str) -> torch.dtype:
    return torch.float32 if device == "cpu" else torch.float16


@contextmanager
def _fp32_sums() -> Iterator[None]:
    """By default cuBLAS may add partial sums in fp16, whose error the slack does not cover."""
    matmul = torch.backends.cuda.matmul
    reduction = matmul.allow_fp16_reduced_precision_reduction
    accumulation = matmul.allow_fp16_accumulation
    matmul.allow_fp16_reduced_precision_reduction = matmul.allow_fp16_accumulation = False
    try:
        yield
    finally:
        matmul.allow_fp16_reduced_precision_reduction = reduction
        matmul.allow_fp16_accumulation = accumulation


def _above(scores: torch.Tensor, floor: float) -> Iterator[tuple[Rows, Rows]]:
    """The entries above `floor`, a bounded number at a time."""
    rows = torch.nonzero(scores.amax(dim=1) > floor)[:, 0]
    if not len(rows):
        return
    above = scores[rows] > floor
    few = int(above.count_nonzero()) <= TILE_PAIRS
    for some in slices(len(rows), len(rows) if few else max(1, TILE_PAIRS // scores.shape[1])):
        i, j = torch.nonzero(above[some], as_tuple=True)
        yield rows[some][i].cpu().numpy(), j.cpu().numpy()

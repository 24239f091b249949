"""Choosing each image's present and absent objects, by one of three rules."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

from mmaudit.benchmarks.joining import POPE_SPLITS
from mmaudit.mentions.evidence import Evidence, Mask, Numbers

Scores = NDArray[np.float64]

PER_IMAGE = 3
"""Questions of each answer."""

# The solver's time grows faster than its input, so it takes this many images at once.
_BLOCK = 750
_CANDIDATES_PER_IMAGE = 100


@dataclass(frozen=True)
class Choice:
    """Category numbers, `PER_IMAGE` to a row and a row to an image."""

    positives: Numbers
    negatives: Numbers
    ranks: Numbers
    """Each negative's place in its split's ranking of the image's absent objects, from 1."""
    cooccurrence: Scores


def choose(
    evidence: Evidence, images: Numbers, rule: str, random: np.random.Generator
) -> dict[str, Choice]:
    """The three splits for `images`, which must be among `evidence.eligible(PER_IMAGE)`."""
    blocks: dict[str, list[tuple[Numbers, Numbers, Numbers, Scores]]] = {s: [] for s in POPE_SPLITS}
    surplus = {split: np.zeros(len(evidence.names), np.int64) for split in POPE_SPLITS}
    for block in np.array_split(images, -(-len(images) // _BLOCK)):
        clear, absent = evidence.clear[block].toarray(), evidence.absent(block)
        cooccurrence = evidence.cooccurrence(block)
        frequency = np.broadcast_to(evidence.frequency, absent.shape)
        priors = (random.random(absent.shape), frequency, cooccurrence)
        positives = _best(_ranks(np.zeros(clear.shape), clear, random))
        for split, prior in zip(POPE_SPLITS, priors, strict=True):
            ranks = _ranks(prior, absent, random)
            if rule == "balanced":
                offered = _candidates(clear, absent, ranks, surplus[split])
                positives, negatives = _balanced(clear, offered, prior, surplus[split], random)
                np.add.at(surplus[split], positives, 1)
                np.add.at(surplus[split], negatives, -1)
            elif rule == "per-object" and split == "adversarial":
                negatives = _per_object(evidence, positives, absent, random)
            else:
                negatives = _best(ranks)
            rows = np.arange(len(block))[:, None]
            hardness = (ranks[rows, negatives] + 1, cooccurrence[rows, negatives])
            blocks[split].append((positives, negatives, *hardness))
    return {
        split: Choice(*map(np.concatenate, zip(*parts, strict=True)))
        for split, parts in blocks.items()
    }


def _ranks(scores: Scores, allowed: Mask, random: np.random.Generator) -> Numbers:
    """Each row's allowed cells from the highest score down, with ties broken at random."""
    # Rounded, so that the order of a sum's terms cannot decide a tie.
    keys = np.where(allowed, -scores.round(9), np.inf)
    return np.lexsort((random.random(allowed.shape), keys)).argsort(axis=1)


def _best(ranks: Numbers) -> Numbers:
    return ranks.argsort(axis=1)[:, :PER_IMAGE]


def _per_object(
    evidence: Evidence, positives: Numbers, absent: Mask, random: np.random.Generator
) -> Numbers:
    """For each positive in turn, the unused absent object that is most often seen with it."""
    unused, negatives = absent.copy(), np.empty_like(positives)
    for turn in range(PER_IMAGE):
        scores = evidence.given[positives[:, turn]].toarray()
        negatives[:, turn] = _ranks(scores, unused, random).argmin(axis=1)
        unused[np.arange(len(unused)), negatives[:, turn]] = False
    return negatives


def _balanced(
    clear: Mask, offered: Mask, prior: Scores, surplus: Numbers, random: np.random.Generator
) -> tuple[Numbers, Numbers]:
    """First bring each object's yes and no counts together, then maximise the negatives' prior.

    This is a minimum-cost flow: from an image to an object by a yes, and on to another image by
    a no. So the linear programme's optimum is whole. `surplus` is each object's yes count less
    its no count so far.
    """
    height, width = clear.shape
    yes_images, yes_objects = np.nonzero(clear)
    no_images, no_objects = np.nonzero(offered)
    yeses, noes = len(yes_images), len(no_images)
    choices = np.arange(yeses + noes)
    objects, slack = np.arange(width), yeses + noes + np.arange(2 * width)

    # A row for each image's yeses, each image's noes, and each object's balance.
    rows = (
        yes_images,
        height + no_images,
        2 * height + np.r_[yes_objects, no_objects, objects, objects],
    )
    signs = np.repeat([1, 1, -1, 1, -1], [yeses + noes, yeses, noes, width, width])
    equations = sparse.csc_array((signs, (np.concatenate(rows), np.r_[choices, choices, slack])))
    totals = np.r_[np.full(2 * height, PER_IMAGE), -surplus]

    # The noise makes the optimum unique, so that the seed decides it and not the solver.
    scores = prior[no_images, no_objects]
    costs = np.r_[np.zeros(yeses), 1000 * (1 - scores / (scores.max() or 1))]
    costs += random.random(yeses + noes) / 10
    # No chain of exchanges that removes one imbalance costs more than this.
    penalty = (costs.max() + 1) * min(height, width)
    limits = np.r_[np.ones(yeses + noes), np.full(2 * width, np.inf)]
    solution = linprog(
        np.r_[costs, np.full(2 * width, penalty)],
        A_eq=equations,
        b_eq=totals,
        bounds=np.c_[np.zeros(len(limits)), limits],
        method="highs-ds",
        options={"presolve": False},
    )
    assert solution.success, solution.message
    is_yes, is_no = np.split(solution.x[choices] > 0.5, [yeses])
    shape = (height, PER_IMAGE)
    return yes_objects[is_yes].reshape(shape), no_objects[is_no].reshape(shape)


def _candidates(clear: Mask, absent: Mask, ranks: Numbers, surplus: Numbers) -> Mask:
    """The negatives worth offering to the solver. With 100 categories or fewer, all that count."""
    supply = clear.sum(axis=0) + np.maximum(surplus, 0)
    useful = absent & (supply > 0)
    if useful.sum() > _CANDIDATES_PER_IMAGE * len(useful):
        # Each image's best objects, and each object's best images.
        masked = np.where(useful, ranks, ranks.shape[1])
        in_image = masked.argsort(axis=1, kind="stable").argsort(axis=1)
        in_object = masked.argsort(axis=0, kind="stable").argsort(axis=0)
        useful &= (in_image < _CANDIDATES_PER_IMAGE // 2) | (in_object < 4 * supply + 10)
    mask: Mask = useful | (ranks < PER_IMAGE)
    return mask

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks.leakage_samples import EDITS, encoded
from mmaudit.copies.candidates import MOST_CANDIDATES, ROUND, find_candidates
from mmaudit.search import Vectors


def bars(seed):
    image = Image.new("RGB", (160, 120), "white")
    for n, height in enumerate(np.random.default_rng(seed).integers(10, 100, 6)):
        ImageDraw.Draw(image).rectangle((12 + 24 * n, 110 - height, 28 + 24 * n, 110), "navy")
    return image


@pytest.mark.parametrize("edit", ["squashed", "corner", "banner"])
def test_a_copy_that_the_encoder_ranks_last_in_a_crowd_is_still_compared_first(edit):
    crowd = 400
    theirs = 1 + np.random.default_rng(0).normal(0, 0.05, (crowd + 1, 32))
    theirs[crowd, :8] = 0
    copy = ImageOps.mirror(EDITS[edit](bars(crowd))).convert("L")

    found = find_candidates(
        Vectors.of(np.ones((1, 32))),
        Vectors.of(theirs),
        lambda numbers: iter([(0, encoded(bars(crowd)))]),
        lambda numbers: ((n, encoded(copy if n == crowd else bars(n))) for n in numbers),
        "cpu",
    )
    assert found.height <= 2 * MOST_CANDIDATES
    assert found.filter(round=0).height <= 2 * ROUND
    assert found.filter(theirs=crowd)["round"].to_list() == [0]

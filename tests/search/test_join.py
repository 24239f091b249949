import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mmaudit import MmauditError
from mmaudit.search import Vectors, faiss_library, sketch, threshold_join, torch_scan
from tests.join_helpers import assert_same, brute_force, clustered, joined, shrink

ENGINES = ["faiss", "faiss-gpu", "torch"]  # each runs on the GPU if there is one, else the CPU


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=40)
@given(
    rows=st.integers(1, 300),
    others=st.none() | st.integers(1, 200),
    width=st.sampled_from([2, 7, 40, 96]),
    spread=st.sampled_from([0.02, 0.2, 0.5, 3]),
    threshold=st.sampled_from([-1, -0.5, 0, 0.6, 0.9, 0.95, 0.999]),
    prune=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_equals_brute_force(engine, rows, others, width, spread, threshold, prune, seed):
    vectors = clustered(rows + (others or 0), width, spread, seed)
    left, right = vectors[:rows], vectors[rows:] if others else None
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        patch.setattr(sketch, "_FEWEST_PAIRS", 0 if prune else 10**9)
        patch.setattr("mmaudit.search.faiss_scan._TOP_K", 4)
        patch.setattr("mmaudit.search.faiss_scan._PRODUCTS_IN_CACHE", 500)
        for module in ("join", "faiss_scan", "torch_scan"):
            patch.setattr(f"mmaudit.search.{module}.TILE_PAIRS", 1000)
        patch.setattr("mmaudit.search.plan._DENSE_GROUP_ROWS", 128)
        patch.setattr(torch_scan, "_SCORE_ROWS", 48)
        patch.setattr(torch_scan, "_score_type", lambda device: torch.float16)  # as on a card
        found = joined(left, right, threshold, engine=engine)
    assert_same(found, brute_force(left, right, threshold))


@pytest.mark.parametrize("engine", ENGINES)
def test_equals_brute_force_at_its_real_settings(engine):
    vectors = clustered(5000, 256, 0.25, seed=1)
    assert sketch.choose_projection(Vectors.of(vectors), Vectors.of(vectors), 0.95).scan_width
    expected = brute_force(vectors, None, 0.95)
    assert len(expected) > 1000
    assert_same(joined(vectors, None, 0.95, engine=engine), expected)


def test_fp16_loses_no_pair_just_above_the_threshold(monkeypatch):
    """Long vectors with a few large coordinates, and many that fp16 holds only as subnormals."""
    monkeypatch.setattr(torch_scan, "_score_type", lambda device: torch.float16)
    random = np.random.default_rng(0)
    vectors = np.hstack([3 + random.normal(size=(80, 4)), random.uniform(0, 3e-4, (80, 4092))])
    for threshold in np.quantile(brute_force(vectors, None, -1)[:, 2], [0.01, 0.5, 0.99]):
        found = joined(vectors, None, threshold, engine="torch")
        assert_same(found, brute_force(vectors, None, threshold))
    assert torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pruned_search_that_finds_nothing(engine):
    vectors = clustered(9000, 256, 3, seed=1)
    assert not len(joined(vectors[1:2999], vectors[4600:], 0.999, engine=engine))


def test_isotropic_vectors_are_scanned_flat():
    vectors = Vectors.of(np.random.default_rng(0).normal(size=(4000, 128)))
    assert sketch.choose_projection(vectors, vectors, 0.3).axes is None


@pytest.mark.parametrize("engine", ENGINES)
def test_the_threshold_is_strict(engine):
    vectors = np.array([[1, 0], [3, 4]], np.float32)
    assert len(joined(vectors, None, 0.6, engine=engine)) == 0
    assert len(joined(vectors, None, 0.5999999, engine=engine)) == 1


@pytest.mark.parametrize("engine", ["faiss", "torch"])
def test_near_identical_vectors_lose_no_pair_in_bounded_memory(engine, monkeypatch):
    monkeypatch.setattr("mmaudit.parallel.usable_cores", lambda: 2)
    random = np.random.default_rng(0)
    vectors = Vectors.of((1 + 0.01 * random.normal(size=(5000, 64))).astype(np.float32))
    seen = np.zeros((5000, 5000), np.uint8)
    total = 0
    tracemalloc.start()
    for matches in threshold_join(vectors, None, 0.95, engine=engine):
        seen[matches.left, matches.right] = 1
        total += len(matches.cosine)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 5000 * 4999 // 2
    assert ((seen + seen.T) == 1 - np.eye(5000, dtype=np.uint8)).all()
    assert peak < 400e6


@pytest.mark.parametrize("split", [None, 500])
def test_an_approximate_join_gives_true_pairs_once_however_it_is_tiled(monkeypatch, split):
    shrink(monkeypatch)
    vectors = clustered(1000, 40, 0.6, seed=2)
    sides = (vectors[:split], vectors[split:] if split else None)
    found, true = joined(*sides, 0.6, approximate=True), brute_force(*sides, 0.6)
    pairs = set(map(tuple, found[:, :2].tolist()))
    assert 0.4 * len(true) < len(found) == len(pairs) < len(true)
    assert_same(found, true[[tuple(pair) in pairs for pair in true[:, :2].tolist()]])
    monkeypatch.setattr("mmaudit.search.plan._FEWEST_GROUPS", 1)
    assert_same(joined(*sides, 0.6, approximate=True), found)


@pytest.mark.parametrize(
    ("packages", "module", "remedy"),
    [((), None, "pip install faiss-cpu"), (("faiss-cpu", "faiss-gpu"), 1, "pip uninstall -y")],
)
def test_neither_or_both_faiss_packages_get_a_remedy(monkeypatch, packages, module, remedy):
    monkeypatch.setattr(faiss_library.metadata, "distributions", lambda name: [name in packages])
    monkeypatch.setattr(faiss_library, "find_spec", lambda name: module)
    with pytest.raises(MmauditError, match=remedy):
        faiss_library.check_faiss()

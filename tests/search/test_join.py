import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmaudit import MmauditError
from mmaudit.search import Vectors, cells, faiss_library, faiss_scan, sketch, threshold_join
from mmaudit.search import torch_scan as torch_scans

ENGINES = ["faiss", "faiss-gpu", "torch"]  # each runs on the GPU if there is one, else the CPU


def clustered(rows, width, spread, seed):
    """Unnormalised, with a falling spectrum and some exact repeats."""
    random = np.random.default_rng(seed)
    decay = 1 / np.arange(1, width + 1) ** 0.7
    centres = random.normal(size=(rows // 8 + 1, width)) * decay
    noise = random.normal(size=(rows, width)) * decay * spread
    vectors = centres[random.integers(len(centres), size=rows)] + noise
    vectors[rows // 2] = vectors[0]
    return (vectors * random.uniform(0.1, 30, (rows, 1))).astype(np.float32)


def brute_force(left, right, threshold):
    a, b = (x.astype(np.float64) for x in (left, left if right is None else right))
    a, b = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (a, b))
    cosines = (a @ b.T).astype(np.float32)
    above = cosines > np.float32(threshold)
    pairs = np.argwhere(np.triu(above, 1) if right is None else above)
    return sorted((i, j, cosines[i, j]) for i, j in pairs.tolist())


def joined(left, right, threshold, engine):
    other = None if right is None else Vectors.of(right)
    found = []
    for matches in threshold_join(Vectors.of(left), other, threshold, engine=engine):
        i, j = matches.left, matches.right
        if right is None:
            i, j = np.minimum(i, j), np.maximum(i, j)
        found += zip(i.tolist(), j.tolist(), matches.cosine, strict=True)
    return sorted(found)


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=40)
@given(
    rows=st.integers(1, 300),
    others=st.none() | st.integers(1, 200),
    width=st.sampled_from([2, 7, 40, 96]),
    spread=st.sampled_from([0.02, 0.2, 0.5, 3]),
    threshold=st.sampled_from([-0.5, 0, 0.6, 0.9, 0.95, 0.999]),
    prune=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_equals_brute_force(engine, rows, others, width, spread, threshold, prune, seed):
    vectors = clustered(rows + (others or 0), width, spread, seed)
    left, right = vectors[:rows], vectors[rows:] if others else None
    with pytest.MonkeyPatch.context() as patch:  # so that small inputs cross every boundary
        patch.setattr(sketch, "_FEWEST_PAIRS", 0 if prune else 10**9)
        patch.setattr(sketch, "_RESCORE_PER_DIMENSION", 0)
        patch.setattr(cells, "_ROWS_PER_CELL", 10)
        patch.setattr(cells, "_BLOCK_ROWS", 16)
        patch.setattr(cells, "_BLOCKS_AT_ONCE", 3)
        patch.setattr(faiss_scan, "_FLAT_BLOCK_ROWS", 50)
        patch.setattr(faiss_scan, "TILE_PAIRS", 2000)
        patch.setattr(faiss_scan, "_TOP_K", 4)
        patch.setattr(torch_scans, "_RESIDENT_ROWS", 128)
        patch.setattr(torch_scans, "_TILE_ROWS", 64)
        patch.setattr(torch_scans, "TILE_PAIRS", 640)
        assert joined(left, right, threshold, engine) == brute_force(left, right, threshold)


@pytest.mark.parametrize("engine", ENGINES)
def test_equals_brute_force_at_its_real_settings(engine):
    vectors = clustered(5000, 256, 0.25, seed=1)
    assert sketch.choose_projection(Vectors.of(vectors), Vectors.of(vectors), 0.95)
    expected = brute_force(vectors, None, 0.95)
    assert len(expected) > 1000
    assert joined(vectors, None, 0.95, engine) == expected


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pruned_search_that_finds_nothing(engine):
    vectors = clustered(9000, 256, 3, seed=1)
    assert joined(vectors[1:4000], vectors[4600:], 0.999, engine) == []


def test_isotropic_vectors_are_scanned_flat():
    vectors = Vectors.of(np.random.default_rng(0).normal(size=(4000, 128)))
    assert sketch.choose_projection(vectors, vectors, 0.3) is None


@pytest.mark.parametrize("engine", ENGINES)
def test_the_threshold_is_strict(engine):
    vectors = np.array([[1, 0], [3, 4]], np.float32)
    assert joined(vectors, None, 0.6, engine) == []
    assert len(joined(vectors, None, 0.5999999, engine)) == 1


@pytest.mark.parametrize("engine", ["faiss", "torch"])
def test_near_identical_vectors_lose_no_pair_in_bounded_memory(engine, monkeypatch):
    monkeypatch.setattr("mmaudit.search.join.usable_cores", lambda: 2)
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
    assert peak < 500e6


@pytest.mark.parametrize(
    ("packages", "module", "remedy"),
    [((), None, "pip install faiss-cpu"), (("faiss-cpu", "faiss-gpu"), 1, "pip uninstall -y")],
)
def test_neither_or_both_faiss_packages_get_a_remedy(monkeypatch, packages, module, remedy):
    monkeypatch.setattr(faiss_library.metadata, "distributions", lambda name: [name in packages])
    monkeypatch.setattr(faiss_library, "find_spec", lambda name: module)
    with pytest.raises(MmauditError, match=remedy):
        faiss_library.check_faiss()

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmaudit import MmauditError
from mmaudit.search import groups, join, kept
from tests.join_helpers import assert_same, brute_force, clustered, joined, shrink

VECTORS = clustered(400, 40, 0.3, seed=3)
STORED = Path(__file__).parent.parent / "stored" / "tiles-1"


@pytest.fixture
def scanned(tmp_path, monkeypatch):
    """Checks a join against brute force, and gives the number of pairs that it had to scan."""
    shrink(monkeypatch)
    sizes, scan = [], join.faiss_scan

    def counting(base, other, *rest):
        sizes.append(len(base) * (len(base) - 1) // 2 if other is None else len(base) * len(other))
        return scan(base, other, *rest)

    monkeypatch.setattr(join, "faiss_scan", counting)

    def check(left, right=None, threshold=0.8, folder=tmp_path, **options):
        sizes.clear()
        found = joined(left, right, threshold, folder=folder, **options)
        assert_same(found, brute_force(left, right, threshold))
        return sum(sizes)

    return check


def among(rows):
    return rows * (rows - 1) // 2


def test_only_new_rows_are_joined_wherever_they_stand(scanned):
    assert scanned(VECTORS[:300]) == among(300)
    assert scanned(VECTORS[:300]) == 0
    assert scanned(VECTORS[:350]) == 50 * 300 + among(50)
    shuffled = np.random.default_rng(0).permutation(VECTORS)
    assert scanned(shuffled) == 50 * 350 + among(50)
    assert scanned(shuffled[20:]) == 0
    shuffled[7, 0] += 1e-3
    assert scanned(shuffled) == 399


def test_two_sides_both_grow(scanned):
    assert scanned(VECTORS[:150], VECTORS[100:300]) == 150 * 200
    assert scanned(VECTORS[:160], VECTORS[100:320]) == 160 * 220 - 150 * 200


def test_tiles_serve_only_thresholds_that_they_cover(scanned):
    scanned(VECTORS, spare=0.05)
    assert scanned(VECTORS, threshold=0.9) == scanned(VECTORS, threshold=0.76, spare=0.05) == 0
    assert scanned(VECTORS, threshold=0.74) == among(400)


def test_an_exact_join_takes_nothing_from_an_approximate_one(scanned, tmp_path, capsys):
    first = joined(VECTORS, None, 0.5, folder=tmp_path, approximate=True)
    assert len(first) < len(brute_force(VECTORS, None, 0.5))
    assert scanned(VECTORS, threshold=0.5) == among(400)
    assert_same(joined(VECTORS, None, 0.5, folder=tmp_path, approximate=True), first)
    assert "6 of the search's 6 tiles were kept" in capsys.readouterr().err


@settings(max_examples=12)
@given(
    steps=st.lists(
        st.tuples(st.integers(0, 99), st.sampled_from([0.6, 0.8, 1]), st.sampled_from([0.6, 0.8])),
        min_size=3,
        max_size=5,
    ),
    two_sides=st.booleans(),
)
def test_rows_that_leave_and_return_give_no_stale_answer(tmp_path_factory, steps, two_sides):
    folder, pool = tmp_path_factory.mktemp("kept"), np.vstack([VECTORS[:120], VECTORS[:30]])
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        for seed, share, threshold in steps:
            random = np.random.default_rng(seed)
            left, right = (random.permutation(pool)[: int(share * len(pool))] for _ in "lr")
            sides = left, right if two_sides else None
            assert_same(joined(*sides, threshold, folder=folder), brute_force(*sides, threshold))


@pytest.mark.parametrize("pattern", ["group", "[0-9a-f]*"])
def test_damaged_files_are_not_used(scanned, tmp_path, pattern):
    scanned(VECTORS)
    for path in tmp_path.glob(f"*/*/{pattern}"):
        path.write_bytes(path.read_bytes()[:-4] + b"\1\0\0\0")
    scanned(VECTORS)
    assert scanned(VECTORS) == 0


def test_the_folder_is_bounded(scanned, tmp_path, monkeypatch, capsys):
    def size():
        return sum(path.stat().st_size for path in tmp_path.glob("*/*/*"))

    monkeypatch.setattr(kept, "_MOST_BYTES", 50_000)
    monkeypatch.setattr(kept, "_BYTES_PER_FILE", 0)
    for seed in range(5):
        scanned(vectors := clustered(400, 40, 0.3, seed))
        assert size() <= 50_000
    assert scanned(vectors) == 0
    scanned(VECTORS, threshold=0)
    assert size() <= 50_000 and "keeps no more tiles" in capsys.readouterr().err


def test_vectors_that_change_midway_leave_no_tile(scanned, tmp_path, monkeypatch):
    vectors, identify = VECTORS.copy(), groups.Side.identify

    def identify_then_change(side):
        found = identify(side)
        vectors[5] = vectors[6]
        return found

    monkeypatch.setattr(groups.Side, "identify", identify_then_change)
    with pytest.raises(MmauditError, match="changed while"):
        scanned(vectors)
    assert not list(tmp_path.iterdir())


KILLED_AT_THE_FIFTH_TILE = """
import os, signal, sys, pathlib, pytest
from mmaudit.search import kept, plan
from tests.join_helpers import clustered, joined, shrink

shrink(pytest.MonkeyPatch())
kept._SECONDS_BETWEEN_SAVES, keep, count = 0, plan.Plan.keep, iter(range(9))
plan.Plan.keep = lambda *a: keep(*a) if next(count) < 4 else os.kill(os.getpid(), signal.SIGKILL)
joined(clustered(400, 40, 0.3, seed=3), None, 0.8, folder=pathlib.Path(sys.argv[1]))
"""


def test_finished_tiles_outlive_a_kill(scanned, tmp_path, capsys):
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_FIFTH_TILE, tmp_path])
    assert killed.returncode == -signal.SIGKILL
    assert 0 < scanned(VECTORS) < among(400) / 2
    assert "4 of the search's 6 tiles were kept" in capsys.readouterr().err


def test_stored_tiles_of_version_1_still_serve(scanned, tmp_path):
    shutil.copytree(STORED, tmp_path / "tiles-1", ignore=shutil.ignore_patterns("*.npy"))
    assert scanned(np.load(STORED / "vectors.npy")) == 0

"""What large inputs need, tried on small ones with the limits lowered."""

import json
import pickle

import fsspec
import numpy as np
import polars as pl
import pytest

from mmaudit import MmauditError, mine_blind_pairs
from mmaudit.pairs import ranking
from mmaudit.pairs.recall import Recall, recall_sample
from mmaudit.pairs.sides import Search, Sides
from mmaudit.search import Vectors
from mmaudit.sources.npy import read_vectors
from mmaudit.sources.row_file import RowFile
from tests.join_helpers import brute_force, clustered, shrink
from tests.tiny_models import write_pictures

CLIP, SSL = clustered(900, 40, 0.6, seed=4), np.random.default_rng(0).normal(size=(900, 6))


@pytest.fixture
def small(monkeypatch):
    shrink(monkeypatch)
    for name, value in {
        "sources.npy._MOST_BYTES_IN_MEMORY": 0,
        "sources.npy._NUMBERS_AT_ONCE": 10_000,
        "sources.row_file._MOST_BYTES_IN_MEMORY": 1000,
        "store.cached_encoder._MOST_ROWS_IN_MEMORY": 64,
        "pairs.command._FEW_ROWS": 0,
        "pairs.mining._SAMPLE_IMAGES": 100,
        "pairs.recall._FEWEST_SAMPLED": 120,
        "pairs.ranking._PAGE_PAIRS": 50,
        "pairs.ranking._PAGES_AT_ONCE": 20,
        "pairs.result._PAIRS_AT_ONCE": 1000,
    }.items():
        monkeypatch.setattr(f"mmaudit.{name}", value)


@pytest.fixture
def mine(tmp_path):
    defaults = {"clip_embeddings": CLIP, "ssl_embeddings": SSL, "store": tmp_path / "store"}
    return lambda **options: mine_blind_pairs(**defaults | {"clip_min": 0.6} | options)


@pytest.mark.parametrize("order", ["C", "F"])
def test_files_on_disk_give_the_pairs_of_arrays_in_memory(mine, tmp_path, request, order):
    expected = mine().pairs
    request.getfixturevalue("small")
    np.save(clip := tmp_path / "clip.npy", np.asarray(CLIP, ">f4", order))
    with fsspec.open(ssl := f"memory://{tmp_path.name}/ssl.npy", "wb") as file:
        np.save(file, np.asarray(SSL, order=order))
    result = mine(clip_embeddings=clip, ssl_embeddings=ssl, output=tmp_path / "run")
    assert expected.height > 3000
    assert result.pairs.equals(expected)
    assert pl.read_parquet(tmp_path / "run" / "pairs.parquet").equals(expected)
    assert pickle.loads(pickle.dumps(result)).pairs.equals(expected)
    assert [path.name for path in (tmp_path / "store" / "search").iterdir()] == ["tiles-1"]


def test_a_file_that_is_cut_short(small, tmp_path):
    np.save(path := tmp_path / "clip.npy", CLIP)
    rows = read_vectors(path, "clip.npy", lambda: tmp_path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(MmauditError, match="shrank"):
        rows[:]
    with pytest.raises(MmauditError, match="holds 143,999 of 144,000 bytes"):
        read_vectors(path, "clip.npy", lambda: tmp_path)


@pytest.mark.parametrize("size", [0, 1000, 1001, 7777])
def test_ranking_on_disk_breaks_ties_by_the_images(small, tmp_path, size):
    random, pairs = np.random.default_rng(0), np.zeros(size, ranking.PAIR)
    pairs["a"], pairs["b"] = np.divmod(random.permutation(size), 50)
    pairs["ssl_cosine"] = random.integers(3, size=size)
    file = RowFile.temporary(ranking.PAIR, (0,), tmp_path)
    file.append(pairs)
    expected = np.sort(pairs, order=["ssl_cosine", "a", "b"])
    np.testing.assert_array_equal(ranking.hardest_first(file, tmp_path)[:], expected)


@pytest.mark.parametrize("approximate", [False, True])
def test_ray_gives_the_local_rows(small, mine, tmp_path, ray_cluster, monkeypatch, approximate):
    local = mine(approximate=approximate)
    monkeypatch.setattr("mmaudit.search.join.faiss_scan", None)  # only the workers can scan now
    remote = mine(
        approximate=approximate, executor="ray", ray_address=ray_cluster, store=tmp_path / "other"
    )
    assert remote.pairs.equals(local.pairs) and remote.summary() == local.summary()


def test_the_recorded_recall_is_the_samples(small, mine, tmp_path, page):
    exact, result = mine(), mine(approximate=True, output=tmp_path / "run")
    assert exact.recall == ()
    assert set(result.pairs.rows()) < set(exact.pairs.rows())
    sampled = pl.any_horizontal(pl.col("id_a", "id_b").is_in(recall_sample(900).tolist()))
    blind, close = result.recall
    assert blind.found == result.pairs.filter(sampled).height
    assert blind.expected == exact.pairs.filter(sampled).height < close.expected
    assert blind.interval[0] < result.pairs.height / exact.pairs.height < blind.interval[1] < 1
    manifest = json.loads((tmp_path / "run" / "manifest.json").read_text())
    assert manifest["summary"]["recall"][0]["interval"] == list(blind.interval)
    assert blind.rate() in result.describe()
    page.goto((tmp_path / "run" / "report.html").as_uri())
    assert blind.rate() in page.locator("tr", has_text="blind pairs").inner_text()


def test_a_sample_without_pairs_leaves_the_recall_unknown(mine):
    result = mine(approximate=True, ssl_max=-1)
    assert (result.recall[0].estimate, result.recall[0].interval) == (None, (0, 1))
    assert "blind pairs with --approximate: unknown" in result.describe()


def test_one_clump_is_worth_one_pair():
    apart, clump = np.ones(300, int), np.array([300] + [0] * 299)
    assert Recall.measure("", "", apart, apart).interval == (pytest.approx(0.025 ** (1 / 300)), 1)
    assert Recall.measure("", "", clump, clump).interval == (pytest.approx(0.025), 1)
    nearly = np.ones(9999, int)
    assert Recall.measure("", "", nearly.cumsum() > 1, nearly).rate().startswith("99.9% ")


def test_the_interval_covers_the_truth_when_pairs_are_lost_in_clumps():
    random = np.random.default_rng(0)
    expected = (random.random(20_000) < 0.1) * random.zipf(2, 20_000).clip(max=200)
    found = expected * (random.random(20_000) < 0.95)
    samples = (random.choice(20_000, 1000, replace=False) for _ in range(300))
    lows, highs = np.transpose(
        [Recall.measure("", "", found[s], expected[s]).interval for s in samples]
    )
    truth = found.sum() / expected.sum()
    assert np.mean((lows <= truth) & (truth <= highs)) >= 0.95 and np.median(highs - lows) < 0.4


def test_the_exact_search_of_a_sample_keeps_to_the_sides():
    rows, sample = np.arange(200), np.arange(0, 200, 7)
    sides = Sides(rows < 130, rows >= 60)
    found = [
        sorted(pair)
        for matches in sides.join(Vectors.of(CLIP[:200]), 0.3, Search("cpu"), sample)
        for pair in zip(matches.left, matches.right, strict=True)
    ]
    true = brute_force(CLIP[:200], None, 0.3)[:, :2]
    allowed = (true[:, 0] < 130) & (true[:, 1] >= 60) & np.isin(true, sample).any(axis=1)
    assert sorted(found) == true[allowed].tolist()


def test_images_are_joined_once_and_new_ones_only(small, tmp_path, tiny_clip, tiny_ssl, capsys):
    def mine(numbers, **options):
        options |= {"clip_model": tiny_clip, "ssl_model": tiny_ssl, "store": tmp_path / "store"}
        photos = write_pictures(tmp_path / f"photos-{len(numbers)}", numbers)
        return mine_blind_pairs(photos, clip_min=0.985, ssl_max=0.97, **options)

    mine(range(150), precision="fp32")
    exact = mine(range(170), precision="fp32")
    assert "6 of the search's 10 tiles were kept" in capsys.readouterr().err
    result = mine(range(171), approximate=True, precision="bf16")
    assert capsys.readouterr().err.count("Preparing the search") == 3  # and the sample's two
    assert 0 < result.recall[0].found <= result.recall[0].expected
    assert set(result.pairs.filter(pl.col("id_b") != "170.png").rows()) <= set(exact.pairs.rows())

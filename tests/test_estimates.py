import io
import tarfile

import datasets
import polars as pl
import pytest

from mmaudit import ask, check_leakage, embed, estimates
from mmaudit.estimates import Meter
from mmaudit.sources.corpus import Corpus
from tests.tiny_models import encoded, picture, write_pictures


def run_job(monkeypatch, items, lanes, seconds_each, cached=0):
    """Lanes that end together, after a slow start."""
    now = [1000.0]
    monkeypatch.setattr(estimates.time, "monotonic", lambda: now[0])
    with Meter("Working", "rows", items) as meter:
        meter.passed(cached)
        now[0] += 45
        for _ in range((items - cached) // lanes):
            now[0] += seconds_each * lanes
            for _ in range(lanes):
                meter.worked(1, 2**20)


@pytest.mark.parametrize("lanes", [1, 2, 8])
def test_a_long_job_gets_one_estimate_that_ignores_start_up_and_cached_items(
    monkeypatch, capsys, lanes
):
    run_job(monkeypatch, 100_000, lanes, 0.25, cached=28_000)
    (line,) = (x for x in capsys.readouterr().err.splitlines() if x.startswith("Estimate"))
    hours = float(line.split(": ")[1].split(" hours")[0])
    assert hours == pytest.approx(5, rel=0.06) and line.endswith("70 GiB of disk.")


def test_a_short_job_gets_none(monkeypatch, capsys):
    run_job(monkeypatch, 100, 2, 0.25)
    assert "Estimate" not in capsys.readouterr().err


def test_a_dry_run_stops_early_writes_no_run_and_keeps_its_sample(
    cli, tiny_clip, tmp_path, monkeypatch
):
    monkeypatch.setattr(estimates, "SAMPLE_SECONDS", 0)
    photos, store = write_pictures(tmp_path / "photos", range(200)), tmp_path / "store"
    options = ("--model", tiny_clip, "--store", store, "-o", tmp_path / "run", "--dry-run")
    estimate = cli.json("embed", photos, *options)
    assert (estimate["sampled"], estimate["items"]) == (20, 180)
    assert estimate["seconds"] > 0 and estimate["memory_bytes"] > 10**8
    assert sorted(path.name for path in tmp_path.iterdir()) == ["photos", "store"]

    before = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
    assert embed(photos, model=tiny_clip, store=store).encoded == {"fp32": 180}
    grown = sum(path.stat().st_size for path in store.rglob("*") if path.is_file()) - before
    assert estimate["disk_bytes"] == pytest.approx(grown, rel=0.3)


def test_asking_and_leakage_have_dry_runs_too(tiny_vlm, tiny_ssl, tmp_path, monkeypatch):
    monkeypatch.setattr(estimates, "SAMPLE_SECONDS", 0)
    few, many = (write_pictures(tmp_path / str(n), range(n)) for n in (12, 100))
    options = {"store": tmp_path / "store", "dry_run": True, "output": tmp_path / "run"}
    for left in (7, 2):  # the second run passes what the first has stored
        estimate = ask(few, model=tiny_vlm, caption=True, max_tokens=1, **options)
        assert (estimate.sampled, estimate.items) == (5, left)
    assert check_leakage(few, against=many, model=tiny_ssl, **options).items == 80
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "parquet", "jsonl", "dataset"])
def test_a_corpus_of_shards_is_sized_without_being_read(tmp_path, kind):
    files = [encoded(picture(seed).effect_spread(9)) for seed in range(30)] * 20
    for shard, count in enumerate([600, 600, 300, 600, 90]):
        path = tmp_path / f"{shard}.{kind}"
        if kind.startswith("tar"):
            with tarfile.open(path, "w:gz" if "gz" in kind else "w") as archive:
                for k, data in enumerate(files[:count]):
                    (member := tarfile.TarInfo(f"{k}.png")).size = len(data)
                    archive.addfile(member, io.BytesIO(data))
        elif kind == "parquet":
            table = pl.DataFrame({"image": [f + b"%d" % k for k, f in enumerate(files[:count])]})
            table.write_parquet(path, compression="uncompressed")
        else:
            pl.DataFrame({"image": [f"{shard}/{k}.png" for k in range(count)]}).write_ndjson(path)
    source = tmp_path / f"*.{kind}"
    if kind == "dataset":
        source = datasets.Dataset.from_dict({"image": ["a.png"] * 2190})
    assert Corpus([source]).guess_size() == pytest.approx(2190, rel=0.05)

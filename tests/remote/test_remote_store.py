import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import mmaudit
from mmaudit.remote import mirror_of
from mmaudit.reviewing.server import ReviewServer
from mmaudit.reviewing.session import Choice
from mmaudit.runs.decisions import PairQuestion
from mmaudit.store import files, open_store, shards
from tests.tiny_models import SMALL_VLM, write_pictures


@pytest.fixture
def embed(tiny_clip):
    return lambda corpus, **options: mmaudit.embed(corpus, model=tiny_clip, **options)


def test_a_second_machine_encodes_nothing_and_fetches_only_what_it_reads(
    bucket, embed, tmp_path, monkeypatch
):
    monkeypatch.setattr(shards, "SHARD_ROWS", 8)
    photos = write_pictures(tmp_path / "photos", range(70))
    expected = embed(photos, store=tmp_path / "local").vectors()
    assert embed(photos, store=bucket / "store").encoded == {"fp32": 70}

    bucket.move_to_another_machine()
    mirror = mirror_of(bucket / "store", "")
    again = embed(photos, store=bucket / "store")
    assert (again.encoded, list(mirror.rglob("*.npy"))) == ({}, [])
    assert (
        np.abs(embed(photos / "9.png", store=bucket / "store").vectors() - expected[9]).max() < 1e-5
    )
    assert len(list(mirror.rglob("*.npy"))) == 1
    assert np.abs(again.vectors() - expected).max() < 1e-5

    bucket.files.get(bucket / "store", str(tmp_path / "downloaded"), recursive=True)
    assert embed(photos, store=tmp_path / "downloaded").encoded == {}


def test_the_server_has_the_last_word_on_what_is_stored(bucket, embed, tmp_path, monkeypatch):
    photos = write_pictures(tmp_path / "photos", range(3))
    embed(photos, store=bucket / "store")
    (vectors,) = bucket.files.glob(bucket / "store/*/fp32/*.npy")
    bucket.files.pipe_file(vectors, bucket.files.cat_file(vectors)[:-4])
    assert embed(photos, store=bucket / "store").encoded == {"fp32": 3}

    bucket.files.rm(bucket.files.glob(bucket / "store/*/fp32/*.parquet"))
    assert embed(photos, store=bucket / "store").encoded == {"fp32": 3}
    assert bucket.files.exists(vectors), "its table may be on its way"
    monkeypatch.setattr(files, "_SECONDS_UNTIL_ABANDONED", -1)
    assert embed(photos, store=bucket / "store").encoded == {}
    assert len(bucket.files.glob(bucket / "store/*/fp32/*")) == 2


def test_answers_in_a_bucket_are_not_asked_for_again(bucket):
    stored = Path(__file__).parent.parent / "stored" / "answers-1"
    bucket.files.put(str(stored / "store"), bucket / "store", recursive=True)
    options = {"model": SMALL_VLM, "max_tokens": 2, "device": "cpu"}
    assert mmaudit.ask(stored / "questions.jsonl", store=bucket / "store", **options).cached == 1


def test_a_listing_goes_past_its_first_page(bucket):
    folder = open_store(bucket / "store") / "many"
    assert files.list_files(folder) == {}
    bucket.files.pipe({bucket / f"store/many/{n:04}": b"x" for n in range(1010)})
    assert list(files.list_files(folder)) == [f"{n:04}" for n in range(1010)]


def accept_the_first_pair(server, poll_interval):
    server.session.decide(0, Choice("accept", PairQuestion("Which?", ("One", "Other"), "state")))


def test_a_corpus_in_a_bucket_is_mined_into_it(bucket, tiny_clip, tiny_ssl, tmp_path, monkeypatch):
    photos = write_pictures(tmp_path / "photos", range(5))
    options = {"clip_model": tiny_clip, "ssl_model": tiny_ssl, "clip_min": -1, "ssl_max": 1}
    bucket.files.put(str(photos), bucket / "photos", recursive=True)
    expected = mmaudit.mine_blind_pairs(photos, **options).pairs
    found = mmaudit.mine_blind_pairs(
        bucket / "photos", store=bucket / "store", output=bucket / "pairs", **options
    )
    assert found.pairs["id_a", "id_b"].equals(expected["id_a", "id_b"])
    assert found.pairs.height == 10

    write_pictures(photos, [5])
    bucket.files.put_file(str(photos / "5.png"), bucket / "photos/5.png")
    assert mmaudit.mine_blind_pairs(bucket / "photos", **options).pairs.height == 15
    secrets = [
        os.environ[f"AWS_{name}"].encode() for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
    ]
    for data in bucket.snapshot("pairs").values():
        assert not any(text in data for text in [*secrets, os.environ["MMAUDIT_MIRROR"].encode()])

    bucket.move_to_another_machine()
    assert mmaudit.verify(bucket / "pairs").checked_images == 5
    with monkeypatch.context() as patch:
        patch.setattr(ReviewServer, "serve_forever", accept_the_first_pair)
        assert mmaudit.review(bucket / "pairs", browser=False).accepted == 1
    bucket.move_to_another_machine()
    built = mmaudit.build_mmvp(bucket / "pairs", output=bucket / "benchmark").questions
    stored = bucket.snapshot("benchmark")["MMVP Images/1.jpg"]
    assert stored == (photos / built["source_id"][0]).read_bytes()


def test_the_sample_in_a_remote_store_is_found_from_another_machine(bucket, embed):
    from mmaudit.demonstration.sample import write_sample

    sample = write_sample(open_store(bucket / "store") / "sample")
    run = embed(sample / "cat", output=bucket / "run").run
    paths = pl.read_parquet(run / "images.parquet")["path"]
    assert {Path(path).name for path in paths} == bucket.snapshot("store/sample/cat").keys()
    assert all(map(bucket.files.exists, paths))

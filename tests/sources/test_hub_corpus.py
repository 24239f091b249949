import hashlib
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from mmaudit import MmauditError
from mmaudit.sources.corpus import Corpus, CorpusOptions, read_images

SHARDS = {"train": 3, "test": 2}
ROWS = 4


def picture(name):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), tuple(hashlib.sha256(name.encode()).digest()[:3])).save(file, "PNG")
    return file.getvalue()


def shard(split, number):
    from datasets import Features, Value
    from datasets import Image as ImageFeature

    ids = [f"{number}-{row}" for row in range(ROWS)]
    images = [{"bytes": picture(f"{split}/{name}"), "path": None} for name in ids]
    schema = Features(id=Value("string"), image=ImageFeature()).arrow_schema
    file = io.BytesIO()
    pq.write_table(pa.table({"id": ids, "image": images}, schema), file)
    return file.getvalue()


def shard_path(split, number):
    return f"data/{split}-{number:05}-of-{SHARDS[split]:05}.parquet"


def shards_fetched(hub):
    return {path.split("/", 6)[6] for path in hub.paths("GET") if path.endswith(".parquet")}


def test_a_hub_dataset_streams_and_is_read_again_shard_by_shard(
    hub, empty_hub_caches, tmp_path, monkeypatch
):
    (tmp_path / "org" / "photos").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    places = [(split, number) for split, count in SHARDS.items() for number in range(count)]
    hub.add("org/photos", {shard_path(*place): shard(*place) for place in places}, private=True)

    corpus = Corpus(["hf://datasets/org/photos"])
    scanned = [image.data for batch in corpus.scan() for image in batch]
    ids = [f"{split}/{number}-{row}" for split, number in places for row in range(ROWS)]
    assert corpus.images["id"].to_list() == ids
    assert scanned == [picture(name) for name in ids]

    wanted = corpus.images.filter(corpus.images["id"].is_in(["train/2-1", "train/2-3", "test/1-0"]))
    expected = {sha256: picture(name) for name, sha256 in wanted.select("id", "sha256").rows()}
    hub.requests.clear()
    assert dict(corpus.read(wanted)) == expected
    assert shards_fetched(hub) == {shard_path("train", 2), shard_path("test", 1)}

    # A run's images are still found after the dataset has changed.
    hub.add("org/photos", {shard_path("train", 0): shard("train", 0)})
    empty_hub_caches()
    assert dict(read_images(wanted)) == expected


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("org/absent", {}, r"hf://datasets/org/absent: .*no such dataset[\s\S]*hf auth login"),
        ("org/photos@v9", {}, "no such branch, tag or commit"),
        ("org/photos", {"split": "val"}, "no split val. Pass one of train to --split"),
        ("org/photos", {"subset": "big"}, "'big' not found"),
        ("org/damaged", {}, "hf://datasets/org/damaged.*not a parquet file"),
    ],
)
def test_a_hub_dataset_that_cannot_be_read_is_explained(hub, source, options, message):
    good = {shard_path("train", 0): shard("train", 0)}
    hub.add("org/photos", good)
    hub.add("org/damaged", good | {shard_path("train", 1): b"not Parquet"})
    with pytest.raises(MmauditError, match=message):
        list(Corpus([f"hf://datasets/{source}"], CorpusOptions(**options)).scan())

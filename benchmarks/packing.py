"""Packing images into Parquet: `publish --dry-run` against `datasets`' imagefolder.

python -m benchmarks.packing [--images 10000] [--side 640]
"""

import argparse
import hashlib
import io
import json
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.timing import time_mmaudit, time_python

# The steps of `Dataset.push_to_hub`, without the upload. `to_parquet` alone would store paths.
PEER = """
import sys
from datasets import disable_progress_bars, load_dataset
from datasets.table import embed_table_storage

disable_progress_bars()
images, cache, output, shards = sys.argv[1:]
dataset = load_dataset("imagefolder", data_dir=images, split="train", cache_dir=cache)
for number in range(int(shards)):
    shard = dataset.shard(int(shards), number, contiguous=True).with_format("arrow")
    shard = shard.map(embed_table_storage, batched=True, batch_size=100, keep_in_memory=True)
    shard.to_parquet(f"{output}/train-{number:05}.parquet", batch_size=100)
"""


def write_inputs(folder, number, side):
    """Distinct JPEGs of a photo's size, each with a conversation. Returns their bytes in all."""
    import numpy as np
    from PIL import Image

    random, jpegs = np.random.default_rng(0), []
    for _ in range(100):
        noise = random.integers(256, size=(side // 4, side // 3, 3), dtype=np.uint8)
        Image.fromarray(noise).resize((side, side * 3 // 4)).save(
            jpeg := io.BytesIO(), "JPEG", quality=85
        )
        jpegs.append(jpeg.getvalue())
    (images := folder / "images").mkdir()
    names = [f"{n:012}.jpg" for n in range(number)]
    size = sum(
        (images / name).write_bytes(jpegs[n % 100] + name.encode()) for n, name in enumerate(names)
    )

    turns = [{"from": "human", "value": "<image>\nWhat is it?"}, {"from": "gpt", "value": "A dog."}]
    for path, key in ((folder / "data.jsonl", "image"), (images / "metadata.jsonl", "file_name")):
        rows = ({"id": n, key: name, "conversations": turns} for n, name in enumerate(names))
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    coco = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(names)],
        "categories": [{"id": 1, "name": "dog"}],
        "annotations": [{"id": n, "image_id": n, "category_id": 1} for n in range(number)],
    }
    (folder / "objects.json").write_text(json.dumps(coco))
    return size


def digest(folder):
    import pyarrow.parquet as pq

    found = hashlib.sha256()
    for shard in sorted(folder.rglob("*.parquet")):
        for batch in pq.ParquetFile(shard).iter_batches(100):
            for row in batch.to_pylist():
                found.update(
                    row["image"]["bytes"] + repr([row["id"], row["conversations"]]).encode()
                )
    return found.hexdigest()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--side", type=int, default=640, help="the images' width in pixels")
    options = parser.parse_args()
    os.environ["HF_HUB_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        images, run, ours, theirs = (folder / name for name in ("images", "run", "ours", "theirs"))
        size = write_inputs(folder, options.images, options.side)
        inputs = ("--annotations", folder / "objects.json", "--images", images)
        time_mmaudit("clean-instructions", folder / "data.jsonl", *inputs, "-o", run)

        os.sync()
        fast = time_mmaudit("publish", run, "org/name", "--dry-run", "-o", ours)
        os.sync()
        slow = time_python("-c", PEER, images, folder / "cache", theirs, size // 500_000_000 + 1)
        shutil.rmtree(images)
        assert digest(ours) == digest(theirs), "the rows differ"
    print(f"{options.images:,} images, {size / 1e6:,.0f} MB; the rows and images are equal")
    print(f"mmaudit:  {fast}\ndatasets: {slow}\nratio: {slow.seconds / fast.seconds:.1f}")


if __name__ == "__main__":
    main()

"""`embed` with ViT-L/14 from JPEG files on a GPU, against clip-retrieval's loop.

python -m benchmarks.gpu PHOTO_FOLDER [--images 40000] [--side 224]

The weights are random, so nothing is downloaded; the time does not depend on them. The files are
the folder's photos over and over, each made distinct by a few bytes after its end marker. The
loop follows clip-retrieval's defaults: batch 256, four PIL workers, half precision.
"""

import argparse
import io
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.timing import time_mmaudit, time_python


def make(options):
    import open_clip
    from safetensors.torch import save_file

    model, files = options.folder / "model", options.folder / "files"
    model.mkdir()
    files.mkdir()
    config = open_clip.get_model_config("ViT-L-14-quickgelu")
    save_file(open_clip.CLIP(**config).state_dict(), model / "open_clip_model.safetensors")
    (model / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    photos = [shrunk(path, options.side) for path in sorted(options.photos.rglob("*.jpg"))]
    for k in range(options.images):
        (files / f"{k:07}.jpg").write_bytes(photos[k % len(photos)] + str(k).encode())


def shrunk(path, side):
    if not side:
        return path.read_bytes()
    ImageOps.fit(Image.open(path), (side, side)).save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def loop(folder):
    import open_clip
    import torch

    name = f"local-dir:{folder / 'model'}"
    model, transform = open_clip.create_model_from_pretrained(name, device="cuda", precision="fp16")
    start, vectors = time.perf_counter(), []
    batches = torch.utils.data.DataLoader(
        sorted((folder / "files").iterdir()),
        batch_size=256,
        num_workers=4,
        pin_memory=True,
        collate_fn=lambda paths: torch.stack([transform(Image.open(path)) for path in paths]),
        multiprocessing_context="fork",
    )
    with torch.no_grad():
        for batch in batches:
            vectors.append(
                model.encode_image(batch.to("cuda").half(), normalize=True).cpu().numpy()
            )
    np.save(folder / "loop.npy", np.concatenate(vectors))
    print(time.perf_counter() - start)


def compare(options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        part = ("-m", "benchmarks.gpu", *sys.argv[1:], "--folder", folder, "--part")
        time_python(*part, "make")
        theirs = time_python(*part, "loop")
        ours = time_mmaudit(
            *("embed", folder / "files", "--model", folder / "model", "--device", "cuda"),
            *("--store", folder / "store", "-o", folder / "run"),
        )
        vectors = np.load(folder / "run" / "vectors.npy")
        distance = np.linalg.norm(vectors - np.load(folder / "loop.npy"), axis=1).max()
    count = options.images
    print(f"{count:,} files; the two sets of unit vectors differ by at most {distance:.4f}")
    print(f"mmaudit  {ours}: {count / ours.seconds:,.0f} images/s")
    print(f"loop     {theirs}: {count / theirs.seconds:,.0f} images/s")
    print(f"         {count / float(theirs.stdout):,.0f} images/s without its start-up")
    print(f"ratio    {theirs.seconds / ours.seconds:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--images", type=int, default=40_000)
    parser.add_argument("--side", type=int, help="Shrink the photos to squares of this size.")
    parser.add_argument("--part", choices=["make", "loop"], help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part == "make":
        make(options)
    elif options.part == "loop":
        loop(options.folder)
    else:
        compare(options)

"""`mine-blind-pairs` on users' own vectors, against FAISS's flat range search.

python -m benchmarks.vectors PHOTO_VECTORS.npy [--rows 200000] [--shape clustered]

PHOTO_VECTORS.npy holds CLIP vectors of ordinary photos, whose mean and covariance shape the data.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import time_mmaudit, time_python

CLIP_MIN, SSL_MAX = 0.95, 0.6


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def synthesize(photos, rows, shape, seed):
    """CLIP and DINOv2 stand-ins. One row in fifty has a twin, on either side of both bounds."""
    random = np.random.default_rng(seed)
    mean, centred = photos.mean(axis=0), photos - photos.mean(axis=0)

    def normal(count, width):
        return random.standard_normal((count, width), dtype=np.float32)

    def like_photos(count):
        return normal(count, len(photos)) @ centred / np.float32(len(photos) ** 0.5)

    if shape == "isotropic":
        clip = normal(rows, photos.shape[1])
    elif shape == "unclustered":
        clip = mean + like_photos(rows)
    else:  # topics of unequal size; two rows of one have a cosine near 0.8
        topics = like_photos(max(1, rows // 100))
        weights = random.lognormal(size=len(topics))
        topic = random.choice(len(topics), rows, p=weights / weights.sum())
        clip = (
            mean + np.float32(0.6**0.5) * topics[topic] + np.float32(0.4**0.5) * like_photos(rows)
        )
    clip, ssl = unit(clip), unit(normal(rows, 1024))
    originals, twins = random.permutation(rows)[: rows // 100 * 2].reshape(2, -1)
    for vectors, (low, high) in ((clip, (0.92, 0.99)), (ssl, (0.3, 0.9))):
        cosine = random.uniform(low, high, (len(twins), 1))
        noise = unit(normal(len(twins), vectors.shape[1]))
        vectors[twins] = unit(cosine * vectors[originals] + (1 - cosine**2) ** 0.5 * noise)
    return clip, ssl


def flat_pairs(clip, ssl_of, queries=None):
    """The plain way. `ssl_of(rows)` gives the self-supervised vectors of those rows."""
    import faiss

    index = faiss.IndexFlatIP(clip.shape[1])
    index.add(clip)
    limits, _, b = index.range_search(clip[:queries], CLIP_MIN)
    a = np.repeat(np.arange(len(limits) - 1), np.diff(limits.astype(np.int64)))
    a, b = a[a < b], b[a < b]
    blind = np.einsum("ij,ij->i", ssl_of(a), ssl_of(b)) < SSL_MAX
    return sorted(zip(a[blind].tolist(), b[blind].tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--shape", choices=["clustered", "unclustered", "isotropic"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--queries", type=int, help="Time flat search on so many, and scale.")
    parser.add_argument("--part", choices=["make", "flat"], help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    parser.set_defaults(shape="clustered")
    options = parser.parse_args()

    if options.part == "make":
        made = synthesize(np.load(options.photos), options.rows, options.shape, options.seed)
        for name, vectors in zip(("clip", "ssl"), made, strict=True):
            np.save(options.folder / name, vectors)
    elif options.part == "flat":
        clip, ssl = (np.load(options.folder / f"{n}.npy", mmap_mode="r") for n in ("clip", "ssl"))
        print(json.dumps(flat_pairs(clip, ssl.__getitem__, options.queries)))
    else:
        compare(options)


def compare(options):
    import polars as pl

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        part = ("-m", "benchmarks.vectors", *sys.argv[1:], "--folder", folder, "--part")
        time_python(*part, "make")
        clip, ssl = folder / "clip.npy", folder / "ssl.npy"
        ours = time_mmaudit(
            *("mine-blind-pairs", "--clip-embeddings", clip, "--ssl-embeddings", ssl),
            *("-o", folder / "run"),
        )
        flat = time_python(*part, "flat")
        queries = options.queries or options.rows
        found = pl.read_parquet(folder / "run" / "pairs.parquet").select("id_a", "id_b")
        same = sorted(found.filter(pl.col("id_a") < queries).rows()) == [
            tuple(pair) for pair in json.loads(flat.stdout)
        ]
        vectors_gib = (clip.stat().st_size + ssl.stat().st_size) / 2**30
    flat_seconds = flat.seconds * options.rows / queries
    print(f"{options.rows:,} {options.shape} rows, {found.height:,} pairs, same pairs: {same}")
    print(f"mmaudit      {ours}, of which {vectors_gib:.2f} GiB are the mapped vectors")
    print(f"flat search  {flat_seconds:.1f} s, from {queries:,} queries")
    print(f"ratio        {flat_seconds / ours.seconds:.1f}")


if __name__ == "__main__":
    main()

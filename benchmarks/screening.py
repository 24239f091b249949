"""`--screen-model` on ordinary photos with MMVP's blind pairs mixed in at 2%.

python -m benchmarks.screening MMVP_FOLDER PHOTO_FOLDER [--store DIR] [--part speed|recall]

`speed` times the first mix from an empty store, beside the plain two-encoder loop, whose time
is scaled from two samples of the photos. `recall` tries as many mixes as use every pair once.
Its reference is an exact run, whose vectors --store keeps for the next time.
"""

import argparse
import csv
import hashlib
import json
import random
import shutil
import tempfile
from pathlib import Path

from benchmarks.timing import time_mmaudit, time_python

SCREEN_MODEL = "timm/vit_base_patch32_clip_224.openai"
_MIXED_SHARE = 0.02
_PLAIN_SAMPLES = 8, 32


def mixes(mmvp, photos, folder):
    """Folders of MMVP's images, each 2% of itself and the photos."""
    with (mmvp / "blind_pairs.csv").open() as file:
        listed = [[mmvp / "images" / n for n in row[:2]] for row in list(csv.reader(file))[1:]]
    distinct = {frozenset(hashlib.sha256(p.read_bytes()).digest() for p in x): x for x in listed}
    pairs = list(distinct.values())
    random.Random(0).shuffle(pairs)
    count = max(1, round(len(pairs) * 2 / (_MIXED_SHARE * len(photos))))
    for k in range(count):
        yield copied({path for pair in pairs[k::count] for path in pair}, folder / f"mix-{k}")


def copied(paths, folder):
    folder.mkdir()
    for path in paths:
        shutil.copy(path, folder / f"{path.stem}.jpg")
    return folder


def speed(options, photos, folder):
    ours = time_mmaudit(
        *("mine-blind-pairs", options.photos, next(mixes(options.mmvp, photos, folder))),
        *("--screen-model", SCREEN_MODEL, "--store", folder / "store", "-o", folder / "run"),
    )
    summary, (few, more) = json.loads(ours.stdout), _PLAIN_SAMPLES
    short, long = (
        time_python("-m", "benchmarks.photos", "--plain", copied(sample, folder / str(size)))
        for size in (few, more)
        for sample in [random.Random(0).sample(photos, size)]
    )
    plain = long.seconds + (summary["images"] - more) * (long.seconds - short.seconds) / (
        more - few
    )
    print(f"{summary['images']} images, {summary['pairs']} pairs; encoded {summary['encoded']}")
    print(f"screened   {ours}\nplain way  {plain:.0f} s, from {short} and {long}")
    print(f"ratio      {plain / ours.seconds:.1f}")


def recall(options, photos, folder):
    import mmaudit

    found = expected = 0
    for mix in mixes(options.mmvp, photos, folder):
        screened, exact = (
            mmaudit.mine_blind_pairs(
                [options.photos, mix], store=options.store or folder / "store", screen_model=model
            )
            for model in (SCREEN_MODEL, None)
        )
        ours, true = (set(run.pairs["id_a", "id_b"].rows()) for run in (screened, exact))
        assert ours <= true
        found, expected = found + len(ours), expected + len(true)
        print(f"{len(ours)} of {len(true)} pairs. {screened.recall[0].describe()}", flush=True)
    print(f"found {found} of {expected}: {found / expected:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mmvp", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--part", choices=["speed", "recall"])
    options = parser.parse_args()
    photos = sorted(p for p in options.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    for part in (speed, recall):
        if options.part in (None, part.__name__):
            with tempfile.TemporaryDirectory() as name:
                part(options, photos, Path(name))

"""How well `build-pope` hides the answers, how hard its negatives are, and how long it takes.

python -m benchmarks.pope ../shared/data
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import time_mmaudit

SPLITS = ("random", "popular", "adversarial")


def main(data):
    objects = data / "coco-objects/objects.json"
    with tempfile.TemporaryDirectory() as folder:
        for options in (
            ["--rule", "balanced"],
            ["--rule", "top-k"],
            ["--rule", "per-object"],
            ["--size", 5000],
        ):
            timing = time_mmaudit("build-pope", "--annotations", objects, *options, "-o", folder)
            splits = json.loads(timing.stdout)["splits"]
            print(*options, timing)
            for key in ("questions", "name_only_accuracy", "cooccurrence", "frequency", "rank"):
                print(f"  {key:20}", *(f"{splits[split][key]:9.3f}" for split in SPLITS))

    # Imported after the timings, which would inherit this process's memory.
    import polars as pl

    import mmaudit
    from mmaudit.sources.annotations import read_annotations

    known = read_annotations(objects)
    runs = [mmaudit.build_pope(annotations=known, seed=seed).splits for seed in range(10)]
    ratios = [run["cooccurrence"][2] / run["cooccurrence"][0] for run in runs]
    print(f"10 seeds: adversarial / random co-occurrence {min(ratios):.2f} to {max(ratios):.2f}")
    print(f"  name only at most {max(run['name_only_accuracy'].max() for run in runs):.4f}")
    print("  above popular:", all(run["cooccurrence"][2] > run["cooccurrence"][1] for run in runs))

    for split in SPLITS:
        rows = pl.read_ndjson(data / f"pope/current/coco_pope_{split}.json")
        best = rows.group_by("text", "label").len().group_by("text").agg(pl.max("len"))
        print(f"Published {split}: name only {best['len'].sum() / rows.height:.3f}")
    for part, size in (("train", 10), ("val", 8)):
        files = [
            data / f"tiny-coco/annotations/{k}_{part}2017.json" for k in ("instances", "captions")
        ]
        built = mmaudit.build_pope(annotations=files, size=size)
        print(
            f"tiny-coco {part}: {size} of {built.eligible}, imbalance", *built.splits["imbalance"]
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

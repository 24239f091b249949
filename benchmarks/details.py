"""How often the checker of attributes and relations is right.

    python -m benchmarks.details DATA [--split train|val|voc] [--checker NAME]

DATA holds tiny-coco/ and voc-multiformat/. The threshold is chosen on the train photos.
detail_labels.tsv is model-labelled: each sentence is true with the first of its two wordings, and
false with the second. Directions come from COCO's boxes. What captions say counts as true.
"""

import argparse
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import polars as pl

import mmaudit
from benchmarks.second_check import Split, share
from mmaudit.instructions.cleaning.looking.checkers import MEASURED_CHECKER

THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
DIRECTIONS = (("to the left of", "to the right of"), ("above", "below"))
SMALLEST_AREA = 0.01


def labelled(folder):
    files = {path.stem.lstrip("0"): path.name for path in folder.rglob("*.jpg")}
    labels = pl.read_csv(
        Path(__file__).with_name("detail_labels.tsv"), separator="\t", infer_schema=False
    )
    for image, sentence in labels.rows():
        for wording, source in ((r"\1", "true"), (r"\2", "planted")) if image in files else ():
            yield files[image], re.sub(r"\{(.*)\|(.*)\}", wording, sentence), source


def directions(split):
    """For each photo and axis, two things that are there once, and whose boxes lie apart."""
    names = {category["id"]: category["name"] for category in split.coco["categories"]}
    objects = defaultdict(list)
    for one in split.coco["annotations"]:
        objects[one["image_id"]].append((names[one["category_id"]], one["bbox"]))
    for image in split.coco["images"]:
        own, draw = objects[image["id"]], random.Random(image["id"])
        counts, least = Counter(n for n, _ in own), SMALLEST_AREA * image["width"] * image["height"]
        own = [(n, box) for n, box in own if counts[n] == 1 and box[2] * box[3] > least]
        for axis, words in enumerate(DIRECTIONS):
            apart = [(a, b) for a, p in own for b, q in own if p[axis] + p[axis + 2] <= q[axis]]
            if apart:
                order = draw.choice((1, -1))
                first, second = draw.choice(apart)[::order]
                for word, source in zip(words[::order], ("true", "planted"), strict=True):
                    yield image["file_name"], f"The {first} is {word} the {second}.", source


def measure(data, name, options):
    if name == "voc":
        folder = data / "voc-multiformat"
        cases = list(labelled(folder))
    else:
        split = Split(data, name)
        captions = split.named(split.known.annotations.captions, "caption")
        folder = split.images
        cases = [*labelled(folder), *directions(split), *((*c, "captions") for c in captions)]
    table = pl.DataFrame(cases, ["image", "caption", "source"], orient="row")
    # With labels that name no COCO class, no claim is flagged and every detail is asked about.
    labels = {image: ["photo"] for image in table["image"]}
    details = mmaudit.clean_instructions(
        table, annotations=labels, images=folder, detector="none", **options
    ).details
    details = details.with_columns(
        table["source"].gather(details["row"]),
        yes=pl.col("finding").str.strip_prefix("yes: ").cast(pl.Float64, strict=False),
        is_open=pl.col("action").eq_missing("not checked"),
    )
    is_wrong = pl.col("action").is_not_null() & ~pl.col("is_open")
    for (kind, source), own in details.sort("kind", "source").group_by(
        "kind", "source", maintain_order=True
    ):
        print(f"{kind}, {source}: called wrong {share(own, is_wrong)};", end=" ")
        print(f"not checked {own['is_open'].sum()}; yes {(own['yes'] >= 0.5).mean():.0%}")
        if name == "train":
            print("  below", {t: int((own["yes"] < t).sum()) for t in THRESHOLDS})
        if source != "planted":
            for sentence, claim in own.filter(is_wrong)["sentence", "claim"].rows():
                print(f"  {sentence} | {claim}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["train", "val", "voc"], action="append")
    parser.add_argument("--checker", default=MEASURED_CHECKER)
    parser.add_argument("--threshold", type=float)
    given = parser.parse_args()
    for name in given.split or ("train", "val", "voc"):
        print(f"== {name}", flush=True)
        measure(given.data, name, {"checker": given.checker, "checker_threshold": given.threshold})

"""How often the second check is right, on tiny-coco's photos.

    python -m benchmarks.second_check presence DATA [--detector NAME]
    python -m benchmarks.second_check nouns DATA --detector google/owlvit-base-patch32
    python -m benchmarks.second_check counts DATA [--detector NAME]

DATA holds tiny-coco/ and coco-objects/. Thresholds are chosen on the train photos; the figures
to quote are those of the validation photos. Each photo is detected once, into $MMAUDIT_STORE.
"""

import argparse
import json
import random
from collections import Counter
from itertools import permutations
from pathlib import Path

import polars as pl

import mmaudit
from mmaudit.instructions.cleaning.looking.nouns import open_vocabulary
from mmaudit.intervals import ratio_interval
from mmaudit.mentions import KnownObjects, find_mentions
from mmaudit.mentions.inflection import plurals
from mmaudit.mentions.lexicon import coco_classes
from mmaudit.mentions.wording import question_about
from mmaudit.sources.annotations import read_annotations

HIDDEN, PLANTED_PER_IMAGE, SEEDS = 0.3, 3, 10
THRESHOLDS = (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Split:
    def __init__(self, data, name):
        self.name, self.data = name, data
        self.images = data / "tiny-coco" / f"{name}2017"
        folder = data / "tiny-coco/annotations"
        self.files = [folder / f"{kind}_{name}2017.json" for kind in ("instances", "captions")]
        self.coco = json.loads(self.files[0].read_text())
        self.known = KnownObjects(read_annotations(self.files))
        self.names = self.known.annotations.images["file_name"]

    def named(self, table, *columns):
        return table.select(self.names.gather(table["image"]), *columns).rows()

    def labels(self):
        return sorted(set(self.named(self.known.annotations.objects, "category")))

    def planted(self):
        """Each image's absent objects that go with its own most often, over all of COCO 2014."""
        everything = json.loads((self.data / "coco-objects/objects.json").read_text()).values()
        alone = Counter(name for names in everything for name in set(names))
        together = Counter(pair for names in everything for pair in permutations(set(names), 2))
        present = self.named(self.known.present, "category")
        for image in sorted({image for image, _ in present}):
            own = {name for its, name in present if its == image}
            prior = {o: sum(together[a, o] / alone[a] for a in own) for o in alone if o not in own}
            for name in sorted(prior, key=lambda o: (-prior[o], o))[:PLANTED_PER_IMAGE]:
                yield image, name

    def without(self, hidden):
        files = {image["id"]: image["file_name"] for image in self.coco["images"]}
        names = {category["id"]: category["name"] for category in self.coco["categories"]}
        objects = self.coco["annotations"]
        left = [o for o in objects if (files[o["image_id"]], names[o["category_id"]]) not in hidden]
        return self.coco | {"annotations": left}

    def clean(self, texts, **options):
        rows = [{"image": image, "caption": text} for image, text in texts]
        return mmaudit.clean_instructions(rows, images=self.images, **options)

    def outcomes(self, true, false, **options):
        """A row for each claim that is flagged unless the detector sees it."""
        claims = [*true, *false]
        stated = [(image, statement(name)) for image, name in claims]
        result = self.clean(stated, **options)
        seen = result.excused.filter(pl.col("reason").str.contains("detector"))
        table = pl.DataFrame(claims, ["image", "name"], orient="row").with_row_index("row")
        table = table.with_columns(is_true=pl.col("row") < len(true))
        scored = pl.concat([part.select("row", "score") for part in (result.flags, seen)])
        table = table.join(scored, on="row", how="inner" if "annotations" in options else "left")
        return table.with_columns(flagged=pl.col("row").is_in(result.flags["row"].to_list()))


def statement(name):
    verb, _, rest = question_about(name).removesuffix("?").partition(" there ")
    return f"There {verb.lower()} {rest}."


def share(table, condition):
    low, high = ratio_interval(table, condition, cluster="image")
    return f"{table.select(condition.mean()).item():.1%} ({low:.0%} to {high:.0%}) of {len(table)}"


def presence(split, options):
    labels, planted = split.labels(), list(split.planted())
    draws = []
    for seed in range(SEEDS):
        hidden = sorted(random.Random(seed).sample(labels, round(HIDDEN * len(labels))))
        annotations = split.without(set(hidden))
        draws.append(split.outcomes(hidden, planted, annotations=annotations, **options))
    flagged, pooled = pl.col("flagged"), pl.concat(draws)
    for title, table in (
        ("30% hidden, seed 0", draws[0]),
        (f"30% hidden, {SEEDS} seeds", pooled),
        ("no annotations", split.outcomes(labels, planted, **options)),
    ):
        print(f"{title}: true objects spared {share(table.filter('is_true'), ~flagged)};", end=" ")
        print(f"planted ones flagged {share(table.filter(is_true=False), flagged)}")
    captions = split.named(split.known.annotations.captions, "caption")
    result = split.clean(captions, **options)
    print(f"no annotations: {result.totals.flagged_rows} of {len(captions)} captions flagged")
    if split.name == "train":
        for threshold in THRESHOLDS:
            right = (pl.col("score") >= threshold) == pl.col("is_true")
            rates = [share(pooled.filter(is_true=kind), right) for kind in (True, False)]
            print(f"  from {threshold}: spared {rates[0]}, flagged {rates[1]}")


def nouns(split, options):
    """True: what the captions name beyond COCO's classes. Planted: the same, of other photos."""
    captions = split.named(split.known.annotations.captions, "caption")
    found = find_mentions(pl.Series([text for _, text in captions]), open_vocabulary())
    found = found.filter("claim", ~pl.col("category").is_in(coco_classes()))
    true = sorted({(captions[row][0], name) for row, name in found["row", "category"].rows()})
    planted = []
    for image in split.names:
        said = " ".join(text for its, text in captions if its == image).lower()
        unsaid = sorted({name for _, name in true if name not in said})
        planted += [(image, n) for n in random.Random(image).sample(unsaid, PLANTED_PER_IMAGE)]
    for threshold in (None, *THRESHOLDS[:5]) if split.name == "train" else (None,):
        table = split.outcomes(true, planted, detector_threshold=threshold, **options)
        spared = share(table.filter("is_true"), ~pl.col("flagged"))
        flagged = share(table.filter(is_true=False), pl.col("flagged"))
        print(f"from {threshold or 'the default'}: spared {spared}, flagged {flagged}")


def counts(split, options):
    objects = split.known.annotations.objects
    groups = objects.group_by("image", "category").agg(n=pl.len(), crowd=pl.any("crowd"))
    groups = groups.filter(~pl.col("crowd"), pl.col("n") <= 9).sort("image", "category")
    for title, error in (("true", 0), ("one too many", 1), ("one too few", -1)):
        cases = [c for c in split.named(groups, "category", "n") if c[2] + error >= 2]
        texts = [
            (image, f"There are {n + error} {(plurals(name) or [name])[0]} in the image.")
            for image, name, n in cases
        ]
        details = split.clean(texts, **options).details
        wrong = details.drop_nulls("action")
        corrected = wrong.filter(action="corrected").select("row", "replacement").rows()
        right = sum(int(new) == cases[row][2] for row, new in corrected)
        print(
            f"{title}: {len(cases)} counts, {len(details)} judged, {len(wrong)} called wrong, "
            f"{len(corrected)} corrected ({right} to the annotated number)"
        )
    captions = split.named(split.known.annotations.captions, "caption")
    details = split.clean(captions, **options).details
    print(f"captions: {len(details)} counts judged, {details['action'].count()} called wrong")


def main():
    parser = argparse.ArgumentParser()
    parts = {"presence": presence, "nouns": nouns, "counts": counts}
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["train", "val"], action="append")
    parser.add_argument("--detector", default="facebook/detr-resnet-50")
    given = parser.parse_args()
    options = {"detector": given.detector}
    for name in given.split or ("train", "val"):
        print(f"== {name}", flush=True)
        parts[given.part](Split(given.data, name), options)


if __name__ == "__main__":
    main()

"""Building POPE's three splits from object annotations."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import polars as pl

from mmaudit.benchmarks.against import LEAKED, Against
from mmaudit.benchmarks.images import image_root
from mmaudit.benchmarks.pope.rejections import with_reasons
from mmaudit.command import Input, Location, Locations, Option, Output, Result, command
from mmaudit.copies import options as leakage_options
from mmaudit.errors import MmauditError
from mmaudit.mentions.sight import (
    DetectorOption,
    Sight,
    ThresholdOption,
    choose_detector,
    thresholds_of,
)
from mmaudit.progress import note
from mmaudit.reports import count, render, thumbnail
from mmaudit.runs import (
    SKIPPED_SCHEMA,
    Counts,
    ImageColumn,
    Run,
    TableRecord,
    decisions_for,
    new_run,
)
from mmaudit.runs.decisions import REJECTED, ReviewOption
from mmaudit.runs.destination import files_under
from mmaudit.store import options as store_options

if TYPE_CHECKING:
    from mmaudit.benchmarks.pope.veto import Vetoes
    from mmaudit.copies.leaks import Leaks
    from mmaudit.sources.annotations import Annotations

Rule = Literal["balanced", "top-k", "per-object"]

RULES = {
    "balanced": "each object is asked as often yes as no, with negatives as hard as that allows",
    "top-k": "the negatives are the top of each ranking, whatever their names give away",
    "per-object": "as in POPE, each adversarial negative is the best match of one positive",
}
_LAYOUT = ("question_id", "image", "text", "label", "object")


@dataclass(frozen=True)
class PopeBenchmark(Result):
    """Three splits of yes/no questions about the same images."""

    questions: pl.DataFrame
    """split, question_id, image, text, label, object; and for a no, its rank, cooccurrence and
    frequency."""
    rule: str
    eligible: int
    """How many images could have been used."""
    images: Path | None
    """The folder that `image` is relative to, if it was given."""
    skipped: pl.DataFrame
    left_out: pl.DataFrame
    """As `questions`, with a `reason`: those that a review rejected, and their counterweights."""
    leakage: "Leaks | None" = None
    """What `against` found, before the rest were balanced."""
    vetoes: "Vetoes | None" = None
    """What the detector kept from being a no."""

    @property
    def objects(self) -> pl.DataFrame:
        """split, object, and how often it is asked with the answers `yes` and `no`."""
        is_yes = pl.col("label") == "yes"
        return self.questions.group_by("split", "object", maintain_order=True).agg(
            yes=is_yes.sum().cast(pl.Int64), no=(~is_yes).sum().cast(pl.Int64)
        )

    @property
    def splits(self) -> pl.DataFrame:
        """Each split's blind baselines, and the mean hardness of its negatives."""
        asked = (pl.col("yes") + pl.col("no")).sum()
        baselines = self.objects.group_by("split", maintain_order=True).agg(
            questions=asked,
            objects=pl.len(),
            always_yes_accuracy=pl.sum("yes") / asked,
            name_only_accuracy=pl.max_horizontal("yes", "no").sum() / asked,
            imbalance=(pl.col("yes") - pl.col("no")).abs().sum(),
        )
        hardness = self.questions.group_by("split").agg(
            pl.col("cooccurrence", "frequency", "rank").mean().round(6)
        )
        return baselines.join(hardness, on="split", maintain_order="left")

    def summary(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "size": self.questions["image"].n_unique(),
            "eligible": self.eligible,
            "skipped": self.skipped.height,
            "left_out": self.left_out.height,
            "images": self.images,
            **({"leakage": self.leakage.summary()} if self.leakage else {}),
            **({"vetoes": self.vetoes.summary()} if self.vetoes else {}),
            "splits": {row.pop("split"): row for row in self.splits.to_dicts()},
        }

    def describe(self) -> str:
        size = self.questions["image"].n_unique()
        lines = [
            f"Asked about {count(size, 'image')} of the {self.eligible:,} that qualify.",
            f"Rule: {self.rule}. Scores under different rules do not compare.",
        ]
        for row in self.splits.to_dicts():
            lines.append(
                f"{row['split']:12}{row['questions']:,} questions; the name alone scores "
                f"{row['name_only_accuracy']:.1%} (imbalance {row['imbalance']:,}); "
                f"negatives' co-occurrence {row['cooccurrence']:.3f}"
            )
        if self.vetoes:
            lines.append(self.vetoes.describe())
        if self.left_out.height:
            rejected = self.left_out.filter(reason=REJECTED).height
            lines.append(
                f"Left out {count(rejected, 'question')} {REJECTED}, "
                f"and {self.left_out.height - rejected:,} more to keep the balance."
            )
        if self.skipped.height:
            lines.append(f"Skipped {count(self.skipped.height, 'image')}: {self.skipped[0, 1]}.")
        return "\n".join(lines + (self.leakage.describe("image") if self.leakage else []))


@command
def build_pope(
    *,
    annotations: Annotated[Locations, Input("Object annotations, and any captions.", many=True)],
    images: Annotated[
        Location | None, Input("The images' folder. Only images found there are used.")
    ] = None,
    size: Annotated[int, Option("How many images, with six questions each.", min=1)] = 500,
    rule: Annotated[Rule, Option("How the questions are chosen from each ranking.")] = "balanced",
    min_area: Annotated[
        float, Option("The share of the image that an object must cover to be a yes.", 0, 1)
    ] = 0.01,
    seed: Annotated[int, Option("The same seed gives the same files.", min=0)] = 0,
    against: leakage_options.Against = (),
    against_images: leakage_options.AgainstImages = None,
    genome: leakage_options.Genome = None,
    detector: DetectorOption = None,
    detector_threshold: ThresholdOption = None,
    store: store_options.Store = None,
    device: store_options.Device = "auto",
    review: ReviewOption = None,
    output: Annotated[Location | None, Output()] = None,
) -> PopeBenchmark:
    """Build yes/no questions with random, popular and adversarial absent objects.

    By default each object is asked as often yes as no, so that its name tells nothing.
    """
    from mmaudit.benchmarks.pope.questions import write_questions
    from mmaudit.benchmarks.pope.selection import PER_IMAGE
    from mmaudit.benchmarks.pope.veto import in_order_of_use, veto_negatives
    from mmaudit.mentions.evidence import gather_evidence
    from mmaudit.sources.annotations import read_annotations

    with new_run(output) as run:
        root, decisions = image_root(images), decisions_for(run, "question", review)
        model = choose_detector(detector, by_default=root is not None)
        if model and not root:
            raise MmauditError("The detector needs the images. Pass their folder as --images.")
        note("Reading the annotations")
        known = read_annotations(annotations)
        evidence = gather_evidence(known, min_area, fewest=PER_IMAGE)
        # Images taken out of the pool here leave the balance intact: that is settled afterwards.
        pool, skipped = _pool(known, evidence.eligible(PER_IMAGE), root)
        training = Against(against, against_images, genome, store, device)
        leaks = training.check(_as_rows(known, pool, root), root, run) if pool.height else None
        if leaks:
            pool = pool.filter(leaks.rows["status"] != "leaked")
        if size > pool.height:
            raise _too_few(size, pool.height, skipped, len(evidence.names), min_area, leaks)
        note("Choosing the questions")
        random, vetoes, eligible = np.random.default_rng(seed), None, pool.height
        questions = write_questions(evidence, pool, size, rule, random)
        if model and root:
            evidence, pool, vetoes, unusable = veto_negatives(
                evidence,
                in_order_of_use(pool, questions, random),
                size,
                root,
                Sight(model, evidence.vocabulary, store, device),
                thresholds_of(model, detector_threshold).overruling,
            )
            skipped, eligible = pl.concat([unusable, skipped]), eligible - unusable.height
            if size > pool.height:
                raise _too_few(size, pool.height, skipped, len(evidence.names), min_area, leaks)
            questions = write_questions(evidence, pool, size, rule, random)
        drawn = with_reasons(questions, decisions)
        kept, left_out = questions.filter(drawn["reason"].is_null()), drawn.drop_nulls("reason")
        result = PopeBenchmark(
            kept,
            rule,
            eligible,
            root,
            skipped,
            left_out,
            leaks,
            vetoes,
            run=run.path if run else None,
        )
        if run:
            if model and vetoes:
                run.models.append(model.record("detector"))
                run.write_table("vetoed", vetoes.objects)
            run.write_table("drawn", drawn.select("split", *_LAYOUT, "reason"))
            _write(run, result, known, kept["image"].n_unique())
    return result


def _pool(
    known: "Annotations", eligible: Any, root: Path | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`image` and `name` of the images that can be asked about, by name; and those skipped."""
    listed = known.images.select("image", name=pl.coalesce("file_name", "id"))
    pool = listed[eligible]
    unchecked = listed.filter(~known.checkable).select(
        id="name", reason=pl.lit("the annotations do not say what is absent from it")
    )
    unfound = SKIPPED_SCHEMA.to_frame()
    if root:
        pool = pool.with_columns(path=_paths(known, pool, root))
        unfound = pool.filter(pl.col("path").is_null()).select(
            id="name", reason=pl.lit("its file is not under --images")
        )
        pool = pool.drop_nulls("path").select("image", name="path")
    return pool.sort("name", "image"), pl.concat([unfound, unchecked])


def _as_rows(known: "Annotations", pool: pl.DataFrame, root: Path | None) -> pl.DataFrame:
    """The pool for the leakage check. With no file name to say otherwise, an id is COCO's."""
    source = pl.coalesce("file_name", "coco/" + pl.col("id"))
    rows = known.images[pool["image"]].select(id=pool["name"], image_source=source)
    return rows.with_columns(image=pool["name"]) if root else rows


def _paths(known: "Annotations", pool: pl.DataFrame, root: Path) -> pl.Series:
    """As the annotations name it, or else the one file below `root` that matches the image."""
    from mmaudit.sources.image_names import has_image_suffix

    paths = [
        name if not Path(name).is_absolute() and os.path.isfile(root / name) else None  # noqa: PTH113
        for name in pool["name"]
    ]
    if None in paths:
        names = [name for name in files_under(root) if has_image_suffix(name)]
        files = pl.Series("file", [name for name in names if name.isprintable()], pl.String)
        found = known.match(files).select("image", files).drop_nulls().unique("image", keep="none")
        by_image = dict(found.iter_rows())
        paths = [path or by_image.get(i) for path, i in zip(paths, pool["image"], strict=True)]
    return pl.Series(paths, dtype=pl.String)


def _too_few(
    size: int,
    possible: int,
    skipped: pl.DataFrame,
    categories: int,
    min_area: float,
    leaks: "Leaks | None",
) -> MmauditError:
    remedy = f"Use --size {possible} or less." if possible else "Check the annotations."
    if not categories:
        remedy = "The annotations name no categories: add the file that lists the class names."
    aside = f" {count(skipped.height, 'image')} skipped: {skipped[0, 1]}." if skipped.height else ""
    aside += f" Left out as {LEAKED}: {leaks.having('leaked').height:,}." if leaks else ""
    return MmauditError(
        f"--size is {size:,}, but only {count(possible, 'image')} can be used. Each needs three "
        f"kinds of object that are not crowds or smaller than --min-area {min_area}, and three "
        f"that are known to be absent.{aside} {remedy}"
    )


def _table(split: str) -> TableRecord:
    return TableRecord(
        split,
        f"{split}.jsonl",
        source="annotations",
        images=[ImageColumn("image")],
        key=["image", "object"],
        source_ids=["image"],
    )


def _write(run: Run, result: PopeBenchmark, known: "Annotations", size: int) -> None:
    for location, sha256 in known.inputs:
        run.add_input("annotations", location, sha256)
    for (split,), rows in result.questions.group_by("split", maintain_order=True):
        run.file(f"{split}.jsonl").write_bytes(rows.select(_LAYOUT).write_ndjson().encode())
    tables = (_table(split) for split in result.questions["split"].unique(maintain_order=True))
    run.declare("pope", *tables, images=result.images)
    run.write_table("objects", result.objects)
    examples = []
    for name in result.questions["image"].unique(maintain_order=True)[:6]:
        picture = thumbnail((result.images / name).read_bytes()) if result.images else None
        splits = result.questions.filter(image=name).group_by("split", maintain_order=True)
        asked = splits.agg(pl.col("object").filter(label=a).alias(a) for a in ("yes", "no"))
        examples.append((name, picture, asked.rows()))
    page = render(
        "benchmarks/pope/build.html",
        r=result,
        size=size,
        rule=RULES[result.rule],
        examples=examples,
    )
    skipped = result.skipped.height
    counts = Counts(size, known.images.height - size - skipped, skipped)
    run.finish(result, counts=counts, report=page, skipped=result.skipped)

"""MMVP's files: `Questions.csv`, and one numbered image for each question."""

import shutil
from typing import TYPE_CHECKING

import polars as pl

from mmaudit.benchmarks.paired.mined import sides_of
from mmaudit.parallel import batched
from mmaudit.progress import progress
from mmaudit.runs import Run

if TYPE_CHECKING:
    from mmaudit.runs.dataset import Dataset

QUESTIONS_FILE = "Questions.csv"
IMAGE_FOLDER = "MMVP Images"

_IMAGES_AT_ONCE = 256


def fetch_images(run: Run, dataset: "Dataset", pairs: pl.DataFrame) -> dict[str, str]:
    """Put the pairs' images in the run, under their hashes. Returns why any could not be."""
    from mmaudit.runs.dataset import ImageName
    from mmaudit.sources.images import plain_image

    wanted = {
        sha256: ImageName(name, side)
        for letter, side in zip("ab", sides_of(dataset), strict=True)
        for name, sha256 in pairs.select(f"id_{letter}", f"sha256_{letter}").iter_rows()
    }
    faults = {}
    with progress("Copying images", len(wanted)) as advance:
        for hashes in batched(wanted, _IMAGES_AT_ONCE):
            found = dataset.images.find((wanted[sha256] for sha256 in hashes), data=True)
            for sha256 in hashes:
                if (image := found[wanted[sha256]]).data:
                    run.file(f"{IMAGE_FOLDER}/{sha256}").write_bytes(plain_image(image.data))
                else:
                    faults[sha256] = f"{image.name}: {image.problem}"
            advance(len(hashes))
    return faults


def write_layout(run: Run, questions: pl.DataFrame) -> None:
    """Number the fetched images, and write the questions."""
    folder = run.file(IMAGE_FOLDER)
    fetched = list(folder.iterdir())
    for sha256, name in questions.select("source_sha256", "image").iter_rows():
        shutil.copyfile(folder / sha256, run.file(name))
    for path in fetched:
        path.unlink()
    sheet = questions.select(
        pl.col("index").alias("Index"),
        # A spreadsheet would run such a question as a formula.
        pl.col("question").str.replace(r"^[=+\-@]", "'$0").alias("Question"),
        pl.format("(a) {} (b) {}", "A", "B").alias("Options"),
        pl.format("({})", pl.col("answer").str.to_lowercase()).alias("Correct Answer"),
        pl.col("pattern").alias("Pattern"),
        pl.col("image").alias("Image"),
        pl.col("source_sha256").alias("Source SHA256"),
    )
    run.file(QUESTIONS_FILE).write_bytes(sheet.write_csv(quote_style="non_numeric").encode())

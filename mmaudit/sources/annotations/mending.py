"""Slips that any format of annotations can have: a name in two spellings, boxes in other units."""

import unicodedata
from dataclasses import replace

import polars as pl

from mmaudit.progress import note
from mmaudit.sources.annotations.part import BOX, Part, spelling_key

_MOST_MISFITS = 0.25
_OVERHANG = 0.1
"""Of the image. Real boxes do go a little over its edge."""
_FIRST_PIXELS = 0.02


def with_one_spelling(part: Part) -> Part:
    """Otherwise "Dog" would be absent from every image with a "dog".

    Not across files, where a name may mean two things: Open Images' "Mouse" is the animal.
    """
    tables = part.objects, part.negatives
    used = (name for table in tables for name in table["category"].unique(maintain_order=True))
    firsts: dict[str, str] = {}
    spelt = {
        name: firsts.setdefault(
            spelling_key(name), " ".join(unicodedata.normalize("NFC", name).split())
        )
        for name in (*part.covered, *part.synonyms, *used)
    }
    if all(name == first for name, first in spelt.items()):
        return part
    objects, negatives = (t.with_columns(pl.col("category").replace(spelt)) for t in tables)
    synonyms: dict[str, list[str]] = {}
    for name, others in part.synonyms.items():
        synonyms.setdefault(spelt[name], []).extend(others)
    covered = list(dict.fromkeys(spelt[name] for name in part.covered))
    return replace(part, objects=objects, negatives=negatives, covered=covered, synonyms=synonyms)


def without_false_boxes(part: Part) -> Part:
    """Keep only the labels, if the boxes cannot be in the units that their format prescribes."""
    x0, y0, x1, y1 = map(pl.col, BOX)
    reach = pl.max_horizontal(x1, y1)
    faults = part.objects.select(
        (reach > 1 + _OVERHANG).mean().alias("lie outside their images"),
        ((x1 < x0) | (y1 < y0)).mean().alias("end before they begin"),
        (reach < _FIRST_PIXELS).mean().alias("lie within their images' first pixels"),
    )
    for fault, share in faults.row(0, named=True).items():
        if share and share > _MOST_MISFITS:
            note(
                f"{share:.0%} of the {part.format} boxes {fault}, so only the labels are used. "
                "Check whether they are pixels or fractions, and corners or sizes."
            )
            nothing = dict.fromkeys((*BOX, "area"), pl.lit(None, pl.Float64))
            return replace(part, objects=part.objects.with_columns(**nothing))
    return part

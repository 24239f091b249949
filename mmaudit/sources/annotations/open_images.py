"""Open Images: boxes, verified image-level labels, and the names of its class codes."""

from collections.abc import Sequence

import polars as pl

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.sources.annotations.part import BOX, IMAGES, LABELS, Part, object_table
from mmaudit.sources.schemas import conform
from mmaudit.sources.tables import Table, read_table

_SIDES = ("XMin", "YMin", "XMax", "YMax")
_COLUMNS = ("ImageID", "LabelName", "DisplayName", "Source", "Confidence", "IsGroupOf", *_SIDES)
_CODE = r"^/[mg]/"


def open_images_parts(locations: Sequence[Location]) -> list[Part]:
    tables = [
        read_table(location, _COLUMNS, unnamed=("LabelName", "DisplayName"), only_expected=True)
        for location in locations
    ]
    names: dict[str, str] = {}
    for table in tables:
        if not table.find("ImageID"):
            codes = table.text(table.require("class codes", "LabelName")).str.strip_chars()
            if not table.find("DisplayName") or not codes.str.contains(_CODE).any():
                table.require("the image", "ImageID")
            display = table.text(table.require("class names", "DisplayName"))
            listed = zip(codes, display.str.strip_chars(), strict=True)
            names |= {code: name for code, name in listed if name}
    return [_part(table, names) for table in tables if table.find("ImageID")]


def _part(table: Table, names: dict[str, str]) -> Part:
    id_column = table.require("the image", "ImageID")
    label_column = table.require("the class", "LabelName")
    ids, labels = table.ids(id_column), table.ids(label_column)
    table.refuse(ids.is_null(), id_column, "is empty. Fill it in.")
    table.refuse(labels.is_null(), label_column, "is empty. Fill it in.")
    rows = pl.DataFrame({"id": ids, "category": labels.replace(names) if names else labels})
    has_boxes = table.find("XMin") is not None
    unnamed = rows["category"].str.contains(_CODE)
    # Image-level labels also use thousands of classes that the short list of names leaves out.
    if unnamed.all() or (has_boxes and unnamed.any()):
        raise MmauditError(
            f"{table.name} has class codes with no name, such as {labels.filter(unnamed)[0]}. "
            "Give Open Images' class descriptions as another --annotations."
        )
    if has_boxes:
        sides = [table.numbers(table.require("the box", side)) for side in _SIDES]
        rows = rows.with_columns(**dict(zip(BOX, sides, strict=True)), present=True)
    else:
        confidence = table.numbers(table.require("boxes or verified labels", "Confidence", "XMin"))
        rows = rows.with_columns(
            present=confidence.replace_strict({0: False, 1: True}, default=None)
        )
    if column := table.find("IsGroupOf"):
        rows = rows.with_columns(crowd=table.numbers(column) == 1)
    if column := table.find("Source"):
        unnamed |= table.text(column).str.to_lowercase().eq_missing("machine")  # not verified
    images = pl.DataFrame({"id": ids.unique(maintain_order=True)})
    rows = rows.filter(~unnamed).join(
        images.with_row_index("image"), on="id", maintain_order="left"
    )
    return Part(
        "Open Images",
        conform(images.with_columns(file_name="id"), IMAGES),
        objects=object_table(rows.filter("present")),
        negatives=conform(rows.filter(~pl.col("present")), LABELS),
    )

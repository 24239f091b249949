"""Pascal VOC, with a file for each image, and CVAT's one file for all."""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import polars as pl

from mmaudit.errors import MmauditError
from mmaudit.sources.annotations.part import (
    IMAGES,
    VOC_CLASSES,
    Part,
    boxed_objects,
    covered_by,
    object_table,
)
from mmaudit.sources.schemas import conform

_Object = tuple[str | None, list[str | None]]
_Image = tuple[str | None, str, str | None, str | None, list[_Object]]


def xml_part(files: Iterable[tuple[str, bytes]], classes: Sequence[str]) -> Part:
    """From (name, content) pairs."""
    listed: list[tuple[object, ...]] = []
    boxes: list[tuple[object, ...]] = []
    declared, is_voc, format = list(classes), True, "VOC"
    for name, content in files:
        try:
            root = ElementTree.fromstring(content)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise MmauditError(f"{name} is not valid XML ({error}). Correct it.") from None
        if root.tag == "annotations":
            format = "CVAT"
            declared += [label.text or "" for label in root.iterfind("meta//labels/label/name")]
        elif root.tag != "annotation":
            raise MmauditError(f"{name} is XML, but not VOC's or CVAT's. Move it away.")
        is_voc = is_voc and "VOC" in root.findtext("source/database", "")
        found = _cvat_images(root) if root.tag == "annotations" else [_voc_image(root, name)]
        for image_id, file_name, width, height, objects in found:
            for category, box in objects:
                if not category:
                    raise MmauditError(f"{name} has an object without a name. Name it.")
                boxes.append((len(listed), category.strip(), *(_number(v, name) for v in box)))
            listed.append(
                (image_id, file_name.strip(), _number(width, name), _number(height, name))
            )
    schema = {"id": pl.String, "file_name": pl.String, "width": pl.Float64, "height": pl.Float64}
    images = conform(pl.DataFrame(listed, schema, orient="row"), IMAGES)
    table = object_table(boxed_objects(boxes), images)
    covered = [name.strip() for name in declared] or covered_by(
        table["category"], VOC_CLASSES, is_voc
    )
    return Part(format, images, table, covered=covered)


def _voc_image(root: Element, name: str) -> _Image:
    sides = ("xmin", "ymin", "xmax", "ymax")
    objects = [
        (found.findtext("name"), [found.findtext(f"bndbox/{side}") for side in sides])
        for found in root.iterfind("object")
    ]
    # The XML file's own name is what VOC's tools go by: <filename> is often stale.
    stem = name.replace("\\", "/").rpartition("/")[2].rpartition(".")[0]
    written = root.findtext("filename", "").strip()
    file_name = written if written.rpartition(".")[0] == stem else stem
    return (
        (written if written != file_name else None) or stem,
        file_name,
        root.findtext("size/width"),
        root.findtext("size/height"),
        objects,
    )


def _cvat_images(root: Element) -> Iterator[_Image]:
    for image in root.iterfind("image"):
        objects = [
            (shape.get("label"), [shape.get(side) for side in ("xtl", "ytl", "xbr", "ybr")])
            for shape in image
        ]
        yield None, image.get("name", ""), image.get("width"), image.get("height"), objects


def _number(text: str | None, name: str) -> float | None:
    if not text or text.isspace():
        return None
    try:
        return float(text.replace(",", "."))  # some tools follow the locale
    except ValueError:
        raise MmauditError(f"{name}: {text[:40]!r} is not a number. Correct it.") from None

"""YOLO: a text file of boxes for each image, and a list of class names."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import msgspec
import polars as pl

from mmaudit.errors import MmauditError
from mmaudit.sources.annotations.part import IMAGES, Part, boxed_objects, conform, object_table

_CLASS_LISTS = ("*.names", "classes.txt", "labels.txt", "_darknet.labels", "*.yaml", "*.yml")
_NOT_LABELS = {"classes", "labels", "train", "val", "valid", "test", "readme", "license"}


class _Settings(msgspec.Struct):
    names: list[str | int] | dict[int, str | int] = []


def read_classes(name: str, content: bytes) -> list[str]:
    """From a list with a name on each line, or from the `names` of a YAML file."""
    text = _text(name, content)
    if not name.lower().endswith((".yaml", ".yml")):
        return [line.strip() for line in text.rstrip().splitlines()]
    import yaml

    try:
        names = msgspec.convert(yaml.load(text, yaml.BaseLoader), _Settings, strict=False).names
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise MmauditError(f"{name} is not a YOLO dataset file ({error}). Correct it.") from None
    if isinstance(names, dict):
        if sorted(names) != list(range(len(names))):
            raise MmauditError(f"{name}: `names` must be numbered from 0, with no gaps.")
        names = [names[number] for number in range(len(names))]
    return [str(name).strip() for name in names]


def label_files(folder: Path) -> list[Path]:
    found = [
        path
        for path in sorted(folder.rglob("*.txt"))
        if not path.name.startswith(".") and path.name.split(".")[0].lower() not in _NOT_LABELS
    ]
    # Beside a `labels` folder, text files are lists of images.
    return [path for path in found if "labels" in path.relative_to(folder).parts] or found


def yolo_part(
    folder: Path, files: Sequence[Path], classes: Sequence[str], read: Callable[[Path], bytes]
) -> Part:
    classes = classes or _nearby_classes(folder, read)
    boxes = []
    for number, path in enumerate(files):
        for line_number, line in enumerate(_text(str(path), read(path)).splitlines(), 1):
            if not line.strip():
                continue
            try:
                kind, *values = map(float, line.split())
                box = _box(values)
            except ValueError:
                raise MmauditError(
                    f"{path}, line {line_number}: {line[:60]!r} is not a class number and a box. "
                    "Correct it, or move the file away."
                ) from None
            if not (kind.is_integer() and 0 <= kind < len(classes) and classes[int(kind)]):
                raise MmauditError(
                    f"{path}, line {line_number}: class {kind:g} is not among the {len(classes)} "
                    "names. Give the right list of names as another --annotations."
                )
            boxes.append((number, classes[int(kind)], *box))
    images = conform(pl.DataFrame({"file_name": _image_names(folder, files)}), IMAGES)
    return Part(
        "YOLO", images, object_table(boxed_objects(boxes)), covered=[*filter(None, classes)]
    )


def _box(values: list[float]) -> tuple[float, float, float, float]:
    xs, ys = values[::2], values[1::2]
    if len(values) >= 6 and len(xs) == len(ys):  # a polygon
        return min(xs), min(ys), max(xs), max(ys)
    x, y, width, height = values[:4]
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _image_names(folder: Path, files: Sequence[Path]) -> list[str]:
    """Stems, with their folders only where the stem alone would not tell images apart."""
    uses = Counter(path.stem for path in files)
    names = []
    for path in files:
        parts = path.relative_to(folder).parent.parts if uses[path.stem] > 1 else ()
        names.append(
            str(PurePosixPath(*("images" if p == "labels" else p for p in parts), path.stem))
        )
    return names


def _nearby_classes(folder: Path, read: Callable[[Path], bytes]) -> list[str]:
    for place in (folder, *folder.resolve().parents[:2]):
        paths = [path for pattern in _CLASS_LISTS for path in sorted(place.glob(pattern))]
        lists = {
            tuple(names): path for path in paths if (names := read_classes(str(path), read(path)))
        }
        if len(lists) > 1:
            raise MmauditError(
                f"{' and '.join(map(str, lists.values()))} list different classes. "
                "Give the right one as another --annotations."
            )
        if lists:
            return list(next(iter(lists)))
    raise MmauditError(
        f"{folder} holds YOLO labels, but no names for their classes. "
        "Give the .names, classes.txt or data.yaml file as another --annotations."
    )


def _text(name: str, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MmauditError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None

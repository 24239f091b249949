import io
import json
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pytest
from PIL import Image

import mmaudit
from mmaudit.command import Input, Location, Output, Result, command
from mmaudit.runs import Counts, ImageColumn, TableRecord, new_run

OBJECTS = ["dog", "cat", "car", "bus", "chair", "bed", "pizza", "kite"]


class Photos:
    """A folder of small photos of noise, each with three annotated objects."""

    def __init__(self, folder, number=8):
        self.folder, self.annotations = folder / "photos", folder / "instances.json"
        self.folder.mkdir(parents=True)
        self.names = [f"{n}.{'png' if n % 2 else 'jpg'}" for n in range(number)]
        for n, name in enumerate(self.names):
            noise = np.random.default_rng(n).integers(256, size=(16, 16, 3), dtype=np.uint8)
            Image.fromarray(noise).save(self.folder / name)
        boxes = [(n, (n + step) % len(OBJECTS)) for n in range(number) for step in range(3)]
        size = {"width": 16, "height": 16}
        coco = {
            "images": [{"id": n, "file_name": name} | size for n, name in enumerate(self.names)],
            "categories": [{"id": n, "name": name} for n, name in enumerate(OBJECTS)],
            "annotations": [
                {"id": k, "image_id": n, "category_id": c, "bbox": [0, 0, 9, 9], "area": 81}
                for k, (n, c) in enumerate(boxes)
            ],
        }
        self.annotations.write_text(json.dumps(coco))
        self.data = {name: (self.folder / name).read_bytes() for name in self.names}

    def pixels(self, name):
        return Image.open(io.BytesIO(self.data[name])).tobytes()

    def pope(self, output, size=8):
        options = {"annotations": self.annotations, "images": self.folder, "size": size}
        return mmaudit.build_pope(output=output, **options).run


@pytest.fixture
def photos(tmp_path):
    return Photos(tmp_path / "inputs")


@dataclass(frozen=True)
class Made(Result):
    figures: dict

    def summary(self):
        return self.figures

    def describe(self):
        return ""


@command
def make_rows(plan: Annotated[Any, Input("")], *, output: Annotated[Location, Output()]) -> Made:
    rows, kind, columns, images, figures, source = plan()
    with new_run(output) as run:
        if isinstance(rows, list):
            name = "rows.jsonl"
            run.file(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        else:
            name = "rows.parquet"
            rows.to_parquet(run.file(name))
        table = TableRecord("rows", name, "data", [ImageColumn(column) for column in columns])
        run.declare(kind, table, images=images)
        run.add_input("data", source, "0" * 64)
        result = Made(figures, run=run.path)
        run.finish(result, counts=Counts(len(rows), 0, 0), report="")
    return result


@pytest.fixture
def run_of(tmp_path, photos):
    """Makes a run that holds `rows`: dicts, or a dataset of `datasets`."""

    def make(rows, kind="rows", columns=(None,), images=photos.folder, figures=None, source="in"):
        plan = (rows, kind, columns, images, figures or {}, source)
        return make_rows(lambda: plan, output=tmp_path / "run").run

    return make

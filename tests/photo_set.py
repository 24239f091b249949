import json
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

import mmaudit

OBJECTS = ["dog", "cat", "car", "bus", "chair", "bed", "pizza", "kite"]

CLEANING = """\
name: chat
version: 1.10
steps:
  clean:
    command: clean-instructions
    data: chat.jsonl
    annotations: instances.json
    images: photos
"""


@dataclass
class PhotoSet:
    """Eight photos, their annotations, and a row of instructions about each."""

    folder: Path

    def __post_init__(self):
        self.images = self.folder / "photos"
        self.annotations = self.folder / "instances.json"
        self.data = self.folder / "chat.jsonl"
        self.images.mkdir(parents=True)
        numbers = range(len(OBJECTS))
        for n in numbers:
            self.paint(f"{n}.bmp", n)
        boxes = [(n, (n + step) % len(OBJECTS)) for n in numbers for step in range(3)]
        coco = {
            "images": [
                {"id": n, "file_name": f"{n}.bmp", "width": 8, "height": 8} for n in numbers
            ],
            "categories": [{"id": n, "name": name} for n, name in enumerate(OBJECTS)],
            "annotations": [
                {"id": k, "image_id": n, "category_id": c, "bbox": [0, 0, 6, 6], "area": 36}
                for k, (n, c) in enumerate(boxes)
            ],
        }
        self.annotations.write_text(json.dumps(coco))
        self.rows = [
            self.row(n, f"There is a {name} in the picture.") for n, name in enumerate(OBJECTS)
        ]
        self.rows[1] = self.row(1, "There is a kite in the picture.")  # dropped
        self.rows[2] = self.row(2, "There is a car in the picture. A dog sits beside it.")  # edited
        self.save()

    @staticmethod
    def row(n, answer):
        turns = [
            {"from": "human", "value": "<image>\nDescribe it."},
            {"from": "gpt", "value": answer},
        ]
        return {"id": f"r{n}", "image": f"{n}.bmp", "conversations": turns}

    def paint(self, name, shade):
        Image.new("RGB", (8, 8), (shade, 0, 0)).save(self.images / name)

    def save(self):
        self.data.write_text("".join(json.dumps(row) + "\n" for row in self.rows))

    def pipeline(self, text=CLEANING):
        path = self.folder / "pipeline.yaml"
        path.write_text(text)
        return path

    def release(self, output, text=CLEANING):
        return mmaudit.run(self.pipeline(text), output=output).run

    def clean(self, output, **options):
        options = {"annotations": self.annotations, "images": self.images} | options
        return mmaudit.clean_instructions(self.data, output=output, **options).run

"""Writing pairs as TRL and LLaMA-Factory read them."""

import hashlib
import io
import json
from contextlib import ExitStack, suppress
from typing import Any

import msgspec

from mmaudit.command import Location
from mmaudit.errors import MmauditError
from mmaudit.instructions.preferences.pairing import Message, Pair
from mmaudit.runs import ImageColumn, Run, TableRecord
from mmaudit.sources.annotations import Annotations
from mmaudit.sources.conversations import EmbeddedImage, image_references
from mmaudit.sources.corpus.row_images import inline

_SPEAKERS = {"system": "system", "user": "human", "assistant": "gpt"}
_DATASET_INFO = {
    "mmaudit_preferences": {
        "file_name": "llama_factory.jsonl",
        "formatting": "sharegpt",
        "ranking": True,
        "columns": {
            "messages": "conversations",
            "chosen": "chosen",
            "rejected": "rejected",
            "images": "images",
        },
    }
}


def trl_row(pair: Pair, images: list[str]) -> dict[str, Any]:
    def message(role: str, text: str, pictures: int = 0) -> dict[str, Any]:
        parts = [{"type": "image"}] * pictures
        return {"role": role, "content": [*parts, {"type": "text", "text": text}]}

    return {
        "images": images,
        "prompt": [message(*turn) for turn in _with_images(pair.prompt, len(images))],
        "chosen": [message("assistant", pair.chosen)],
        "rejected": [message("assistant", pair.rejected)],
    }


def llama_factory_row(pair: Pair, images: list[str]) -> dict[str, Any]:
    return {
        "conversations": [
            {"from": _SPEAKERS[role], "value": "<image>" * pictures + text}
            for role, text, pictures in _with_images(pair.prompt, len(images))
        ],
        "chosen": {"from": "gpt", "value": pair.chosen},
        "rejected": {"from": "gpt", "value": pair.rejected},
        "images": images,
    }


def _with_images(prompt: list[Message], images: int) -> list[tuple[str, str, int]]:
    first_question = int(prompt[0][0] == "system")
    return [(*turn, images if n == first_question else 0) for n, turn in enumerate(prompt)]


_LAYOUTS = {"trl": trl_row, "llama_factory": llama_factory_row}


class LayoutWriter:
    """Both layouts, line for line. Images that rows hold are saved in the run, once each."""

    def __init__(
        self, run: Run, stack: ExitStack, annotations: Annotations, image_field: str | None
    ) -> None:
        self._run, self._image_field = run, image_field
        self._files = {n: stack.enter_context(run.file(f"{n}.jsonl").open("wb")) for n in _LAYOUTS}
        self._file_names = annotations.images["file_name"]
        self._are_embedded: set[bool] = set()

    def write(self, pair: Pair, numbers: list[int]) -> None:
        """`numbers` are the annotations' for the row's images, which may have only ids."""
        references = list(map(inline, image_references(pair.conversation.row, self._image_field)))
        images = [self._saved(r) if isinstance(r, EmbeddedImage) else r for r in references]
        if all(map(str.isdigit, images)):
            names = zip(numbers, pair.conversation.images, strict=False)
            images = [self._file_names[number] or name for number, name in names]
        self._are_embedded |= {isinstance(r, EmbeddedImage) for r in references} or {False}
        if len(self._are_embedded) > 1:
            raise MmauditError(
                f"By row {pair.row} (counting from 0), some images are embedded and others are "
                "named by path. Split the rows into two files."
            )
        for name, layout in _LAYOUTS.items():
            self._files[name].write(msgspec.json.encode(layout(pair, images)) + b"\n")

    def declare(self, images: Location | None) -> None:
        self._run.file("dataset_info.json").write_text(json.dumps(_DATASET_INFO, indent=2) + "\n")
        tables = (
            TableRecord(
                name, f"{name}.jsonl", "data", [ImageColumn("images")], source_rows="pairs.parquet"
            )
            for name in _LAYOUTS
        )
        root = self._run.path if True in self._are_embedded else images
        self._run.declare("rows", *tables, images=root)

    def _saved(self, image: EmbeddedImage) -> str:
        from PIL import Image

        suffix = "bin"
        with suppress(Exception):  # what cannot be opened is still copied as it is
            suffix = str(Image.open(io.BytesIO(image.data)).format).lower()
        name = f"images/{hashlib.sha256(image.data).hexdigest()[:32]}.{suffix}"
        if not (path := self._run.file(name)).exists():
            path.write_bytes(image.data)
        return name

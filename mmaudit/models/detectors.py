"""From a detector's name to its files and labels. Nothing here imports torch."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mmaudit.errors import MmauditError
from mmaudit.models.hub_files import HubRepository, weights_sha256
from mmaudit.runs import ModelRecord
from mmaudit.sources.annotations.part import COCO_CLASSES
from mmaudit.sources.files import local_path

LOWEST_SCORE = 0.01
"""Weaker boxes are not kept."""
SAME_BOX = 0.5
"""Of two boxes with one label and a larger intersection over union, the weaker is dropped."""

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_PREPROCESSING = ("preprocessor_config.json", "processor_config.json")
_TOKENIZER = (
    "added_tokens.json merges.txt special_tokens_map.json tokenizer.json tokenizer_config.json "
    "vocab.json vocab.txt"
)
_OPEN_VOCABULARY = ("owlvit", "owlv2", "grounding-dino", "mm-grounding-dino", "omdet-turbo")
_NAME_FORMS = (
    "Pass a transformers object detector: a Hub repository (facebook/detr-resnet-50, "
    "google/owlvit-base-patch32) or a local folder."
)
_NO_LABEL = re.compile(r"n/?a|none|_*background_*|label_\d+|", re.I)
# COCO numbered these classes and never labelled them, so a model that lists them cannot see them.
_NEVER_LABELLED = (
    "street sign,hat,shoe,eye glasses,plate,mirror,window,desk,door,blender,hair brush"
)


@dataclass(frozen=True)
class DetectorModel:
    name: str
    folder: Path
    commit: str | None
    weights_sha256: str
    config: dict[str, Any]
    preprocessing: dict[str, Any]

    @property
    def is_open(self) -> bool:
        """Whether it finds whatever a text names, rather than a fixed list of labels."""
        return self.config["model_type"] in _OPEN_VOCABULARY

    @property
    def labels(self) -> list[str]:
        """What a detector with a fixed list was trained to find."""
        listed = dict.fromkeys(map(str, self.config.get("id2label", {}).values()))
        labels = [label for label in listed if not _NO_LABEL.fullmatch(label)]
        is_coco = set(labels) <= {*COCO_CLASSES, *_NEVER_LABELLED.split(",")}
        if is_coco and len(labels) > len(COCO_CLASSES):
            return [label for label in labels if label in COCO_CLASSES]
        return labels

    def identity(self) -> dict[str, Any]:
        """All that decides a detection. The name does not: a local copy shares the store's."""
        return {
            "format": "mmaudit-detections",
            "format_version": 1,
            "config": self.config,
            "weights_sha256": self.weights_sha256,
            "preprocessing": self.preprocessing,
            "lowest_score": LOWEST_SCORE,
            "same_box": SAME_BOX,
        }

    @property
    def key(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.identity(), order="sorted")).hexdigest()[:16]

    def record(self, role: str) -> ModelRecord:
        revision = self.commit or f"sha256:{self.weights_sha256}"
        return ModelRecord(role, self.name, revision, self.preprocessing)


def find_detector(name: str) -> DetectorModel:
    """Find a detector, and download it if need be. `REPOSITORY@REVISION` pins one."""
    folder, commit = local_path(name), None
    if not folder.is_dir():
        folder = _download(name)
        commit = folder.name
    config = _detector_config(name, folder / _CONFIG)
    preprocessing = next((folder / f for f in _PREPROCESSING if (folder / f).is_file()), None)
    if not (folder / _WEIGHTS).is_file() or preprocessing is None:
        raise _incomplete(name)
    sha256 = weights_sha256(folder / _WEIGHTS, on_hub=commit is not None)
    model = DetectorModel(name, folder, commit, sha256, config, _read(name, preprocessing))
    if not model.is_open and not model.labels:
        raise MmauditError(f"{name} does not name its classes. Fill in id2label in its {_CONFIG}.")
    return model


def _download(name: str) -> Path:
    repository, _, revision = name.partition("@")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository, re.ASCII):
        raise MmauditError(f"The detector {name} is no folder or repository. {_NAME_FORMS}")
    hub = HubRepository(repository, revision or None)
    if hub.has(_CONFIG) is False:
        raise MmauditError(
            f"The Hub has no model {name}, or it is private and needs `hf auth login`. "
            + _NAME_FORMS
        )
    config = _detector_config(name, hub.download(_CONFIG))
    is_open = config["model_type"] in _OPEN_VOCABULARY
    is_whole = hub.cached(_WEIGHTS) and any(map(hub.cached, _PREPROCESSING))
    if not is_whole:
        if hub.has(_WEIGHTS) is False:
            raise _incomplete(name)
        for file in (*(_TOKENIZER.split() if is_open else ()), *_PREPROCESSING):
            if hub.has(file) is not False:
                hub.download(file)
    return hub.download(_WEIGHTS).parent


def _detector_config(name: str, path: Path) -> dict[str, Any]:
    config = _read(name, path)
    architectures = str(config.get("architectures"))
    is_detector = "ObjectDetection" in architectures or config.get("model_type") in _OPEN_VOCABULARY
    if not is_detector or "model_type" not in config:
        raise MmauditError(f"{name} is not an object detector. {_NAME_FORMS}")
    return config


def _read(name: str, path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        raise MmauditError(f"{name} has no readable {path.name}. {_NAME_FORMS}") from None


def _incomplete(name: str) -> MmauditError:
    return MmauditError(
        f"{name} needs {_WEIGHTS} and {_PREPROCESSING[0]}; pickled weights can run code, and are "
        "not loaded. Call save_pretrained on the model and its processor, and pass that folder."
    )

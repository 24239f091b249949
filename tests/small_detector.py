"""The real DETR at a small input size, and scikit-image's free photos for it to look at."""

import json

import numpy as np
import pytest
from PIL import Image
from skimage import data

from mmaudit.models.detectors import find_detector

DETR = "facebook/detr-resnet-50"


@pytest.fixture(scope="session")
def small_detector(tmp_path_factory):
    model, folder = find_detector(DETR), tmp_path_factory.mktemp("detector")
    for name in ("config.json", "model.safetensors"):
        (folder / name).symlink_to(model.folder / name)
    size = {"size": {"shortest_edge": 256, "longest_edge": 800}}
    (folder / "preprocessor_config.json").write_text(json.dumps(model.preprocessing | size))
    return str(folder)


@pytest.fixture(scope="session")
def real_photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real-photos")
    cup = np.pad(data.coffee(), ((0, 0), (100, 100), (0, 0)))
    photos = {"cat": data.chelsea(), "cup": data.coffee(), "cups": np.hstack([cup, cup])}
    for name, pixels in photos.items():
        Image.fromarray(pixels).save(folder / f"{name}.png")
    (folder / "broken.png").write_bytes(b"no image")
    return folder

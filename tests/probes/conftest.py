import json

import pytest

from tests.chat_server import serving_chat
from tests.tiny_models import write_llm, write_pictures


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("MMAUDIT_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving_chat() as running:
        yield running


@pytest.fixture(scope="session")
def tiny_llm(tmp_path_factory, tiny_vlm):
    return str(write_llm(tmp_path_factory.mktemp("tiny-llm"), tiny_vlm))


@pytest.fixture
def annotations(tmp_path):
    names = ["cat", "dog", "kite", "pizza", "clock", "train", "zebra", "vase"]
    write_pictures(tmp_path / "images", range(8))
    boxes = [
        {"id": 3 * n + k, "image_id": n, "category_id": (n + k) % 8, "bbox": [0, 0, 30, 30]}
        for n in range(8)
        for k in range(3)
    ]
    coco = {
        "images": [{"id": n, "file_name": f"{n}.png", "width": 64, "height": 48} for n in range(8)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
        "annotations": boxes,
    }
    (tmp_path / "instances.json").write_text(json.dumps(coco))
    return tmp_path / "instances.json"

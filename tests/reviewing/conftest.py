import json
import shutil
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

import mmaudit
from mmaudit.demonstration import SMALL_CLIP_MODEL, SMALL_SSL_MODEL
from mmaudit.reviewing.kinds import open_findings
from mmaudit.reviewing.server import ReviewServer
from mmaudit.reviewing.session import Session
from mmaudit.runs.decisions import Decision, PairQuestion, save_decisions

HOSTILE = '=1+1 <img src=x onerror="window.hacked=1">\'{{7*7}}&amp;.'


@dataclass
class Mined:
    """Four photos and a run of their six pairs. The last photo has a hostile name."""

    run: Path
    photos: Path
    names = ("a.jpg", "b.png", "c.jpg", f"{HOSTILE}.png")

    @property
    def pairs(self):
        return pl.read_parquet(self.run / "pairs.parquet").select("id_a", "id_b").rows()

    def decide(self, a, b, verdict, *question):
        hashes = dict(pl.read_parquet(self.run / "images.parquet").select("id", "sha256").rows())
        about = {"sha256_a": hashes[a], "sha256_b": hashes[b]}
        asked = PairQuestion(question[0], question[1:3], question[3]) if question else None
        save_decisions(self.run, [Decision.now("pair", verdict, about, asked)])

    def mine(self):
        models = {"clip_model": SMALL_CLIP_MODEL, "ssl_model": SMALL_SSL_MODEL}
        mmaudit.mine_blind_pairs(
            self.photos, output=self.run, clip_min=-1, ssl_max=1, precision="fp32", **models
        )

    def annotate(self):
        """a has a dog on the left, b one on the right, and c two dogs and a kite."""
        boxes = [(0, 0, 5), (1, 0, 65), (2, 0, 5), (2, 0, 65), (2, 1, 35)]
        coco = {
            "images": [
                {"id": n, "file_name": name, "width": 100, "height": 100}
                for n, name in enumerate(self.names[:3])
            ],
            "categories": [{"id": 0, "name": "dog"}, {"id": 1, "name": "kite"}],
            "annotations": [
                {"id": k, "image_id": n, "category_id": c, "bbox": [x, 0, 30, 30], "area": 900}
                for k, (n, c, x) in enumerate(boxes)
            ],
        }
        path = self.run.parent / "instances.json"
        path.write_text(json.dumps(coco))
        return path


@pytest.fixture(scope="session")
def mined_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mined")
    mined = Mined(folder / "run", folder / "photos")
    mined.photos.mkdir()
    for name, colour in zip(mined.names, ("red", "lime", "blue", "yellow"), strict=True):
        exif = Image.Exif()
        exif[0x0112] = 6 if name == "c.jpg" else 1  # c is stored on its side
        Image.new("RGB", (64, 48), colour).save(mined.photos / name, exif=exif)
    mined.mine()
    return mined


@pytest.fixture
def mined(mined_once, tmp_path):
    return Mined(shutil.copytree(mined_once.run, tmp_path / "pairs"), mined_once.photos)


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


class Served:
    def __init__(self, server):
        self.url, self.port, self.prefix = server.url, server.server_address[1], server.prefix

    def request(self, path, body=None, headers=None, prefix=None):
        connection = HTTPConnection("127.0.0.1", self.port)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        target = (self.prefix if prefix is None else prefix) + path
        connection.request("GET" if body is None else "POST", target, data, headers or {})
        response = connection.getresponse()
        return response.status, response.read()

    def get(self, path):
        status, body = self.request(path)
        assert status == 200, body
        return body if "pictures" in path else json.loads(body)

    def decide(self, number, verdict):
        assert self.request(f"findings/{number}", {"verdict": verdict}) == (200, b"")


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def serve(run, images=None, annotations=None):
            server = ReviewServer(Session(run, open_findings(run, images, annotations)))
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return Served(server)

        yield serve

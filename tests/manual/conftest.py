import re
import shutil
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
import urllib3

from mmaudit.mentions import sight
from mmaudit.reviewing.server import ReviewServer
from tests.chat_server import serving_chat
from tests.manual.networks import write_cache
from tests.manual.reader import Reader
from tests.manual.workspace import EARLIER_RUNS, write_workspace

# Read on import, since the other tests turn it off.
_DEFAULT_DETECTOR = sight.DEFAULT_DETECTOR


@dataclass
class Common:
    """What all pages share."""

    models: Path
    store: Path
    files: Path
    has_runs: bool = False


@pytest.fixture(scope="session")
def common(tmp_path_factory, tiny_ssl, tiny_vlm):
    folder = tmp_path_factory.mktemp("manual")
    write_workspace(folder / "files")
    models = write_cache(folder / "models", tiny_ssl, tiny_vlm)
    return Common(models, folder / "store", folder / "files")


@pytest.fixture
def follow(request, common, cli, tmp_path, monkeypatch):
    """Runs examples in a new copy of the workspace, with the servers that they name."""

    def follow(examples):
        from huggingface_hub import constants

        text, addresses = "\n".join(example.text for example in examples), {"chat": chat.url}
        # The cluster outlives this test, so it starts before the environment is changed.
        if re.search(r"executor\W+ray", text):
            addresses["ray"] = request.getfixturevalue("ray_cluster")
        # With any address, even a wrong one, no command starts a Ray of its own.
        monkeypatch.setenv("RAY_ADDRESS", addresses.get("ray", "none"))
        if "s3://" in text:
            bucket = request.getfixturevalue("bucket")
            bucket.files.put(str(common.files / "clone/photos"), bucket / "photos", recursive=True)
            addresses["bucket"] = bucket / ""
        hub = request.getfixturevalue("hub")  # which also lets no other host be looked up
        if "hf://" in text:
            photos = (common.files / "clone/photos").iterdir()
            hub.add("ada/NAME", {path.name: path.read_bytes() for path in photos})
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(common.models))
        monkeypatch.setattr(sight, "DEFAULT_DETECTOR", _DEFAULT_DETECTOR)
        monkeypatch.setenv("MMAUDIT_STORE", str(common.store))
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        if not common.has_runs:
            monkeypatch.chdir(common.files / "clone")
            for line in EARLIER_RUNS:
                Reader(cli, common.files, addresses).shell(line)
            # With these vectors in `--store store`, no Ray worker has to load torch.
            shutil.copytree(common.store, "store")
            common.has_runs = True
        monkeypatch.chdir(shutil.copytree(common.files, tmp_path / "files") / "clone")
        Reader(cli, tmp_path / "files", addresses).follow(examples)

    with serving_chat() as chat:
        yield follow


@pytest.fixture(autouse=True)
def reviewer(monkeypatch):
    """Whenever `review` serves its page, accepts the first finding and stops it."""
    serve = ReviewServer.serve_forever

    def visit(server):
        try:
            choice = {"verdict": "accept"}
            if urllib3.request("GET", f"{server.url}findings").json()["kind"] == "pair":
                question = {"text": "Is it day?", "options": ["Yes", "No"], "pattern": "state"}
                choice["question"] = question
            reply = urllib3.request("POST", f"{server.url}findings/0", json=choice)
            assert reply.status == 200, reply.data
        finally:
            server.shutdown()

    def serve_one_visit(server, poll_interval):
        with ThreadPoolExecutor(1) as pool:
            visited = pool.submit(visit, server)
            serve(server, 0.01)
        visited.result()

    monkeypatch.setattr(ReviewServer, "serve_forever", serve_one_visit)
    monkeypatch.setattr(webbrowser, "open", lambda url: None)

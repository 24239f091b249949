import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from mmaudit.cli import main
from mmaudit.mentions import sight
from tests import tiny_models
from tests.photo_set import PhotoSet

pytest_plugins = [
    "tests.hub_server",
    "tests.ray_cluster",
    "tests.s3_server",
    "tests.small_detector",
]

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep tests out of the user's own store, and point subprocesses at this checkout."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMAUDIT_STORE", str(tmp_path_factory.mktemp("store")))
        patch.setenv("MMAUDIT_MIRROR", str(tmp_path_factory.mktemp("mirror")))
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        # Tests of the detector name it. The others paint images in which there is nothing to see.
        patch.setattr(sight, "DEFAULT_DETECTOR", sight.NO_DETECTOR)
        yield


@pytest.fixture(scope="session")
def shared():
    """Third-party data that may not be redistributed; see docs/development.md."""
    data = ROOT.parent / "shared" / "data"
    if not data.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return data


@pytest.fixture
def inputs(tmp_path):
    return PhotoSet(tmp_path / "inputs")


class Cli:
    """Runs the command line in this process. A crash fails the test with its traceback."""

    def __call__(self, *arguments, status=0):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def error(self, *arguments):
        return self(*arguments, status=2).stderr


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    return str(tiny_models.write_open_clip(tmp_path_factory.mktemp("tiny-clip")))


@pytest.fixture(scope="session")
def tiny_ssl(tmp_path_factory):
    return str(tiny_models.write_timm(tmp_path_factory.mktemp("tiny-ssl")))


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    return str(tiny_models.write_vlm(tmp_path_factory.mktemp("tiny-vlm")))

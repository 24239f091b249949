"""What users have stored must keep opening, and keep its id."""

import json
from pathlib import Path

import jsonschema
import pytest

import mmaudit
from manifests.generate import RECIPE, SAMPLE, SCHEMA, schema
from mmaudit.runs.dataset import open_dataset
from mmaudit.runs.publications import read_publications

STORED = Path(__file__).parent / "stored"
"""Written by format version 1. Never make it again: add another beside it."""


def test_the_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == schema(), "run `python -m manifests.generate`"


@pytest.mark.parametrize("path", [SAMPLE, STORED / "v1" / "manifest.json"])
def test_manifests_fit_the_schema(path):
    manifest = json.loads(path.read_text())
    jsonschema.validate(manifest, schema())
    del manifest["release"]["content_id"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(manifest, schema())


def test_the_sample_recipe_rebuilds_its_id(cli, tmp_path):
    built = cli.json("run", RECIPE, "-o", tmp_path / "sample")
    stored = json.loads(SAMPLE.read_text())["release"]
    assert (built["content_id"], built["rows"]) == (stored["content_id"], {"pairs": 7})
    assert cli.json("run", RECIPE, "-o", tmp_path / "sample")["steps"]["pairs"]["reused"]


def test_a_stored_release_opens_whole():
    release = STORED / "v1"
    verified = mmaudit.verify(release, images=STORED / "photos", content_id="771faf39d9b09121")
    assert (verified.failed, verified.checked_images) == (False, 3)
    dataset = open_dataset(release, STORED / "photos")
    rows = list(dataset.rows(dataset.tables[0], image_bytes=True))
    assert [row.source_row for row in rows] == [0, 2, 3]
    assert rows[1].images[0].data == (STORED / "photos" / "2.bmp").read_bytes()
    assert mmaudit.diff(release, release).counts["cleaned"]["unchanged"] == 3
    assert read_publications(release)[0].tag == "v1.10"


def test_a_stored_release_is_rebuilt_with_its_review(inputs, tmp_path):
    stored = open_dataset(STORED / "v1")
    inputs.rows = inputs.rows[:4]
    inputs.rows[0] = next(stored.values(stored.tables[0]))
    inputs.save()
    rebuilt = mmaudit.run(inputs.pipeline(), output=tmp_path / "v1", review=stored.run)
    assert "A dog sits" in (rebuilt.run / "cleaned.jsonl").read_text()


def test_a_later_format_is_refused(cli, tmp_path):
    (tmp_path / "manifest.json").write_text('{"format": "mmaudit-run", "format_version": 2}')
    assert "Upgrade mmaudit" in cli.error("verify", tmp_path)

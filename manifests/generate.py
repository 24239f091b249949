"""Write this folder's files again: `python -m manifests.generate`."""

import shutil
import tempfile
from pathlib import Path

import msgspec

import mmaudit
from mmaudit.runs.manifest import MANIFEST, Manifest, write_json

FOLDER = Path(__file__).parent
SCHEMA = FOLDER / "manifest.schema.json"
SAMPLE = FOLDER / "sample.json"
RECIPE = FOLDER.parent / "pipelines" / "sample.yaml"


def schema():
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(Manifest)


if __name__ == "__main__":
    write_json(SCHEMA, schema())
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(mmaudit.run(RECIPE, output=Path(folder, "release")).run / MANIFEST, SAMPLE)

"""Runs: the folder of tables, report and manifest that a command writes."""

from mmaudit.runs.declaration import ImageColumn, TableRecord
from mmaudit.runs.manifest import Counts, Manifest, ModelRecord, read_manifest
from mmaudit.runs.writer import SKIPPED_SCHEMA, Run, decisions_for, new_run

__all__ = [
    "SKIPPED_SCHEMA",
    "Counts",
    "ImageColumn",
    "Manifest",
    "ModelRecord",
    "Run",
    "TableRecord",
    "decisions_for",
    "new_run",
    "read_manifest",
]

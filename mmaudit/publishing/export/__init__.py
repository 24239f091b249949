"""Exporting a benchmark to an evaluation harness."""

from mmaudit.publishing.export.command import export

__all__ = ["export"]

"""Object annotations in any of the usual formats, merged into one set of tables."""

from mmaudit.sources.annotations.merged import Annotations
from mmaudit.sources.annotations.names import coco_ids
from mmaudit.sources.annotations.reader import read_annotations

__all__ = ["Annotations", "coco_ids", "read_annotations"]

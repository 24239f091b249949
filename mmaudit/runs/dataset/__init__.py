"""The one reader of the dataset that a run holds. A command declares it with `Run.declare`.

dataset = open_dataset(run)
for table in dataset.tables:
    for row in dataset.rows(table, image_bytes=True):
        row.values, row.images[0].sha256, row.images[0].data, row.source_row
content_id(dataset)
"""

from mmaudit.runs.dataset.content import content_id
from mmaudit.runs.dataset.images import ImageName, Images, RowImage
from mmaudit.runs.dataset.reader import Dataset, DatasetRow, open_dataset

__all__ = ["Dataset", "DatasetRow", "ImageName", "Images", "RowImage", "content_id", "open_dataset"]

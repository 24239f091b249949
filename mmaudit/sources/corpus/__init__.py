"""Image corpora: folders, tar shards, tables, files that name images, and `datasets` datasets."""

from mmaudit.sources.corpus.corpus import Corpus, ImageBytes, read_images
from mmaudit.sources.corpus.entries import CorpusOptions, total_size

__all__ = ["Corpus", "CorpusOptions", "ImageBytes", "read_images", "total_size"]

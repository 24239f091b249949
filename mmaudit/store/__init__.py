"""The store: vectors kept by image content, model and preprocessing."""

from mmaudit.store.cached_encoder import CachedEncoder, PrecisionChoice
from mmaudit.store.layout import open_store

__all__ = ["CachedEncoder", "PrecisionChoice", "open_store"]

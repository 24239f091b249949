"""Image encoders. Importing this package does not import torch; `models.encoder` does."""

from mmaudit.models.lookup import ImageModel, find_model

__all__ = ["ImageModel", "find_model"]

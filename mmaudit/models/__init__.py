"""Image encoders and chat models. Importing this package does not import torch."""

from mmaudit.models.lookup import ImageModel, find_model

__all__ = ["ImageModel", "find_model"]

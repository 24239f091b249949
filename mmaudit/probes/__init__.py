"""Audits that run a model, to learn whether it looked at the image."""

"""Readers for what users bring. None of them changes its input."""

"""Either side of a leakage check, read as rows with images and questions."""

from mmaudit.copies.sides.rows import WRAPPERS, Rows
from mmaudit.copies.sides.side import Side

__all__ = ["WRAPPERS", "Rows", "Side"]

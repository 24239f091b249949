"""Whether two image files show the same picture, judged by their pixels alone."""

from mmaudit.copies.pixels.alignment import alignments
from mmaudit.copies.pixels.comparison import compare
from mmaudit.copies.pixels.picture import Picture

__all__ = ["Picture", "same_picture"]


def same_picture(first: Picture, second: Picture) -> float | None:
    """The correlation of their detail if one is an edited copy of the other, else None."""
    scores = (compare(first, second, transform) for transform in alignments(first, second))
    return next((score for score in scores if score is not None), None)

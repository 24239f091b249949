"""The threshold join: every pair of vectors whose cosine is above a bound."""

from mmaudit.search.join import threshold_join
from mmaudit.search.tiles import Matches, Tile
from mmaudit.search.vectors import Rows, Vectors

__all__ = ["Matches", "Rows", "Tile", "Vectors", "threshold_join"]

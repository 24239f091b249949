"""CHAIR: how often captions name objects that are not in their images."""

from mmaudit.instructions.chair.command import score_chair
from mmaudit.instructions.chair.result import ChairScores

__all__ = ["ChairScores", "score_chair"]

"""Robot actions as tokens of a language model's vocabulary, and back."""

from mmaudit.actions.tokenizer import ActionTokenizer

__all__ = ["ActionTokenizer"]

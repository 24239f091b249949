"""Keeping transformers' own progress bars out of ours, and out of logs."""

from collections.abc import Iterator
from contextlib import contextmanager

import transformers


@contextmanager
def without_loading_bars() -> Iterator[None]:
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            transformers.logging.enable_progress_bar()

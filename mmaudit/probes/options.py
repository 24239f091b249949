"""Options that the probes spell the same way."""

from typing import Annotated

from mmaudit.command import Option

Tiles = Annotated[
    bool,
    Option("Let SmolVLM and its like cut images into tiles. Without, they are faster, see less."),
]

"""Options that every command which checks for leakage spells the same way."""

from typing import Annotated, Any

from mmaudit.command import Input, Location, Option

SMALL_ENCODER = "timm/vit_small_patch14_dinov2.lvd142m"

Against = Annotated[
    Any,
    Input(
        "A training set: an image folder, tar shards, a question or instruction file, or a "
        "dataset. Give it once for each.",
        many=True,
    ),
]
AgainstImages = Annotated[
    Location | None, Input("Root of the images that --against names by relative path.")
]
Genome = Annotated[
    Location | None, Input("Visual Genome's image_data.json, which gives its images' COCO ids.")
]
Model = Annotated[str, Option("The encoder that proposes copies. Pixels decide.")]

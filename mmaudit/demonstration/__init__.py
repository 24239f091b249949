"""The `demo` command."""

from dataclasses import dataclass
from typing import Annotated

from mmaudit.command import Location, Output, command
from mmaudit.demonstration.sample import write_sample
from mmaudit.pairs.command import mine_blind_pairs
from mmaudit.pairs.result import BlindPairs
from mmaudit.store import open_store, options

SMALL_CLIP_MODEL = "timm/vit_base_patch32_clip_224.openai"
SMALL_SSL_MODEL = "timm/vit_small_patch14_dinov2.lvd142m"
_CLIP_MIN = 0.9


@dataclass(frozen=True, kw_only=True)
class DemoPairs(BlindPairs):
    def describe(self) -> str:
        hardest = [
            f"  {a} and {b}: {clip:.3f} against {ssl:.3f}"
            for a, b, clip, ssl in self.pairs.head(3).iter_rows()
        ]
        return "\n".join(
            [
                super().describe(),
                *hardest,
                f"The demo uses small models and --clip-min {self.clip_min}, because so small a "
                "sample has few pairs above the usual 0.95.",
                "For your own images: mmaudit mine-blind-pairs FOLDER -o RUN",
            ]
        )


@command
def demo(
    *,
    output: Annotated[Location, Output()] = "mmaudit-demo",
    store: options.Store = None,
    device: options.Device = "auto",
) -> DemoPairs:
    """Mine blind pairs from a built-in sample, with small models.

    The first run downloads 700 MB of weights.
    """
    found = mine_blind_pairs(
        write_sample(open_store(store) / "sample"),
        output=output,
        clip_model=SMALL_CLIP_MODEL,
        ssl_model=SMALL_SSL_MODEL,
        clip_min=_CLIP_MIN,
        store=store,
        device=device,
    )
    assert isinstance(found, BlindPairs)
    return DemoPairs(**vars(found))

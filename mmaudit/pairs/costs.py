"""What mining costs after its first pass over the images, for the estimate."""

from mmaudit.estimates import Later, Stage
from mmaudit.executors import core_count
from mmaudit.pairs.screening import LEAST_SHARE
from mmaudit.pairs.sides import Search
from mmaudit.parallel import usable_cores
from mmaudit.store import CachedEncoder

# Seconds of one core, for each image and for each pair; see docs/search.md.
_SKETCH = 7e-5
_EXACT_PAIR, _APPROXIMATE_PAIR, _SCREENED_PAIR = 4.4e-10, 1.2e-10, 2.5e-8


def later_stages(clip: CachedEncoder, screen: CachedEncoder | None, search: Search) -> Later:
    def stages(total: int, left: int, pace: float) -> list[Stage]:
        pairs = total**2 / 2
        if screen is None:
            each = _APPROXIMATE_PAIR if search.approximate else _EXACT_PAIR
            return [
                Stage("Searching", total * _SKETCH / usable_cores() + pairs * each / core_count()),
                Stage("The second encoder, for images with a close neighbour", total * pace, False),
            ]
        from mmaudit.models.networks import operations

        whole_pass = total * pace * operations(clip.model) / operations(screen.model)
        return [
            Stage("Screening", pairs * _SCREENED_PAIR / usable_cores()),
            Stage("The contrastive encoder, for the first picks", LEAST_SHARE * whole_pass),
            Stage("Both encoders, if most images are close", (2 - LEAST_SHARE) * whole_pass, False),
        ]

    return stages

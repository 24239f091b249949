"""The `mix-features` command."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import polars as pl

from mmaudit.command import Input, Location, Option, Output, Result, command
from mmaudit.errors import MmauditError
from mmaudit.reports import count, render
from mmaudit.runs import Counts, new_run

_WEIGHTS = (1.0, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125, 0.0)


@dataclass(frozen=True, kw_only=True)
class MixedFeatures(Result):
    """How far apart each mixture of the two encoders puts the mined pairs."""

    weights: pl.DataFrame
    """weight, median_cosine, separated, far_apart."""
    pairs: pl.DataFrame
    """The mined pairs, with the `highest_weight` that separates each."""
    threshold: float
    ssl_max: float

    def summary(self) -> dict[str, Any]:
        figures = {"pairs": self.pairs.height, "threshold": self.threshold}
        return figures | {"ssl_max": self.ssl_max, "weights": self.weights.to_dicts()}

    def describe(self) -> str:
        lines = [f"Of {count(self.pairs.height, 'pair')}, by CLIP's weight in the mixture:"]
        return "\n".join(
            lines
            + [
                f"  {weight:.3f}: {separated:,} separated (cosine at most {self.threshold}), "
                f"{far:,} below {self.ssl_max}"
                for weight, _, separated, far in self.weights.rows()
            ]
        )


def mixed_cosine(weight: float) -> pl.Expr:
    """The cosine of `weight * u + (1 - weight) * v`, for unit vectors in orthogonal subspaces."""
    share = weight**2 / (weight**2 + (1 - weight) ** 2)
    clip, ssl = (pl.col(name).cast(pl.Float64) for name in ("clip_cosine", "ssl_cosine"))
    return share * clip + (1 - share) * ssl


@command
def mix_features(
    pairs_run: Annotated[Location, Input("A run of mine-blind-pairs.")],
    *,
    output: Annotated[Location | None, Output(required=False)] = None,
    weight: Annotated[
        Sequence[float], Option("CLIP's share. Repeat for several; by default every eighth.")
    ] = (),
    threshold: Annotated[
        float | None, Option("The highest cosine that separates. By default --clip-min's.", -1, 1)
    ] = None,
) -> MixedFeatures:
    """Count the mined pairs that each mixture of CLIP and DINOv2 features tells apart.

    It mixes the image vectors that the pairs were mined with, so nothing is encoded.
    """
    from mmaudit.runs.dataset import open_dataset

    if not all(0 <= one <= 1 for one in weight):
        raise MmauditError(f"--weight is {list(weight)}, but each must be from 0 to 1.")
    with new_run(output) as run:
        dataset = open_dataset(pairs_run)
        if dataset.kind != "pairs":
            raise MmauditError(f"{pairs_run} holds no mined pairs. Name a run of mine-blind-pairs.")
        if (pairs := dataset.table("pairs")).is_empty():
            raise MmauditError(f"{pairs_run} found no pairs. Mine with looser thresholds.")
        mined = dataset.manifest.summary
        if "clip_min" not in mined:
            raise MmauditError(f"{pairs_run} is a release. Name the run of its mining step.")
        limit = mined["clip_min"] if threshold is None else threshold
        rows = [
            pairs.select(
                weight=pl.lit(one, pl.Float64),
                median_cosine=mixed_cosine(one).median(),
                separated=(mixed_cosine(one) <= limit).sum(),
                far_apart=(mixed_cosine(one) < mined["ssl_max"]).sum(),
            )
            for one in sorted(set(weight or _WEIGHTS), reverse=True)
        ]
        # Solving `mixed_cosine(weight) == limit`.
        room, excess = limit - mixed_cosine(0), mixed_cosine(1) - limit
        highest = (
            pl.when(excess <= 0)
            .then(1.0)
            .when(room >= 0)
            .then(room.sqrt() / (room.sqrt() + excess.sqrt()))
        )
        result = MixedFeatures(
            run=run.path if run else None,
            weights=pl.concat(rows),
            pairs=pairs.with_columns(highest_weight=highest),
            threshold=limit,
            ssl_max=mined["ssl_max"],
        )
        if run:
            run.add_input("pairs", dataset.run / "pairs.parquet")
            run.models += dataset.manifest.models
            run.write_table("weights", result.weights)
            run.write_table("pairs", result.pairs)
            report = render("pairs/mixing.html", r=result)
            run.finish(result, counts=Counts(pairs.height, 0, 0), report=report)
    return result

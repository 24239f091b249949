"""One cosine against the other, with the thresholds drawn."""

import io

from mmaudit.pairs.mining import Findings
from mmaudit.reports.pages import data_uri

_BLIND, _OTHER, _SOFT = "#c8402f", "#3d6a9e", "#5d6678"


def plot_cosines(findings: Findings, clip_min: float, ssl_max: float) -> str:
    """The plot as a `data:` URI."""
    from matplotlib.figure import Figure

    context = findings.context
    figure = Figure(figsize=(6.4, 4.4), dpi=160, layout="constrained")
    axes = figure.subplots()
    layers = (
        (context.plotted, context.seen - len(context.blind), _OTHER, "other close pairs"),
        (findings.settled.plotted_blind, len(findings.blind), _BLIND, "blind"),
    )
    for points, total, colour, name in layers:
        size, opacity = (22, 0.8) if points.height < 300 else (6, 0.35)
        drawn = f"{points.height:,} of " if points.height < total else ""
        axes.scatter(
            points["clip_cosine"],
            points["ssl_cosine"],
            s=size,
            color=colour,
            alpha=opacity,
            linewidths=0,
            label=f"{name} ({drawn}{total:,})",
        )
    span = max(1 - context.floor, 0.02)
    left, right = context.floor - 0.02 * span, 1 + 0.02 * span
    bottom = min(axes.get_ylim()[0], ssl_max - 0.2)
    axes.fill_between([clip_min, right], bottom, ssl_max, color=_BLIND, alpha=0.07, linewidth=0)
    axes.axvline(clip_min, color=_SOFT, linestyle="--", linewidth=1)
    axes.axhline(ssl_max, color=_SOFT, linestyle="--", linewidth=1)
    axes.set(xlim=(left, right), ylim=(bottom, 1.02))
    axes.set(xlabel="Contrastive cosine", ylabel="Self-supervised cosine")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper left", ncols=2, frameon=False)
    figure.savefig(encoded := io.BytesIO(), format="png", metadata={"Software": None})
    return data_uri(encoded.getvalue(), "image/png")

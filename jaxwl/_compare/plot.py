"""The picture of a comparison."""

import textwrap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float, Int

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SHOWN_STATISTICS = 3
_COLORS = ("tab:blue", "tab:orange")
_BINS = 24


class Picture(NamedTuple):
    """The sampled units of a comparison."""

    counts: Int[np.ndarray, "units 2"]
    places: Float[np.ndarray, "units 2"]
    chances: Float[np.ndarray, " units"]  # of being from the other collection
    statistics: dict[str, Float[np.ndarray, " units"]]


def draw(rows: list[tuple[str, str, Picture]]) -> "Figure":
    """Each row has the other collection's name, a headline and the data."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * (2 + SHOWN_STATISTICS), 3.2 * len(rows)), layout="constrained")
    for row, (name, headline, picture) in zip(
        figure.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True
    ):
        row.suptitle(f"{name}: {headline}", x=0.005, ha="left", fontweight="bold", parse_math=False)
        chart, verdicts, *panels = row.subplots(1, 2 + len(picture.statistics))
        size = float(np.clip(4000 / len(picture.counts), 1, 16))
        for counts, color, label in zip(picture.counts.T, _COLORS, ("reference", "other"), strict=True):
            chart.scatter(*picture.places[counts > 0].T, s=size, color=color, alpha=0.6, lw=0, label=label)
        chart.set(xlabel="the two leading principal components", xticks=[], yticks=[])
        chart.legend(markerscale=(25 / size) ** 0.5, fontsize="small")
        _histograms(verdicts, picture.chances, picture.counts, np.linspace(0, 1, _BINS + 1))
        verdicts.set(xlabel="held-out chance of being “other”", ylabel="graphs")
        for panel, (title, values) in zip(panels, picture.statistics.items(), strict=True):
            _histograms(panel, values, picture.counts, _bins(values))
            panel.set_xlabel(textwrap.fill(title, 34))
    return figure


def _bins(values: Float[np.ndarray, " units"]) -> Float[np.ndarray, " edges"]:
    """Counts get bins of whole numbers, since others would alternate in height."""
    if np.allclose(values, values.round()) and 0.5 < np.ptp(values) < 1e9:
        width = np.ceil((np.ptp(values) + 1) / _BINS)
        return np.arange(values.min() - 0.5, values.max() + width, width)
    return np.histogram_bin_edges(values, _BINS)


def _histograms(
    panel: "Axes", values: np.ndarray, counts: Int[np.ndarray, "units 2"], bins: np.ndarray
) -> None:
    for weights, color in zip(counts.T, _COLORS, strict=True):
        panel.stairs(np.histogram(values, bins, weights=weights)[0], bins, fill=True, color=color, alpha=0.55)

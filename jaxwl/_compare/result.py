"""What `compare` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int

from jaxwl._compare.plot import Picture, draw
from jaxwl._compare.significance import LEVEL, Difference
from jaxwl._core.storage import PathLike, atomic_write, image_format

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 5
_INDENT = 15


@dataclass(frozen=True, eq=False)
class Comparison:
    """How another collection of graphs differs from a reference. `print` it for a report.

    Attributes:
        score: from 0 for collections that cannot be told apart to 1 for those with nothing in common. It
            estimates a lower bound on the Jensen–Shannon distance of their distributions.
        interval: an approximate 95% interval for the score.
        p_value: of a permutation test that both come from one distribution. The least possible is 0.001.
        precision: the share of the other graphs that lie near the reference (fidelity).
        recall: the share of the reference that has another graph near it (diversity).
        unique: the other collection's distinct graphs, up to isomorphism, as a share of its size.
        novel: the share of the other graphs that are isomorphic to no reference graph.
        mmd2: the unbiased squared maximum mean discrepancy, under a Gaussian kernel.
        transport_bound: never exceeds the optimal transport cost between the collections under δW at depth 3.
            None for edge weights above 1.
        differences: the statistics that differ, the clearest first.
        atypicality: for each other graph, its distance to the reference, where 1 is usual within the reference.
        least_typical: the positions of up to ten distinct other graphs, the farthest first.
        sample_size: how many graphs of each collection the score, p-value, precision, recall and MMD² used.
    """

    score: float
    interval: tuple[float, float]
    p_value: float
    precision: float
    recall: float
    unique: float
    novel: float
    mmd2: float
    transport_bound: float | None
    differences: list[Difference] = field(repr=False)
    atypicality: Float[np.ndarray, " others"] = field(repr=False)
    least_typical: Int[np.ndarray, " few"]
    sample_size: int
    _picture: Picture = field(repr=False)

    def __str__(self) -> str:
        return self.report()

    def report(self, names: Sequence[object] | None = None) -> str:
        """The result in a few lines. `names` stand in for the positions in `least_typical`."""
        low, high = self.interval
        differences = list(map(str, self.differences[:_SHOWN])) or [
            "finer structure than any named statistic" if self.p_value < LEVEL else "nothing significant"
        ]
        lines = {
            "score": f"{self.score:.3f} ({low:.3f} to {high:.3f}), on {self.sample_size:,} graphs a side",
            "p-value": f"{self.p_value:.3f}",
            **{name: f"{getattr(self, name):.3f}" for name in ("precision", "recall", "unique", "novel")},
            "MMD²": f"{self.mmd2:.3g}",
            "δW transport": "not defined"
            if self.transport_bound is None
            else f"at least {self.transport_bound:.3g}",
            "what differs": ("\n" + " " * _INDENT).join(differences),
            "least typical": ", ".join(map(str, self.least_typical if names is None else names)) or "none",
        }
        return "\n".join(f"{name:{_INDENT}}{text}" for name, text in lines.items())

    def plot(self, path: PathLike | None = None, *, overwrite: bool = True) -> "Figure":
        """A map of both collections, the classifier's verdicts, and the statistics that differ most.

        `path` saves it as a .png, .svg or .pdf file.
        """
        return plot_comparisons([("other", self)], path, overwrite=overwrite)


def plot_comparisons(
    named: list[tuple[str, Comparison]], path: PathLike | None, *, overwrite: bool
) -> "Figure":
    """A row of panels for each comparison."""
    figure = draw([(name, f"score {x.score:.2f}, p = {x.p_value:.3f}", x._picture) for name, x in named])
    if path is not None:
        form = image_format(path)
        with atomic_write(path, overwrite=overwrite) as file:
            figure.savefig(file, format=form, dpi=110)
    return figure

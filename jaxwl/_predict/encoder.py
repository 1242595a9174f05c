"""From graphs to the rows that a readout sees."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from jaxwl._core.errors import InputError
from jaxwl._embed.ensemble import Ensemble
from jaxwl._graphs import GraphSet
from jaxwl._graphs.graph_set import ranges
from jaxwl._models.features import Features

DEFAULT_MODEL = "motifs"
MAX_FLOATS = 2**31  # of the rows that are in memory at once
_SAMPLED_GRAPHS = 4096
_DECILES_IN_SPREADS = 2.56  # of a normal distribution, from the first to the last
_FAR = 2  # a column whose median is further from 0 than so many spreads gets centred


def attribute_origin(graphs: GraphSet, positions: np.ndarray) -> Float[np.ndarray, " width"] | None:
    """What to subtract from attributes such as years, so that a network sees their differences.

    It is the median over the graphs at `positions`, rounded to a power of two near the column's spread, so
    that most folds of one set agree on it. Columns that lie around 0 already stay as they are.
    """
    if graphs.attributes is None or not len(positions):
        return None
    sample = positions[:: 1 + len(positions) // _SAMPLED_GRAPHS]
    values = graphs.attributes[ranges(graphs.node_offsets[sample], graphs.sizes[sample])] / 2  # no overflow
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9], axis=0, method="nearest")
    spread = np.where(high > low, (high - low) / _DECILES_IN_SPREADS, np.ptp(values, axis=0) / 2)
    step = np.ldexp(1.0, np.frexp(spread)[1])
    origin = np.where(np.abs(median) > _FAR * spread, np.round(median / step) * step, 0) * (spread > 0)
    return 2 * origin if origin.any() else None


@dataclass(frozen=True, eq=False)
class Encoder:
    """An ensemble, and the origin from which it measures attributes."""

    ensemble: Ensemble
    origin: np.ndarray | None = None

    @property
    def counts_nodes(self) -> bool:
        """Whether each column is a count of nodes. Such columns compare as they are; others need one spread."""
        return isinstance(self.ensemble.member, Features)

    def centered(self, graphs: GraphSet) -> GraphSet:
        if self.origin is None or graphs.attributes is None:
            return graphs
        return replace(graphs, attributes=graphs.attributes - self.origin)

    def rows(self, graphs: GraphSet, progress: bool | None = False) -> Float[np.ndarray, "graphs features"]:
        return self.ensemble.embed(self.centered(graphs), progress=progress)

    def require_room(self, graphs: GraphSet, count: int) -> None:
        """Refuse to hold `count` rows for such graphs or their nodes, if they are too wide."""
        self.ensemble.weights(graphs.signals)  # a custom module's width depends on the signals
        if count * (features := self.ensemble.n_features) > MAX_FLOATS:
            raise InputError(
                f"{count:,} rows of {features:,} features are more than the readout's limit of {MAX_FLOATS:,} "
                "floats at once; use fewer members"
            )

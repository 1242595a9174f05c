"""The public calls."""

from typing import Any

import numpy as np

from jaxwl._exact.pairs import all_pairs
from jaxwl._exact.settings import MEMORY_LIMIT, TOLERANCE, Depth, Settings
from jaxwl._inputs import to_graph_set, to_one_graph


def distance(
    g: Any,
    h: Any,
    depth: Depth = 3,
    metric: str = "wasserstein",
    *,
    tolerance: float = TOLERANCE,
    memory_limit: float = MEMORY_LIMIT,
) -> float:
    g, h = to_one_graph(g, "g"), to_one_graph(h, "h")
    g.signals.require(h.signals, "g", "h")
    return float(all_pairs(g, h, Settings(depth, metric, tolerance, memory_limit), lambda _: None)[0, 0])


def pairwise_distances(
    graphs: Any,
    others: Any = None,
    depth: Depth = 3,
    metric: str = "wasserstein",
    *,
    tolerance: float = TOLERANCE,
    memory_limit: float = MEMORY_LIMIT,
    progress: bool | None = None,
) -> np.ndarray:
    graphs, others = to_graph_set(graphs), None if others is None else to_graph_set(others)
    return all_pairs(graphs, others, Settings(depth, metric, tolerance, memory_limit), lambda _: None)

"""The public calls for exact distances."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.progress import progress_bar
from jaxwl._exact.coupling import Coupling, couple
from jaxwl._exact.pairs import all_pairs, one_pair
from jaxwl._exact.rounds import Advance
from jaxwl._exact.settings import MEMORY_LIMIT, TOLERANCE, Depth, Settings
from jaxwl._graphs import GraphSet
from jaxwl._inputs import to_graph_set, to_one_graph

MAX_PAIRS = 2_500_000_000  # in one matrix: 50,000 graphs, and 20 GB


def distance(
    g: Any,
    h: Any,
    depth: Depth = 3,
    metric: str = "wasserstein",
    *,
    aggregation: str = "normalized",
    tolerance: float = TOLERANCE,
    memory_limit: float = MEMORY_LIMIT,
    progress: bool | None = None,
) -> float:
    """The exact distance δW or δP between two graphs, from 0 to 1.

    D_0 compares node signals, D_{t+1}(u, v) = max(D_t(u, v), W(α_u, α_v)) under the ground distance D_t, and
    δW = W(m_G, m_H) under D_depth. Here α_u is a measure on the neighbours of u, and m holds the node
    masses. δP has the Prokhorov distance for W. After Böker, Levie, Huang, Villar and Morris (2023).

    Args:
        depth: an integer; "stable", three rounds past the last that splits a colour class of the pair; or
            `math.inf`, for the ground distance sup over h of D_h / h.
        metric: "wasserstein" or "prokhorov".
        aggregation: what α_u puts on a neighbour x. The paper's "normalized" puts w(u, x)·m(x). "local" puts
            w(u, x) / (1 + Σ_y w(u, y)), which ignores size and suits sparse graphs.
        tolerance: how far below the true value the result at `depth=math.inf` may lie.
        memory_limit: bytes for the solver's tables. A pair that needs more is refused before any solve.
        progress: whether to show a bar. By default one appears on a terminal when the run is slow.

    >>> import networkx as nx
    >>> distance(nx.path_graph(4), nx.star_graph(3), depth=1)
    0.125
    >>> distance(nx.complete_bipartite_graph(2, 2), nx.complete_bipartite_graph(3, 3), depth="stable")
    0.0
    >>> distance(nx.cycle_graph(5), nx.cycle_graph(500), aggregation="local")
    0.0
    """
    settings = Settings(depth, metric, tolerance, memory_limit, aggregation)
    g, h = _comparable(g, h, settings)
    with _solving(100, progress) as advance:
        return float(one_pair(g, h, settings, advance).distances[0])


def pairwise_distances(
    graphs: Any,
    others: Any = None,
    depth: Depth = 3,
    metric: str = "wasserstein",
    *,
    aggregation: str = "normalized",
    tolerance: float = TOLERANCE,
    memory_limit: float = MEMORY_LIMIT,
    progress: bool | None = None,
) -> np.ndarray:
    """The float64 matrix of `distance(graphs[i], others[j])`. Without `others`, that among `graphs`.

    Pairs share their work, so this is far faster than a loop. The options are those of `distance`.

    >>> import networkx as nx
    >>> pairwise_distances([nx.path_graph(4), nx.star_graph(3), nx.cycle_graph(4)], depth=1)
    array([[0.   , 0.125, 0.125],
           [0.125, 0.   , 0.25 ],
           [0.125, 0.25 , 0.   ]])
    """
    settings = Settings(depth, metric, tolerance, memory_limit, aggregation)
    graphs, others = comparable_sets(graphs, others, settings)
    count = len(graphs) * len(graphs if others is None else others)
    check_pair_count(count)
    if others is None:
        count = (count - len(graphs)) // 2
    with _solving(count, progress) as advance:
        return all_pairs(graphs, others, settings, advance)


def node_coupling(
    g: Any,
    h: Any,
    depth: Depth = 3,
    metric: str = "wasserstein",
    *,
    aggregation: str = "normalized",
    tolerance: float = TOLERANCE,
    memory_limit: float = MEMORY_LIMIT,
    progress: bool | None = None,
) -> Coupling:
    """An optimal matching of the node masses of two graphs, with their distance.

    For δW, Σ masses·costs = distance. For δP, the matches that cost more than the distance weigh no more than
    the distance. Other couplings may be as good. The options are those of `distance`.

    >>> import networkx as nx
    >>> found = node_coupling(nx.star_graph(2), nx.path_graph(3))  # the centres are nodes 0 and 1
    >>> found.distance, found.g_nodes.tolist(), found.h_nodes.tolist()
    (0.0, [0, 1, 2], [1, 0, 2])
    """
    settings = Settings(depth, metric, tolerance, memory_limit, aggregation)
    g, h = _comparable(g, h, settings)
    with _solving(100, progress) as advance:
        return couple(g, h, settings, advance)


def check_pair_count(count: int) -> None:
    if count > MAX_PAIRS:
        raise InputError(
            f"a matrix of {count:,} distances is above the limit of {MAX_PAIRS:,}; "
            "compute it in parts, or search with `jaxwl neighbors` (jaxwl.Index)"
        )


@contextmanager
def _solving(total: int, show: bool | None) -> Iterator[Advance]:
    """A progress bar that is told fractions of the work, and counts up to `total`."""
    done = 0.0

    def advance(fraction: float) -> None:
        nonlocal done
        before, done = done, done + fraction * total
        add(round(done) - round(before))

    with progress_bar("Solving", total, show) as add:
        yield advance


def comparable_sets(graphs: Any, others: Any, settings: Settings) -> tuple[GraphSet, GraphSet | None]:
    graphs, others = to_graph_set(graphs), None if others is None else to_graph_set(others)
    if others is not None and len(graphs) and len(others):
        graphs.signals.require(others.signals, "graphs", "others")
    settings.admit(graphs, others)
    return graphs, others


def _comparable(g: Any, h: Any, settings: Settings) -> tuple[GraphSet, GraphSet]:
    g, h = to_one_graph(g, "g"), to_one_graph(h, "h")
    g.signals.require(h.signals, "g", "h")
    settings.admit(g, h)
    return g, h

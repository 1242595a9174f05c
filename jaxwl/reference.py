"""δW and δP, written to be read beside their definitions in docs/metrics.md.

This module is the oracle for the fast paths, so it shares no algorithm with them: it works node by node
and hands every transport problem to a linear-programming solver. Use `jaxwl.distance` for real work.
"""

from bisect import bisect_left
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from jaxwl._core.errors import check_choice, check_integer
from jaxwl._graphs import GraphSet
from jaxwl._inputs import to_one_graph


def wasserstein(a: np.ndarray, b: np.ndarray, ground: np.ndarray) -> float:
    """W(a, b) = |a| − |b| + the least cost of shipping all of b into a, where a is the heavier."""
    # Every unit shipped earns 1 − cost ≥ 0, so the best plan may as well ship all of the lighter measure.
    return max(0.0, max(a.sum(), b.sum()) - _best_plan(a, b, 1 - ground))


def prokhorov(a: np.ndarray, b: np.ndarray, ground: np.ndarray) -> float:
    """P(a, b) = the least max(ε, |a| − the largest flow over entries ≤ ε), where a is the heavier."""

    def unshipped(epsilon: float) -> float:
        return max(a.sum(), b.sum()) - _best_plan(a, b, ground <= epsilon)

    candidates = np.union1d([0.0], ground[np.ix_(a > 0, b > 0)])
    # The unshipped mass falls as ε grows, so the least maximum lies on one side of where they cross.
    crossing = bisect_left(candidates, True, key=lambda epsilon: epsilon >= unshipped(epsilon))
    return min(
        max(epsilon, unshipped(epsilon)) for epsilon in candidates[max(crossing - 1, 0) : crossing + 1]
    )


def _best_plan(a: np.ndarray, b: np.ndarray, gain: np.ndarray) -> float:
    """max Σ gain·X over X ≥ 0 with row sums ≤ a and column sums ≤ b."""
    rows, columns = np.nonzero((gain > 0) & np.outer(a > 0, b > 0))
    if not len(rows):
        return 0.0
    variables = np.arange(len(rows))
    sums = sparse.coo_array(
        (np.ones(2 * len(rows)), (np.r_[rows, len(a) + columns], np.r_[variables, variables])),
        shape=(len(a) + len(b), len(rows)),
    )
    scale = 1e4  # the solver's tolerances are absolute
    result = linprog(-scale * gain[rows, columns], A_ub=sums, b_ub=scale * np.r_[a, b], method="highs-ds")
    if not result.success:
        raise RuntimeError(f"the linear program failed: {result.message}")
    return -result.fun / scale**2


def distance(
    g: Any,
    h: Any,
    depth: int | float | str = 3,
    metric: str = "wasserstein",
    *,
    aggregation: str = "normalized",
    tolerance: float = 1e-9,
) -> float:
    """δW or δP between two graphs, at an integer depth, at `"stable"`, or at `inf` within `tolerance`.

    >>> import networkx as nx
    >>> round(distance(nx.path_graph(4), nx.star_graph(3), depth=1), 9)
    0.125
    """
    measures = {"wasserstein": wasserstein, "prokhorov": prokhorov}
    between = measures[check_choice("metric", metric, measures)]
    g, h = to_one_graph(g, "g"), to_one_graph(h, "h")
    g.signals.require(h.signals, "g", "h")
    alpha, beta = (_neighbor_measures(graph, aggregation) for graph in (g, h))

    def next_ground(ground: np.ndarray) -> np.ndarray:
        return np.maximum(ground, [[between(a, b, ground) for b in beta] for a in alpha])

    ground = _signal_distances(g, h)
    if depth == np.inf:
        supremum = np.zeros_like(ground)
        for rounds in count(1):
            previous, ground = ground, next_ground(ground)
            supremum = np.maximum(supremum, ground / rounds)
            # A round moves no entry further than the largest move of the round before, nor past 1.
            step = (ground - previous).max()
            if (np.minimum(np.maximum(step, ground / rounds), 1 / rounds) <= supremum + tolerance).all():
                break
        ground = supremum
    else:
        rounds = (
            _splitting_rounds(g, h, aggregation) + 3 if depth == "stable" else check_integer("depth", depth)
        )
        for _ in range(rounds):
            ground = next_ground(ground)
    return float(between(g.node_masses(), h.node_masses(), ground))


def _neighbor_measures(graph: GraphSet, aggregation: str) -> np.ndarray:
    """Row u is α_u."""
    weights = graph.adjacency()
    if check_choice("aggregation", aggregation, ("normalized", "local")) == "local":
        return weights / (1 + weights.sum(axis=1, keepdims=True))
    graph.require_unit_weights("the paper's distance")
    return weights * graph.node_masses()


def _signal_distances(g: GraphSet, h: GraphSet) -> np.ndarray:
    """D_0: the larger of the label distance and the capped attribute distance."""
    ground = np.zeros((g.node_count, h.node_count))
    if g.labels is not None and h.labels is not None:
        ground = np.maximum(ground, g.labels[:, None] != h.labels)
    if g.attributes is not None:
        ground = np.maximum(ground, np.minimum(1, cdist(g.attributes, h.attributes)))
    return ground


def _splitting_rounds(g: GraphSet, h: GraphSet, aggregation: str) -> int:
    """The last round that splits a colour class of the two graphs together."""
    alpha = block_diag(*(_neighbor_measures(graph, aggregation) for graph in (g, h)))
    alike = np.block([[_signal_distances(x, y) == 0 for y in (g, h)] for x in (g, h)])
    rounds = 0
    while True:
        mass_by_class = alpha @ alike
        finer = alike & (cdist(mass_by_class, mass_by_class, "chebyshev") < 1e-13)
        if (finer == alike).all():
            return rounds
        alike, rounds = finer, rounds + 1

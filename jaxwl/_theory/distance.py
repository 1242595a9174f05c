"""The tree distance of two graphs or step graphons, as a certified interval."""

from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from jaxwl._core.errors import InputError, check_choice, check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._graphs import GraphSet, concatenate
from jaxwl._graphs.refinement import graph_classes, refine, refine_until_stable
from jaxwl._inputs import to_one_graph
from jaxwl._theory.couplings import Pair, TreeDistance
from jaxwl._theory.cut import closes, cut_bounds
from jaxwl._theory.spectral import spectral_bounds

MAX_CLASSES = 1000
_THREADED_CLASSES = 400  # smaller matrices multiply faster on one thread
_ROUNDING = 1e-12  # relative to the largest degree; float64 sums over MAX_CLASSES terms err by a tenth of it


def tree_distance(
    g: Any,
    h: Any,
    *,
    norm: str = "cut",
    tolerance: float | None = None,
    max_rounds: int | None = None,
    progress: bool | None = None,
) -> TreeDistance:
    """An interval `(lower, upper)` that holds the tree distance of two graphs or step graphons.

    For weights A, B and masses p, q, put K = diag(p)·A·X − X·B·diag(q), where X ≥ 0 has the marginals p and
    q. The cut form is min_X max_{S,T} |Σ_{S×T} K|, and the spectral form is min_X ‖K / √(p qᵀ)‖₂. Both are 0
    exactly when all tree densities agree. Node signals play no part.

    Args:
        norm: "cut" or "spectral".
        tolerance: stop once the width is this share of the upper end. By default 1e-9 for small graphs, and
            0.005 past 12 nodes.
        max_rounds: stop after this many rounds of the solver, with the interval reached by then.

    >>> import networkx as nx
    >>> [round(end, 9) for end in tree_distance(nx.path_graph(4), nx.star_graph(3))]
    [0.0625, 0.0625]
    >>> round(tree_distance(nx.path_graph(4), nx.star_graph(3), norm="spectral").upper, 7)
    0.1949755

    Reference: Böker, "Graph Similarity and Homomorphism Densities", as restated in Böker, Levie, Huang,
    Villar and Morris, "Fine-grained Expressivity of Graph Neural Networks", 2023.
    """
    solvers = {"cut": cut_bounds, "spectral": spectral_bounds}
    solver = solvers[check_choice("norm", norm, solvers)]
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= tolerance <= 1):
        raise InputError(f"tolerance must be a number from 0 to 1, not {tolerance!r}")
    if max_rounds is not None:
        max_rounds = check_integer("max_rounds", max_rounds)
    g, h = to_one_graph(g, "g"), to_one_graph(h, "h")
    for graph in (g, h):
        graph.require_unit_weights("the tree distance")
    pair = _quotients(g, h)
    if pair is None:
        return TreeDistance(0.0, 0.0)
    if tolerance is None:
        tolerance = 1e-9 if closes(pair) else 0.005
    if max_rounds is None:
        max_rounds = 3 if norm == "cut" and not closes(pair) else 100

    # Both forms are linear in the weights, so the solvers may work where the largest degree is 1.
    scale = float(max((pair.a @ pair.p).max(), (pair.b @ pair.q).max()))
    pair = pair._replace(a=pair.a / scale, b=pair.b / scale)
    threads = threadpool_limits(1 if len(pair.q) < _THREADED_CLASSES else None, "blas")
    with threads, progress_bar("Tree distance", None, progress) as advance:
        interval = pair.first_bounds()
        if len(pair.p) == 1:  # one coupling, and one set of rows
            residual = pair.residual(pair.q[None])
            value = max(residual.clip(0).sum(), -residual.clip(None, 0).sum())
            interval = interval.narrowed(*[value if norm == "cut" else interval.upper] * 2)
        rounds = islice(solver(pair), max_rounds)
        while not interval.within(tolerance) and (bounds := next(rounds, None)):
            interval = interval.narrowed(*bounds)
            advance(1)
    return TreeDistance(max(interval.lower - _ROUNDING, 0.0) * scale, (interval.upper + _ROUNDING) * scale)


def _quotients(g: GraphSet, h: GraphSet) -> Pair | None:
    """Both graphs with each stable colour class merged, the smaller first, or None if they become equal.

    A graph is at tree distance 0 from its quotient, so the distance stays the same.
    """
    graphs = concatenate([replace(graph, labels=None, attributes=None) for graph in (g, h)])
    for level in refine_until_stable(graphs, "mass"):
        shares = graph_classes(graphs, level.colors)
        if shares.size == 2 and np.diff(shares.offsets).max() > MAX_CLASSES:
            raise InputError(
                f"the tree distance takes graphs of up to {MAX_CLASSES:,} nodes, or classes of nodes that "
                "1-WL cannot tell apart; these have more"
            )
    if shares.size == 1:
        return None
    # One more round splits nothing, and lists each class's neighbours by stable class.
    _, level = islice(refine(replace(graphs, labels=level.colors), "mass"), 2)

    sides = []
    for start, stop in (shares.offsets[:2], shares.offsets[1:]):
        order = start + np.argsort(shares.keys[start:stop])
        classes, masses = shares.keys[order], shares.weights[order]
        weights = np.zeros((len(classes),) * 2)
        for row, color in zip(weights, classes, strict=True):
            entries = slice(*level.offsets[color : color + 2])
            row[np.searchsorted(classes, level.keys[entries])] = level.weights[entries]
        weights /= masses
        sides.append(((weights + weights.T) / 2, masses))
    first, second = sorted(sides, key=lambda side: len(side[1]))
    return Pair(*first, *second)

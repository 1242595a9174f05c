"""Step graphons, and the random graphs that graphons generate."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError, check_integer
from jaxwl._graphs import GraphSet, build_graphs, offsets_of, ranges
from jaxwl._graphs.build import check_size
from jaxwl._inputs import to_one_graph

if TYPE_CHECKING:
    import jraph

Kernel: TypeAlias = Callable[[Any, Any], Any]

MAX_STEPS = 4096
MAX_FUNCTION_NODES = 50_000  # a function is evaluated on every pair of nodes
_POINTS_PER_AXIS = 256  # at least this many midpoints along [0, 1] average a function over its cells
_PAIRS_AT_ONCE = 1 << 20
_SYMMETRY_TOLERANCE = 1e-6  # admits values computed in float32


def step_graphon(
    blocks: Any, *, masses: Any = None, steps: int | None = None, labels: Any = None
) -> "jraph.GraphsTuple":
    """A step graphon: a graph with node masses and edge weights, which every call takes as a graph.

    Args:
        blocks: a symmetric matrix of edge probabilities, or a symmetric function W(x, y) on [0, 1]², which
            is averaged over each cell by the midpoint rule.
        masses: the lengths of the steps, which sum to 1. They are equal by default.
        steps: the number of equal steps for a function, 64 by default.
        labels: a node label for each step. Samples inherit it.

    >>> step_graphon([[0.5, 0.1], [0.1, 0.5]], masses=[0.25, 0.75]).edges["weight"].tolist()
    [0.5, 0.1, 0.1, 0.5]
    >>> step_graphon(lambda x, y: x * y, steps=2).edges["weight"].tolist()
    [0.0625, 0.1875, 0.1875, 0.5625]
    """
    if callable(blocks):
        count = np.size(masses) if steps is None and masses is not None else steps
        count = check_integer("steps", 64 if count is None else count, minimum=1, maximum=MAX_STEPS)
        matrix = _cell_means(blocks, build_graphs([count], [], [], masses=masses).node_masses())
    elif steps is not None:
        raise InputError("steps applies to a function; a block matrix has one step for each row")
    else:
        matrix = _probabilities(blocks, "the block matrix")
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"the block matrix must be square, not of shape {matrix.shape}")
        _require_symmetry(matrix, matrix.T, "the block matrix")
    matrix = (matrix + matrix.T) / 2
    rows, columns = np.nonzero(matrix)
    weights = matrix[rows, columns]
    return build_graphs(
        [len(matrix)], columns, rows, weights=weights, masses=masses, labels=labels
    ).to_tuple()


def sample_graphs(
    graphon: Any, n_nodes: int | Sequence[int], *, count: int = 1, seed: int = 0
) -> "jraph.GraphsTuple":
    """W-random graphs: node i draws x_i uniformly from [0, 1], and i ≠ j join with probability W(x_i, x_j).

    Nodes are listed by rising x_i, and inherit the signals of their step.

    Args:
        graphon: a step graphon (any one graph), sampled in time linear in the nodes and edges drawn, or a
            function W(x, y), evaluated on every pair of nodes.
        n_nodes: the size of the samples, or several sizes.
        count: the number of samples of each size.

    >>> graphon = step_graphon([[0.5, 0.1], [0.1, 0.5]])
    >>> sample_graphs(graphon, [10, 100], count=2).n_node.tolist()
    [10, 10, 100, 100]
    """
    wanted = [check_integer("n_nodes", n, minimum=1) for n in np.array(n_nodes, object).ravel()]
    count = check_integer("count", count, minimum=1)
    rng = np.random.default_rng(check_integer("seed", seed))
    check_size("the sample", count * sum(wanted))
    sizes = np.repeat(np.array(wanted, np.int64), count)
    starts = offsets_of(sizes).tolist()
    edges = [np.empty((2, 0), np.int32)]
    signals: dict[str, Any] = {}
    if callable(graphon):
        check_integer("n_nodes for a function", max(wanted, default=0), maximum=MAX_FUNCTION_NODES)
        for size, start in zip(sizes, starts, strict=False):
            edges += [part + start for part in _function_edges(graphon, np.sort(rng.random(size)), rng)]
    else:
        steps = to_one_graph(graphon, "graphon")
        steps.require_unit_weights("a graphon")
        masses, weights = steps.node_masses(), steps.arc_weights()
        density = weights @ (masses[steps.arc_owners()] * masses[steps.neighbors])
        check_size("the sample", int(sizes.sum()), density * (sizes * (sizes - 1.0)).sum() / 2)
        origins = [np.empty(0, np.int64)]
        for size, start in zip(sizes, starts, strict=False):
            members = rng.multinomial(size, masses)
            origins.append(np.repeat(np.arange(len(members)), members))
            edges += [part + start for part in _step_edges(steps, weights, members, rng)]
        for name in ("labels", "attributes"):
            if (values := getattr(steps, name)) is not None:
                signals[name] = values[np.concatenate(origins)]
    senders, receivers = np.concatenate(edges, axis=1)
    del edges
    return build_graphs(sizes, senders, receivers, **signals).to_tuple()


def _step_edges(
    steps: GraphSet, weights: np.ndarray, members: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Edges, some of them repeated, among `members[a]` nodes of each step a."""
    occupied = np.flatnonzero(members)
    arcs = ranges(steps.arc_offsets[occupied], steps.degrees[occupied])
    a, b = np.repeat(occupied, steps.degrees[occupied]), steps.neighbors[arcs]
    used = (a <= b) & (members[b] > 0)
    a, b, chances = a[used], b[used], weights[arcs[used]]
    pairs, firsts = members[a] * members[b], offsets_of(members)

    # A pair hit a Poisson number of times, at rate −log(1 − p), is hit at all with probability p. That costs
    # one draw an edge; a dense cell tosses a coin for each pair.
    dense = chances > 0.25
    draws = np.where(dense, pairs, rng.poisson(-pairs * np.log1p(-np.where(dense, 0, chances))))
    offsets = offsets_of(draws)
    for start in range(0, offsets[-1], _PAIRS_AT_ONCE):
        window = offsets.clip(start, start + _PAIRS_AT_ONCE)
        cells = np.repeat(np.arange(len(draws)), np.diff(window))
        positions = np.arange(start, window[-1]) - offsets[cells]
        thrown = ~dense[cells]
        positions[thrown] = rng.integers(pairs[cells[thrown]])
        rows, columns = np.divmod(positions, members[b][cells])
        ends = np.array([rows + firsts[a][cells], columns + firsts[b][cells]], np.int32)
        yield ends[:, (ends[0] < ends[1]) & (thrown | (rng.random(len(cells)) < chances[cells]))]


def _function_edges(kernel: Kernel, points: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    stride = max(1, _PAIRS_AT_ONCE // len(points))
    for start in range(0, len(points), stride):
        chances = _evaluate(kernel, points[start : start + stride], points[start:])
        yield np.array(np.nonzero(np.triu(rng.random(chances.shape) < chances, 1)), np.int32) + start


def _cell_means(kernel: Kernel, lengths: np.ndarray) -> np.ndarray:
    inner = -(-_POINTS_PER_AXIS // len(lengths))
    ends = np.cumsum(lengths)
    points = (ends[:, None] - np.outer(lengths, (np.arange(inner) + 0.5) / inner)).ravel().clip(0, 1)
    return _evaluate(kernel, points, points).reshape(len(lengths), inner, -1, inner).mean(axis=(1, 3))


def _evaluate(kernel: Kernel, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    def on_grid(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        try:
            values = kernel(x, y)
        except (TypeError, ValueError):
            values = None
        if values is None or np.shape(values) != x.shape:  # written for numbers, with `if` or `min`, say
            values = np.frompyfunc(kernel, 2, 1)(x, y)
        return _probabilities(values, "the function")

    x, y = np.meshgrid(rows, columns, indexing="ij")
    values = on_grid(x, y)
    _require_symmetry(values, on_grid(y, x), "the function")
    return values


def _probabilities(values: Any, name: str) -> np.ndarray:
    try:
        if np.iscomplexobj(values):
            raise TypeError
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must give one real number for each pair of points") from None
    if (outside := ~((array >= 0) & (array <= 1))).any():
        raise InputError(f"{name} has the value {array[outside][0]}, which is not a probability in [0, 1]")
    return array


def _require_symmetry(values: np.ndarray, mirrored: np.ndarray, name: str) -> None:
    if (unequal := np.abs(values - mirrored) > _SYMMETRY_TOLERANCE * (values + mirrored) + 1e-15).any():
        pair = f"{values[unequal][0]:g} one way and {mirrored[unequal][0]:g} the other"
        raise InputError(f"{name} is not symmetric: it has {pair}; average it with its transpose")

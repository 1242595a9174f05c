"""The Weisfeiler-Leman tests, in Maron's numbering: k = 1 and 2 refine nodes, and k ≥ 3 (k − 1)-tuples."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement, islice
from typing import Any

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._core.errors import InputError, check_integer
from jaxwl._graphs import GraphSet, concatenate, offsets_of
from jaxwl._graphs.refinement import graph_classes, refine_until_stable, signal_classes
from jaxwl._inputs import to_graph_set, to_one_graph

MAX_TUPLES = 4_000_000  # n^(k − 1), the colours of one graph
MAX_STEPS = 2_000_000_000  # n^k, the work of one round on one graph


def wl_colors(graphs: Any, *, depth: int | None = None, edge_labels: bool = False) -> np.ndarray:
    """The 1-WL colour of every node, after `depth` rounds or, by default, once no class splits.

    A round gives each node the pair (its colour, the multiset of its neighbours' colours). Colours are
    numbered by first appearance, and are comparable across the graphs of one call.

    >>> import networkx as nx
    >>> wl_colors([nx.path_graph(5), nx.path_graph(3)], depth=1).tolist()
    [0, 1, 1, 1, 0, 0, 1, 0]
    >>> wl_colors(nx.path_graph(5)).tolist()
    [0, 1, 2, 1, 0]
    """
    stop = None if depth is None else check_integer("depth", depth) + 1
    for colors in islice(_node_colors(to_graph_set(graphs), edge_labels), stop):  # noqa: B007
        pass
    return colors


def wl_classes(graphs: Any, k: int = 1, *, edge_labels: bool = False) -> np.ndarray:
    """A class for each graph, numbered by first appearance. Graphs share one if k-WL cannot tell them apart.

    >>> import networkx as nx
    >>> graphs = [nx.cycle_graph(6), nx.path_graph(6), nx.circulant_graph(6, [2])]
    >>> wl_classes(graphs).tolist(), wl_classes(graphs, k=3).tolist()
    ([0, 1, 0], [0, 1, 2])
    """
    k = check_integer("k", k, minimum=1)
    graphs = to_graph_set(graphs)
    if not edge_labels:
        graphs = replace(graphs, edge_labels=None)
    for rounds, colors in enumerate(_node_colors(graphs, edge_labels)):
        # Looking at rounds 1, 2, 4, ... ends most tests early at little cost.
        if rounds.bit_count() == 1 and graph_classes(graphs, colors, "count").size == len(graphs):
            break
    classes = graph_classes(graphs, colors, "count").colors.astype(np.int64)
    if k <= 2:
        return classes

    order, ends = np.argsort(classes, kind="stable"), offsets_of(np.bincount(classes))
    groups = [order[ends[at] : ends[at + 1]] for at in np.flatnonzero(np.diff(ends) > 1)]
    lengths = [_tuple_length(k, int(graphs.sizes[group[0]])) for group in groups]
    leaders = np.arange(len(graphs))
    for group, length in zip(groups, lengths, strict=True):
        leaders[group] = group[_leaders(_tuple_types(graphs.take(group), length))]
    return np.unique(leaders, return_inverse=True)[1]


def wl_distinguishes(g: Any, h: Any, k: int = 1, *, edge_labels: bool = False) -> bool:
    """Whether the k-dimensional Weisfeiler-Leman test proves that two graphs are not isomorphic.

    1-WL and 2-WL are colour refinement. For k ≥ 3 a round gives each (k − 1)-tuple t its colour and the
    multiset, over nodes w, of the colours of t with w put in each place: folklore (k − 1)-WL. The answer is
    exact. Node signals, masses and edge weights count, and edge labels do on request.

    >>> import networkx as nx
    >>> hexagon, triangles = nx.cycle_graph(6), nx.circulant_graph(6, [2])
    >>> [wl_distinguishes(hexagon, triangles, k) for k in (1, 2, 3)]
    [False, False, True]
    """
    pair = concatenate([to_one_graph(g, "g"), to_one_graph(h, "h")], ["g", "h"])
    return bool(wl_classes(pair, k, edge_labels=edge_labels)[1])


def _node_colors(graphs: GraphSet, edge_labels: bool) -> Iterator[np.ndarray]:
    """The colours of round 0 and of every round that splits a class."""
    return (level.colors for level in refine_until_stable(graphs, "count", edge_labels=edge_labels))


def _tuple_length(k: int, size: int) -> int:
    length = max(2, min(k, size) - 1)  # n-WL already decides isomorphism on n nodes
    if length > 30 or size**length > MAX_TUPLES or size ** (length + 1) > MAX_STEPS:
        limit = int(min(MAX_TUPLES ** (1 / length), MAX_STEPS ** (1 / (length + 1))))
        raise InputError(
            f"{k}-WL refines graphs of up to {max(limit, 8):,} nodes, and 1-WL leaves graphs of {size:,} "
            "undecided; lower k"
        )
    return length


def _paired(colors: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`colors` split by `values`, and numbered from 0."""
    kinds, ranks = np.unique(values, return_inverse=True)
    keys = colors * len(kinds) + ranks.reshape(values.shape)
    return np.unique(keys, return_inverse=True)[1].reshape(keys.shape)


def _tuple_types(graphs: GraphSet, length: int) -> np.ndarray:
    """The isomorphism type of each tuple of nodes, of shape (graphs, n, ..., n). Sizes must be equal."""
    count, size = len(graphs), int(graphs.sizes[0])
    pairs: np.ndarray = np.zeros((count * size, size), np.int64)
    nodes = _paired(signal_classes(graphs).colors.astype(np.int64), graphs.node_masses())
    arcs = np.unique(graphs.arc_weights(), return_inverse=True)[1]
    if graphs.edge_labels is not None:
        arcs = _paired(arcs, graphs.edge_labels)
    pairs[graphs.arc_owners(), graphs.neighbors % size] = arcs + 1
    pairs = pairs.reshape(count, size, size)
    pairs = _paired(pairs, np.eye(size, dtype=np.int64) * (nodes.reshape(count, size, 1) + 1))

    graph, *places = np.indices((count,) + (size,) * length, sparse=True)
    types = np.zeros((), np.int64)
    for first, second in combinations_with_replacement(places, 2):
        types = _paired(types, pairs[graph, first, second])
    return types


def _leaders(colors: np.ndarray) -> np.ndarray:
    """For each graph, the first one whose tuples end with the same histogram of colours.

    Rounds refine by a random hash of each multiset. A collision can only delay a split, and the end is
    checked exactly, so chance affects the time alone.
    """
    leaders, undecided = np.arange(len(colors)), np.arange(len(colors))
    rng = np.random.default_rng(0)
    length, size = colors.ndim - 1, colors.shape[1]
    while True:
        histograms = np.sort(colors.reshape(len(colors), -1))
        rows = histograms.view(f"V{histograms[0].nbytes}").ravel()
        _, firsts, classes, counts = np.unique(rows, True, True, True)
        leaders[undecided] = undecided[firsts[classes]]
        undecided, colors = undecided[counts[classes] > 1], colors[counts[classes] > 1]
        if not len(undecided):
            return leaders
        codes = rng.integers(2**64, size=(length, colors.max() + 1), dtype=np.uint64)
        # lines[i, g, t without place i] lists the colours that t takes as place i runs over the nodes.
        lines = np.stack([np.moveaxis(colors, 1 + place, -1).reshape(-1, size) for place in range(length)])
        hashes = _hash_multisets(np.take_along_axis(codes[:, None], lines, axis=2))
        finer = _paired(colors, hashes.reshape(colors.shape))
        if finer.max() + 1 == np.count_nonzero(np.bincount(colors.ravel())):
            order = np.argsort(colors, axis=None)
            if _is_stable(colors.ravel(), order, lines, codes):
                return leaders
        colors = finer


@compiled(inline="always")
def _line_through(position: int, place: int, length: int, size: int) -> int:
    stride = size ** (length - 1 - place)
    return position // (stride * size) * stride + position % stride


@compiled(inline="always")
def _multiply_into(products: np.ndarray, factors: np.ndarray) -> None:
    for node in range(len(products)):
        products[node] *= factors[node] | np.uint64(1)


@compiled
def _hash_multisets(codes: np.ndarray) -> np.ndarray:
    """Σ_w Π_i code_i(t with w in place i) mod 2⁶⁴, for every tuple t."""
    length, line_count, size = codes.shape
    hashes, products = np.empty(line_count * size, np.uint64), np.empty(size, np.uint64)
    for position in range(len(hashes)):
        products[:] = 1
        for place in range(length):
            _multiply_into(products, codes[place, _line_through(position, place, length, size)])
        hashes[position] = products.sum()
    return hashes


@compiled
def _is_stable(colors: np.ndarray, order: np.ndarray, lines: np.ndarray, codes: np.ndarray) -> bool:
    """Whether every tuple has exactly the multiset of the first tuple of its colour."""
    length, _, size = lines.shape
    bits = 1
    while 1 << bits < 4 * size:
        bits += 1
    # The first tuple's multiset, by open addressing.
    elements, counts = np.empty((1 << bits, length), np.int64), np.zeros(1 << bits, np.int64)
    left, through = counts.copy(), np.empty(length, np.int64)
    for rank in range(len(order)):
        first = rank == 0 or colors[order[rank]] != colors[order[rank - 1]]
        for at in range(len(counts)):
            counts[at] = left[at] = 0 if first else counts[at]
        for place in range(length):
            through[place] = _line_through(order[rank], place, length, size)
        for node in range(size):
            digest = np.uint64(0)
            for place in range(length):
                digest += codes[place, lines[place, through[place], node]]
            slot = np.int64(digest >> np.uint64(64 - bits))
            while counts[slot]:
                same = True
                for place in range(length):
                    same &= elements[slot, place] == lines[place, through[place], node]
                if same:
                    break
                slot = (slot + 1) & (len(counts) - 1)
            if first:
                counts[slot] += 1
                for place in range(length):
                    elements[slot, place] = lines[place, through[place], node]
            elif left[slot]:
                left[slot] -= 1
            else:
                return False
    return True

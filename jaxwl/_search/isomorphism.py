"""Which graphs are isomorphic, with their signals, masses, edge weights and edge labels.

Every "yes" comes with a checked map of the nodes. The search has a fixed budget, so the hardest symmetric
pairs end undecided where they would otherwise take exponential time.
"""

from collections import defaultdict, deque
from dataclasses import replace
from itertools import islice

import numpy as np

from jaxwl._exact.levels import leading_digits
from jaxwl._graphs import GraphSet
from jaxwl._graphs.refinement import graph_classes, refine_until_stable, signal_classes
from jaxwl._search.node_maps import Budget, GaveUp, find_map, node_ranks

BUDGET = 200_000_000  # nodes and arcs that one comparison may visit
_FIRST_ROUNDS = 16
_PROFILE_WORK = 10_000_000
_LOCAL_NODES = 128


class Isomorphisms:
    """Answers for pairs of one set. Each graph is placed in its class once, when it is first asked about."""

    def __init__(self, graphs: GraphSet, budget: int = BUDGET) -> None:
        nodes = _codes(signal_classes(graphs).colors, leading_digits(graphs.node_masses()))
        arcs = None
        if graphs.weights is not None or graphs.edge_labels is not None:
            arcs = _codes(graphs.arc_weights(), 0 if graphs.edge_labels is None else graphs.edge_labels)
        plain = GraphSet(
            graphs.node_offsets, graphs.arc_offsets, graphs.neighbors, edge_labels=arcs, labels=nodes
        )
        rounds = islice(refine_until_stable(plain, "count", edge_labels=True), _FIRST_ROUNDS)
        classes = deque(rounds, maxlen=1).pop()
        self._graphs = replace(plain, labels=classes.colors.astype(np.int64))
        self._families = graph_classes(plain, classes.colors, "count").colors.tolist()
        self._budget = budget
        self._leader_of: dict[int, int] = {}
        self._by_form: dict[tuple[int, bytes], int] = {}
        self._leaders: dict[tuple[int, bytes], list[int]] = defaultdict(list)
        self._undecided: set[frozenset[int]] = set()

    def between(self, first: int, second: int) -> bool | None:
        """Whether the graphs at two positions are isomorphic, or None if the budget ran out."""
        if self._families[first] != self._families[second]:
            return False
        leaders = frozenset((self._leader(first), self._leader(second)))
        return None if leaders in self._undecided else len(leaders) == 1

    def classes(self) -> np.ndarray:
        """For each graph, the position of the first that is known to be isomorphic to it."""
        classes, counts = np.arange(len(self._families)), np.bincount(self._families)
        for position in np.flatnonzero(counts[self._families] > 1).tolist():
            classes[position] = self._leader(position)
        return classes

    def _leader(self, position: int) -> int:
        if position not in self._leader_of:
            graph, family = self._graphs.slice(position, position + 1), self._families[position]
            # Most copies have equal edges once their nodes are sorted by colour.
            form = family, _sorted_edges(graph)
            if form not in self._by_form:
                self._by_form[form] = self._search_leader(position, graph, family)
            self._leader_of[position] = self._by_form[form]
        return self._leader_of[position]

    def _search_leader(self, position: int, graph: GraphSet, family: int) -> int:
        graph = _profiled(graph)
        leaders, open_cases = self._leaders[family, np.sort(_colors(graph)).tobytes()], []
        for leader in leaders:
            other = _profiled(self._graphs.slice(leader, leader + 1))
            colors = np.concatenate([_colors(other), _colors(graph)])
            try:
                if find_map(other, graph, _codes(colors, 0), Budget(self._budget)) is not None:
                    return leader
            except GaveUp:
                open_cases.append(frozenset((leader, position)))
        self._undecided.update(open_cases)
        leaders.append(position)
        return position


def _colors(graph: GraphSet) -> np.ndarray:
    assert graph.labels is not None
    return graph.labels


def _codes(first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
    """A small integer for each distinct pair of values."""
    firsts, seconds = (
        np.unique(values, return_inverse=True)[1].astype(np.int64) for values in (first, second)
    )
    return np.unique(firsts * (seconds.max(initial=0) + 1) + seconds, return_inverse=True)[1].astype(np.int64)


def _sorted_edges(graph: GraphSet) -> bytes:
    """The arcs and their labels, with the nodes renumbered in order of colour."""
    ranks = node_ranks(graph, _colors(graph))
    arcs = ranks[graph.arc_owners()] << 32 | ranks[graph.neighbors]
    order = np.argsort(arcs)
    return arcs[order].tobytes() + (b"" if graph.edge_labels is None else graph.edge_labels[order].tobytes())


def _scattered(counts: np.ndarray) -> np.ndarray:
    mixed = counts * 0x2545F4914F6CDD1D
    return mixed ^ mixed >> 29


def _profiled(graph: GraphSet) -> GraphSet:
    """The graph with its colours split by what refinement cannot see, which tells most regular graphs apart.

    That is the size of a node's component, and how many short walks lead from it to each other node.
    """
    from scipy.sparse import csgraph, csr_array, eye_array

    size, arcs = graph.node_count, np.ones(len(graph.neighbors), np.int64)
    adjacency = csr_array((arcs, graph.neighbors, graph.arc_offsets), (size, size))
    components = csgraph.connected_components(adjacency, directed=False)[1]
    profile = np.bincount(components)[components]
    walks = steps = adjacency + 5 * eye_array(size, dtype=np.int64, format="csr")  # mixes in shorter walks
    for _ in range(3):
        if graph.degrees[walks.indices].sum() > _PROFILE_WORK:
            break
        walks = walks @ steps
        profile = profile * 31 + np.add.reduceat(_scattered(walks.data), walks.indptr[:-1])
    if size <= _LOCAL_NODES and len(np.unique(profile)) <= 2:  # strongly regular graphs and designs
        dense = adjacency.toarray()
        for node, row in enumerate(dense):
            around = dense[:, row == 1]
            shared = _scattered(
                around @ around.T + size * dense
            )  # neighbours common to the node and two more
            profile[node : node + 1] += _scattered(_scattered(shared @ shared).sum(axis=1)).sum()
    # Colours must stay apart, whatever the hash does.
    return replace(graph, labels=_colors(graph) << 32 | (profile & 0xFFFFFFFF))

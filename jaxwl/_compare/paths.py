"""Shortest paths, and the edges that close no short cycle, by breadth-first search from 64 nodes at once."""

import numpy as np
from jaxtyping import Float, Int32, Int64

from jaxwl._core.compiled import compiled, loop_input
from jaxwl._graphs import GraphSet

# The cost is linear in the edges: larger graphs are searched from a random sample of this many nodes,
MAX_SOURCES = 256
MAX_DISTANCE = 32  # and no farther than this.
_WORD = 64


def path_statistics(graphs: GraphSet, rng: np.random.Generator) -> dict[str, Float[np.ndarray, " graphs"]]:
    """A value for each graph, by name. Pairs that no path joins are left out."""
    sources = np.arange(graphs.node_count)
    for at in np.flatnonzero(graphs.sizes > MAX_SOURCES):
        rng.shuffle(sources[graphs.node_offsets[at] : graphs.node_offsets[at + 1]])
    pairs, open_arcs = (
        np.zeros((len(graphs), MAX_DISTANCE + 1), np.int64),
        np.zeros((len(graphs), 2), np.int64),
    )
    offsets = (loop_input(x, np.int64) for x in (graphs.node_offsets, graphs.arc_offsets))
    _search(*offsets, loop_input(graphs.neighbors, np.int32), sources, pairs, open_arcs)
    searched, distances = np.minimum(graphs.sizes, MAX_SOURCES), np.arange(MAX_DISTANCE + 1)
    open_edges = open_arcs * (graphs.sizes / searched / 2)[:, None]
    return {
        "cycles: edges on no triangle": open_edges[:, 0],
        "cycles: edges on no triangle or 4-cycle": open_edges[:, 1],
        "paths: mean distance": pairs @ distances / np.maximum(pairs.sum(axis=1), 1),
        "paths: diameter": np.where(pairs > 0, distances, 0).max(axis=1),
        "paths: nodes at distance 2 from a node": pairs[:, 2] / searched,
        "paths: nodes at distance 3 from a node": pairs[:, 3] / searched,
    }


@compiled(inline="always")
def _bit_count(word: int) -> int:
    bits = np.uint64(word)
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@compiled
def _search(
    node_offsets: Int64[np.ndarray, " graph_bounds"],
    arc_offsets: Int64[np.ndarray, " node_bounds"],
    neighbors: Int32[np.ndarray, " arcs"],
    sources: Int64[np.ndarray, " nodes"],
    pairs: Int64[np.ndarray, "graphs distances"],
    open_arcs: Int64[np.ndarray, "graphs 2"],
) -> None:
    """Each word holds a set of sources for a node: a bit for each of the 64 in the current search."""
    nodes = len(sources)
    seen, front, reached = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    adjacent, bare, twice = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    for graph in range(len(pairs)):
        first, last = node_offsets[graph], node_offsets[graph + 1]
        for start in range(first, min(last, first + MAX_SOURCES), _WORD):
            for node in range(first, last):
                seen[node] = front[node] = 0
            for bit in range(min(_WORD, last - start)):
                seen[sources[start + bit]] = front[sources[start + bit]] = 1 << bit
            for distance in range(1, MAX_DISTANCE + 1):
                found = 0
                for node in range(first, last):
                    once = again = squares = 0
                    for arc in range(arc_offsets[node], arc_offsets[node + 1]):
                        other = neighbors[arc]
                        if other != node:
                            again |= once & front[other]
                            once |= front[other]
                            if distance == 3:
                                squares |= twice[other]
                    if distance == 1:
                        adjacent[node] = once
                    elif distance == 2:
                        bare[node] = adjacent[node] & ~once
                        twice[node] = again & ~(seen[node] & ~adjacent[node])  # by two paths, and not itself
                        open_arcs[graph, 0] += _bit_count(bare[node])
                    elif distance == 3:
                        open_arcs[graph, 1] += _bit_count(bare[node] & ~squares)
                    reached[node] = once & ~seen[node]
                    found += _bit_count(reached[node])
                pairs[graph, distance] += found
                if not found and distance >= 3:
                    break
                for node in range(first, last):
                    front[node] = reached[node]
                    seen[node] |= reached[node]

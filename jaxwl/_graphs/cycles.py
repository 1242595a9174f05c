"""The short cycles through each node, which 1-WL cannot see.

Counts are exact integers, so they depend neither on the order of nodes nor on the other graphs of a set.
Weights and self-loops play no part.
"""

import numpy as np
from jaxtyping import Bool, Float64, Int32, Int64

from jaxwl._core.compiled import compiled, loop_input
from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet

CYCLE_COLUMNS = ("cycle edges", "triangles", "4-cycles", "5-rings", "6-rings", "7-rings", "8-rings")
_SHORTEST_RING, _LONGEST_RING = 5, 8
# Rings pass only through nodes with at most this many cycle edges, which bounds the search from a node by a
# constant. It covers every atom of an organic molecule, spiro centres included.
MAX_RING_DEGREE = 4
# A step is one path of two edges, and takes a few ns. No graph of under 10 million edges needs this many.
MAX_STEPS = 10**11
_PRODUCTS_PER_STEP = 64  # multiplications that BLAS does in the time of one step
_LEAST_DENSE_STEPS = 10**5  # below this, the call from Python costs more than BLAS saves


def cycle_counts(graphs: GraphSet) -> Float64[np.ndarray, "nodes 7"]:
    """For each node, the counts that `CYCLE_COLUMNS` names.

    - Cycle edges are the node's edges that lie on a cycle of any length: all but the bridges.
    - Triangles and 4-cycles are all those through the node, with or without chords.
    - A ring is a cycle without chords whose nodes each have at most `MAX_RING_DEGREE` cycle edges.

    Triangles and 4-cycles take the sum over edges of the smaller end's degree in steps (Chiba and Nishizeki,
    1985), so hubs cost little. Dense graphs take a matrix product instead. All else is linear.
    """
    offsets = loop_input(graphs.arc_offsets, np.int64)
    offsets, neighbors, steps = _without_bridges(offsets, loop_input(graphs.neighbors, np.int32))
    sparse_steps = np.add.reduceat(steps, graphs.node_offsets[:-1])
    dense_steps = np.maximum(graphs.sizes.astype(np.float64) ** 3 / _PRODUCTS_PER_STEP, _LEAST_DENSE_STEPS)
    for at in np.flatnonzero(np.minimum(sparse_steps, dense_steps) > MAX_STEPS):
        raise InputError(
            f"a graph of {graphs.sizes[at]:,} nodes and {graphs.arc_counts[at] // 2:,} edges is too dense to "
            "count its cycles; the model 'features' does not count them"
        )

    is_dense = dense_steps < sparse_steps
    counts = np.zeros((graphs.node_count, len(CYCLE_COLUMNS)))
    counts[:, 0] = np.diff(offsets)
    _count_by_wedges(offsets, neighbors, np.repeat(is_dense, graphs.sizes), counts)
    for graph in np.flatnonzero(is_dense).tolist():
        first, last = graphs.node_offsets[graph : graph + 2]
        counts[first:last, 1:3] = _count_by_product(graphs.slice(graph, graph + 1))
    _count_rings(offsets, neighbors, counts)
    return counts


def _count_by_product(graph: GraphSet) -> Float64[np.ndarray, "nodes 2"]:
    """Triangles and 4-cycles, from the common neighbours of each pair of nodes."""
    adjacency = np.zeros((graph.node_count, graph.node_count), np.float32)  # exact up to 2**24 nodes
    adjacency[graph.arc_owners(), graph.neighbors] = 1
    np.fill_diagonal(adjacency, 0)
    common = adjacency @ adjacency.T
    np.fill_diagonal(common, 0)
    triangles = np.einsum("uv,uv->u", common, adjacency, dtype=np.float64)
    squares = np.einsum("uv,uv->u", common, common, dtype=np.float64) - common.sum(1, dtype=np.float64)
    return np.column_stack([triangles, squares]) / 2


@compiled
def _without_bridges(
    offsets: Int64[np.ndarray, " bounds"], neighbors: Int32[np.ndarray, " arcs"]
) -> tuple[Int64[np.ndarray, " bounds"], Int32[np.ndarray, " kept"], Int64[np.ndarray, " nodes"]]:
    """The CSR matrix of the cycle edges, by Tarjan's low links, and the steps that each node will take."""
    nodes = len(offsets) - 1
    entered, low, parent = np.zeros(nodes, np.int32), np.zeros(nodes, np.int32), np.zeros(nodes, np.int32)
    next_arc = offsets.copy()
    clock = 0
    for root in range(nodes):
        node = -1 if entered[root] else root
        if node >= 0:
            parent[root] = -1
        while node >= 0:
            if not entered[node]:
                clock += 1
                entered[node] = low[node] = clock
            if next_arc[node] < offsets[node + 1]:
                other = neighbors[next_arc[node]]
                next_arc[node] += 1
                if not entered[other]:
                    parent[other] = node
                    node = other
                elif other != parent[node]:
                    low[node] = min(low[node], entered[other])
            else:
                child, node = node, parent[node]
                if node >= 0:
                    low[node] = min(low[node], low[child])

    kept_offsets, kept = np.zeros(nodes + 1, np.int64), np.zeros(len(neighbors), np.int32)
    steps = np.zeros(nodes, np.int64)
    end = 0
    for node in range(nodes):
        for arc in range(offsets[node], offsets[node + 1]):
            other = neighbors[arc]
            if other != node and low[other] <= entered[node] and low[node] <= entered[other]:
                kept[end] = other
                end += 1
                if other < node:
                    steps[node] += min(offsets[node + 1] - offsets[node], offsets[other + 1] - offsets[other])
        kept_offsets[node + 1] = end
    return kept_offsets, kept[:end], steps


@compiled
def _count_by_wedges(
    offsets: Int64[np.ndarray, " bounds"],
    neighbors: Int32[np.ndarray, " arcs"],
    skipped: Bool[np.ndarray, " nodes"],
    counts: Float64[np.ndarray, "nodes 7"],
) -> None:
    """Finds each triangle and 4-cycle from its node of highest degree, by the wedges that start there."""
    nodes = len(skipped)
    rank = np.zeros(nodes, np.int64)
    for node in range(nodes):
        rank[node] = (offsets[node + 1] - offsets[node]) * nodes + node
    wedges, ends = np.zeros(nodes, np.int64), np.zeros(nodes, np.int32)
    for top in range(nodes):
        if skipped[top]:
            continue
        end_count, top_rank = 0, rank[top]
        for arc in range(offsets[top], offsets[top + 1]):
            middle = neighbors[arc]
            if rank[middle] < top_rank:
                for onward in range(offsets[middle], offsets[middle + 1]):
                    end = neighbors[onward]
                    lower = rank[end] < top_rank
                    ends[end_count] = end
                    end_count += lower & (wedges[end] == 0)
                    wedges[end] += lower
        for arc in range(offsets[top], offsets[top + 1]):
            middle = neighbors[arc]
            if rank[middle] < top_rank:
                counts[middle, 1] += wedges[middle]
                counts[top, 1] += wedges[middle] / 2
                squares = 0
                for onward in range(offsets[middle], offsets[middle + 1]):
                    squares += max(wedges[neighbors[onward]] - 1, 0)
                counts[middle, 2] += squares
        for at in range(end_count):
            end = ends[at]
            squares = wedges[end] * (wedges[end] - 1) // 2
            counts[top, 2] += squares
            counts[end, 2] += squares
            wedges[end] = 0


@compiled
def _count_rings(
    offsets: Int64[np.ndarray, " bounds"],
    neighbors: Int32[np.ndarray, " arcs"],
    counts: Float64[np.ndarray, "nodes 7"],
) -> None:
    """Finds each ring from its first node, once in each direction, by growing chordless paths."""
    nodes = len(counts)
    path, next_arc = np.zeros(_LONGEST_RING, np.int64), np.zeros(_LONGEST_RING, np.int64)
    touches = np.zeros(nodes, np.int8)  # how many nodes of the path are adjacent
    beside = np.zeros(nodes, np.int32)  # 1 + the latest start that is adjacent
    for start in range(nodes):
        if offsets[start + 1] - offsets[start] > MAX_RING_DEGREE:
            continue
        for arc in range(offsets[start], offsets[start + 1]):
            beside[neighbors[arc]] = start + 1
        path[0], next_arc[0], length = start, offsets[start], 1
        while length:
            tip = path[length - 1]
            if next_arc[length - 1] == offsets[tip + 1]:
                length -= 1
                if length:
                    for arc in range(offsets[tip], offsets[tip + 1]):
                        touches[neighbors[arc]] -= 1
                continue
            node = neighbors[next_arc[length - 1]]
            next_arc[length - 1] += 1
            if node <= start or offsets[node + 1] - offsets[node] > MAX_RING_DEGREE:
                continue
            if length > 1 and (touches[node] > 1 or node == path[length - 2]):
                continue
            if length > 1 and beside[node] == start + 1:
                if length + 1 >= _SHORTEST_RING and node > path[1]:
                    path[length] = node
                    for at in range(length + 1):
                        counts[path[at], length - 1] += 1
            elif length + 1 < _LONGEST_RING:
                path[length], next_arc[length] = node, offsets[node]
                length += 1
                for arc in range(offsets[node], offsets[node + 1]):
                    touches[neighbors[arc]] += 1

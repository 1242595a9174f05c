"""Validated graphs into padded batches of few static shapes, on the host."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxwl._core.errors import InputError, check_integer
from jaxwl._device.batch import Batch, EdgeValues, Limits, NodeValues, Structure
from jaxwl._device.policy import Policy
from jaxwl._graphs import GraphSet
from jaxwl._graphs.labels import short_codes

_ATTRIBUTE_PERIOD = 16  # `attribute_rest` is exact up to multiples of this
_LARGEST_ATTRIBUTE = 1e30  # leaves float32 room for sums


class Capacity(NamedTuple):
    """The static shape of a batch. One node and one graph are always padding, as jraph expects."""

    nodes: int
    arcs: int
    graphs: int

    def holds(self, graphs: GraphSet, batches: int = 1) -> bool:
        needed = (graphs.node_count + 1, len(graphs.neighbors), len(graphs) + 1)
        return all(count <= batches * limit for count, limit in zip(needed, self, strict=True))


# Small inputs share these two shapes, and so their compiled code.
TINY = Capacity(nodes=128, arcs=1024, graphs=4)
_SMALL = Capacity(nodes=1024, arcs=8192, graphs=64)
_SMALL_BATCHES = 4  # more than so many are slower than one batch that fits
_MODEST = Limits(degree=255, size=1020)  # within these, the certified sums take one limb
_LEAST_GRAPHS = 16  # in a batch, or much of it stays empty
_FIT = 0.75  # graphs fill this much of a batch's nodes at least, since padding graphs cost more than nodes
_ARCS_PER_NODE = (2.5, 4, 6, 10, 16, 24)  # few steps, so that shapes stay few
_NODES_PER_GRAPH = (8, 128)  # the least and the most
_CHEAP_PADDING = 2**18  # nodes or arcs that run faster than a new shape compiles


def round_up(count: float, base: int = 2) -> int:
    """The least power of `base` that is at least `count`."""
    power = 1
    while power < count:
        power *= base
    return power


def usual_capacity(graphs: GraphSet, nodes: int) -> Capacity:
    """About `nodes` nodes, unless the input is small, with arcs and graphs in about its proportions."""
    if TINY.holds(graphs):
        return TINY
    if _SMALL.holds(graphs, _SMALL_BATCHES):
        return _SMALL
    while nodes > 2**14 and nodes >= 4 * graphs.node_count:
        nodes //= 4
    if nodes * len(graphs) < _LEAST_GRAPHS * graphs.node_count:
        nodes *= 2
    arcs_per_node = next(
        (x for x in _ARCS_PER_NODE if x * graphs.node_count >= len(graphs.neighbors)), _ARCS_PER_NODE[-1]
    )
    nodes_per_graph = np.clip(round_up(_FIT * graphs.node_count / len(graphs)), *_NODES_PER_GRAPH)
    return Capacity(nodes, int(nodes * arcs_per_node), nodes // int(nodes_per_graph))


def usual_limits(graphs: GraphSet) -> Limits | None:
    largest = graphs.sizes.max()
    return (
        _MODEST
        if largest <= _MODEST.degree or (largest <= _MODEST.size and graphs.degrees.max() <= _MODEST.degree)
        else None
    )


def chosen_capacity(
    graphs: GraphSet, n_node: int | None, n_edge: int | None, n_graph: int | None
) -> Capacity | None:
    """The sizes that a user gave, which every graph must fit. The others are in the graphs' proportions."""
    given = {"n_node": n_node, "n_edge": n_edge, "n_graph": n_graph}
    totals = np.array([graphs.node_count, len(graphs.neighbors), len(graphs)]).clip(1)
    least = [int(graphs.sizes.max()) + 1, max(int(graphs.arc_counts.max()), 1), 2]
    shares = []
    for (name, size), total, needed in zip(given.items(), totals, least, strict=True):
        if size is not None and check_integer(name, size) < needed:
            raise InputError(f"{name} is {size:,}, but the largest graph needs {needed:,} with its padding")
        shares += [] if size is None else [size / total]
    if not shares:
        return None
    others = [
        round_up(max(min(*shares, 1) * total + 1, needed))
        for total, needed in zip(totals, least, strict=True)
    ]
    return Capacity(*(int(size or other) for size, other in zip(given.values(), others, strict=True)))


def split(graphs: GraphSet, usual: Capacity) -> Iterator[tuple[int, int, Capacity]]:
    """(start, stop, capacity) of consecutive batches. A graph too large for `usual` gets a larger batch."""
    if usual.holds(graphs):
        yield 0, len(graphs), usual
        return
    node_ends, arc_ends = graphs.node_offsets, graphs.arc_offsets[graphs.node_offsets]
    start = 0
    while start < len(graphs):
        nodes, arcs = int(graphs.sizes[start]) + 1, int(graphs.arc_counts[start])
        capacity = usual
        if nodes > usual.nodes or arcs > usual.arcs:
            nodes, arcs = _enlarged(nodes, usual.nodes), _enlarged(arcs, usual.arcs)
            capacity = Capacity(nodes, max(arcs, 2 * nodes), usual.graphs)
        stop = min(
            start + capacity.graphs - 1,
            int(node_ends.searchsorted(node_ends[start] + capacity.nodes - 1, side="right")) - 1,
            int(arc_ends.searchsorted(arc_ends[start] + capacity.arcs, side="right")) - 1,
        )
        yield start, stop, capacity
        start = stop


def _enlarged(needed: int, usual: int) -> int:
    """Coarse steps while padding is cheap, then fine ones."""
    if needed <= usual:
        return usual
    return max(round_up(needed, 4), 2**14) if needed <= _CHEAP_PADDING else round_up(needed)


def padded(array: np.ndarray, length: int, dtype: type, fill: float = 0) -> np.ndarray:
    result: np.ndarray = np.empty((length, *array.shape[1:]), dtype)
    result[: len(array)] = array
    result[len(array) :] = fill
    return result


def attribute_arrays(attributes: np.ndarray, length: int) -> NodeValues:
    """Attributes in float32, and what that lost: without it two large ones could round further apart."""
    exact = np.clip(attributes, -_LARGEST_ATTRIBUTE, _LARGEST_ATTRIBUTE)
    rounded = padded(exact, length, np.float32)
    rest = np.fmod(exact - rounded[: len(exact)], _ATTRIBUTE_PERIOD)
    return {"attributes": rounded, "attribute_rest": padded(rest, length, np.float32)}


def node_values(
    graphs: GraphSet, rows: slice | np.ndarray, length: int, structure: np.ndarray | None
) -> NodeValues:
    """The signals of the nodes `rows`, padded to `length`."""
    values = NodeValues() if graphs.attributes is None else attribute_arrays(graphs.attributes[rows], length)
    if graphs.labels is not None:
        values["label"] = padded(short_codes(graphs.labels[rows]), length, np.int32)
    if structure is not None:
        values["structure"] = padded(structure[rows], length, np.float32)
    return values


def pack(
    graphs: GraphSet,
    capacity: Capacity,
    policy: Policy,
    structure: Structure | None = None,
    limits: Limits | None = None,
    side: int | None = None,
) -> Batch:
    """All of `graphs` as one batch."""
    nodes = node_values(graphs, slice(None), capacity.nodes, structure(graphs) if structure else None)
    edges = EdgeValues()
    if graphs.masses is not None:
        nodes["mass"] = padded(graphs.masses, capacity.nodes, np.float32)
    if graphs.weights is not None:
        edges["weight"] = padded(graphs.weights, capacity.arcs, np.float32)
    if graphs.edge_labels is not None:
        edges["label"] = padded(short_codes(graphs.edge_labels), capacity.arcs, np.int32)
    graph = np.arange(len(graphs), dtype=np.int32).repeat(graphs.sizes)
    return Batch(
        nodes,
        edges,
        senders=padded(graphs.neighbors, capacity.arcs, np.int32, graphs.node_count),
        receivers=padded(graphs.arc_owners(), capacity.arcs, np.int32, capacity.nodes),
        graph=padded(graph, capacity.nodes, np.int32, len(graphs)),
        sizes=padded(graphs.sizes, capacity.graphs, np.int32),
        starts=padded(graphs.node_offsets, capacity.graphs + 1, np.int32, capacity.nodes),
        policy=policy,
        side=side,
        limits=limits,
    )

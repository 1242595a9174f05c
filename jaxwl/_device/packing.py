"""Graphs into padded batches of few static shapes, on the host."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jraph
import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet

ATTRIBUTE_PERIOD = 16  # `attribute_rest` is exact up to multiples of this


class Capacity(NamedTuple):
    """The static shape of a batch. One node and one graph are always padding, as jraph expects."""

    nodes: int
    arcs: int
    graphs: int


_SMALL = Capacity(nodes=1024, arcs=8192, graphs=64)


def round_up(count: int, base: int = 2) -> int:
    """The least power of `base` that is at least `count`."""
    power = 1
    while power < count:
        power *= base
    return power


def usual_capacity(graphs: GraphSet, nodes: int) -> Capacity:
    """One shape for all small inputs. For the rest, `nodes` nodes and a coarse fit to the proportions."""
    totals = (graphs.node_count, len(graphs.neighbors), len(graphs))
    if all(total <= 4 * room for total, room in zip(totals, _SMALL, strict=True)):
        return _SMALL
    while nodes > 2**14 and nodes >= 4 * graphs.node_count:
        nodes //= 4
    arcs_per_node = min(max(round_up(int(0.75 * totals[1] / totals[0]) + 1), 2), 16)
    nodes_per_graph = min(max(round_up(int(0.7 * totals[0] / totals[2]) + 1), 8), 128)
    return Capacity(nodes, nodes * arcs_per_node, nodes // nodes_per_graph)


def split(graphs: GraphSet, usual: Capacity) -> Iterator[tuple[int, int, Capacity]]:
    """(start, stop, capacity) of consecutive batches. A graph too large for `usual` gets a larger batch."""
    node_ends, arc_ends = graphs.node_offsets, graphs.arc_offsets[graphs.node_offsets]
    start = 0
    while start < len(graphs):
        nodes, arcs = int(graphs.sizes[start]) + 1, int(graphs.arc_counts[start])
        room = usual
        if nodes > usual.nodes or arcs > usual.arcs:
            nodes, arcs = _enlarged(nodes, usual.nodes), _enlarged(arcs, usual.arcs)
            room = Capacity(nodes, max(arcs, 2 * nodes), usual.graphs)
        stop = min(
            start + room.graphs - 1,
            int(np.searchsorted(node_ends, node_ends[start] + room.nodes - 1, side="right")) - 1,
            int(np.searchsorted(arc_ends, arc_ends[start] + room.arcs, side="right")) - 1,
        )
        yield start, stop, room
        start = stop


def _enlarged(needed: int, usual: int) -> int:
    """Coarse steps while padding costs less than a compilation, then fine ones."""
    if needed <= usual:
        return usual
    return max(round_up(needed, 4), 2**14) if needed <= 2**18 else round_up(needed)


def padded(array: np.ndarray, length: int, dtype: type, fill: float = 0) -> np.ndarray:
    result: np.ndarray = np.empty((length, *array.shape[1:]), dtype)
    result[: len(array)] = array
    result[len(array) :] = fill
    return result


def short_codes(codes: np.ndarray) -> np.ndarray:
    """Label codes in 32 bits, which is all that JAX holds by default. Small integers keep their value."""
    return (codes + ((codes + 2**31) >> 32) * 0x2545F491).astype(np.int32)


def signal_arrays(graphs: GraphSet, rows: slice | np.ndarray, length: int) -> dict[str, np.ndarray]:
    """The signals of the nodes `rows`, padded for the device."""
    arrays = {}
    if graphs.labels is not None:
        arrays["label"] = padded(short_codes(graphs.labels[rows]), length, np.int32)
    if graphs.attributes is not None:
        exact = np.clip(graphs.attributes[rows], -1e30, 1e30)
        arrays["attributes"] = padded(exact, length, np.float32)
        # What float32 lost. Without it, two large attributes could round further apart than they are.
        rest = np.fmod(exact - arrays["attributes"][: len(exact)], ATTRIBUTE_PERIOD)
        arrays["attribute_rest"] = padded(rest, length, np.float32)
    return arrays


def pack(graphs: GraphSet, positions: np.ndarray, room: Capacity) -> jraph.GraphsTuple:
    """All of `graphs` as one batch. `positions` says where each stands in the user's input."""
    count, node_count = len(graphs), graphs.node_count
    n_node, n_edge = (padded(counts, room.graphs, np.int32) for counts in (graphs.sizes, graphs.arc_counts))
    n_node[count], n_edge[count] = room.nodes - node_count, room.arcs - len(graphs.neighbors)

    nodes = signal_arrays(graphs, slice(None), room.nodes)
    nodes["graph"] = np.repeat(np.arange(room.graphs, dtype=np.int32), n_node)
    nodes["rank"] = padded(
        np.arange(node_count) - graphs.node_offsets[:-1].repeat(graphs.sizes), room.nodes, np.int32
    )
    if graphs.masses is not None:
        nodes["mass"] = padded(graphs.masses, room.nodes, np.float32)
    edges = {}
    if graphs.weights is not None:
        edges["weight"] = padded(graphs.weights, room.arcs, np.float32)
    if graphs.edge_labels is not None:
        edges["label"] = padded(short_codes(graphs.edge_labels), room.arcs, np.int32)
    return jraph.GraphsTuple(
        nodes=nodes,
        edges=edges,
        senders=padded(graphs.neighbors, room.arcs, np.int32, node_count),
        receivers=padded(graphs.arc_owners(), room.arcs, np.int32, node_count),
        globals={
            "position": padded(positions, room.graphs, np.int32, -1),
            "mask": np.arange(room.graphs) < count,
        },
        n_node=n_node,
        n_edge=n_edge,
    )


def with_positions(batches: Iterable[Any]) -> Iterator[tuple[np.ndarray, jraph.GraphsTuple]]:
    """Each batch, after the places of its real graphs in the input."""
    return ((batch.globals["position"][batch.globals["mask"]], batch) for batch in batches)


def require_packed(batch: object) -> None:
    found = getattr(batch, "globals", None)
    if not (isinstance(found, dict) and {"position", "mask"} <= found.keys()):
        raise InputError(
            "apply takes a validated, padded batch: loop over ensemble.pack(graphs), or call embed"
        )

"""The input rules: from raw arrays to a `GraphSet`, or to an error that names the place."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.arcs import undirected_arcs
from jaxwl._graphs.canonical import canonical_rows
from jaxwl._graphs.fields import CHOSEN_WEIGHTS, Fields
from jaxwl._graphs.graph_set import GraphSet, offsets_of
from jaxwl._graphs.labels import label_codes
from jaxwl._graphs.values import Place, checked_masses, scaled_attributes
from jaxwl._graphs.weights import checked_weights

MAX_NODES = 200_000_000  # in one set held in memory
MAX_EDGES = 1_000_000_000
_STRAY = "the edge ends at a missing node, or leads into another graph"
_INDEX_TYPES = (np.dtype(np.int32), np.dtype(np.int64))


class Places(NamedTuple):
    """How errors name a graph, a node and an edge, given its position: by file and line, say."""

    graph: Place | None = None
    node: Place | None = None
    edge: Place | None = None


def shifted(place: Place, first: int) -> Place:
    """`place` for a part that starts at position `first`."""
    return lambda position: place(first + position)


def check_size(place: str, nodes: float, edges: float = 0) -> None:
    """Refuse a claimed size before anything is allocated for it."""
    for count, limit, name in ((nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges")):
        if count > limit:
            raise InputError(f"{place}: {int(count):,} {name} are more than the limit of {limit:,} at a time")


def build_graphs(
    sizes: Any,
    senders: Any,
    receivers: Any,
    *,
    edge_counts: Any = None,
    weights: Any = None,
    edge_labels: Any = None,
    labels: Any = None,
    attributes: Any = None,
    masses: Any = None,
    targets: Any = None,
    ids: Any = None,
    smiles: np.ndarray | None = None,
    target_names: tuple[str, ...] = (),
    directed: Any = False,
    fields: Fields | None = None,
    places: Places = Places(),  # noqa: B008
) -> GraphSet:
    """Validate graphs whose nodes are numbered from 0 across the set, graph by graph.

    Edges may come in any order, once, in both directions or repeated. `edge_counts`, if given, says how
    many consecutive edges each graph claims. `directed` (one flag, or one an edge) marks arcs whose reverse
    must be listed too. `fields` are the user's options, for the scales, the rules on weights and `symmetrize`.
    Without them, weights must lie in [0, 1].
    """
    unit_weights = fields is None
    fields = fields or CHOSEN_WEIGHTS
    graph_place = places.graph or (lambda graph: f"graph {graph}")

    def span() -> str:
        return graph_place(0) + " and the rest of its batch" * (np.size(sizes) > 1)

    sizes = _integers(sizes, span, "n_node")
    senders, receivers = _integers(senders, span, "senders"), _integers(receivers, span, "receivers")
    node_offsets = _node_offsets(sizes, len(senders), graph_place)
    node_count = int(node_offsets[-1])
    node_place = places.node or _place_within(node_offsets, graph_place, "node")

    _check_lengths(span, len(senders), "edges", receivers=receivers, weights=weights, edge_labels=edge_labels)
    _check_lengths(span, node_count, "nodes", labels=labels, attributes=attributes, masses=masses)
    if edge_counts is not None:
        edge_counts = _integers(edge_counts, span, "n_edge")
    _check_lengths(span, len(sizes), "graphs", edge_counts=edge_counts, targets=targets, ids=ids)
    edge_place = places.edge or "edge {}".format
    if edge_counts is not None:
        edge_offsets = _edge_offsets(edge_counts, len(senders), span)
        edge_place = places.edge or _place_within(edge_offsets, graph_place, "edge")

    values = {}
    if weights is not None and fields.weight is not False:
        weights = checked_weights(weights, receivers, node_offsets, fields, edge_place)
        if weights is not None:
            if unit_weights and weights.max(initial=0) > 1:
                edge = int((weights > 1).argmax())
                raise InputError(
                    f"{edge_place(edge)}: the edge weight {weights[edge]:g} is outside [0, 1]; "
                    "rescale all weights, or ignore them"
                )
            values["weights"] = weights
    if edge_labels is not None:
        values["edge_labels"] = label_codes(edge_labels, edge_place)
    arc_offsets = None
    if edge_counts is not None and len(sizes):
        # The arcs may be in order of either end, and the first arc tells which, unless it is a loop.
        by_senders = len(senders) > 1 and senders[0] < receivers[0]
        owners, neighbors = (senders, receivers) if by_senders else (receivers, senders)
        arc_offsets = canonical_rows(owners, neighbors, values, node_offsets, edge_offsets)
    if arc_offsets is None:
        _check_endpoints(sizes, senders, receivers, edge_counts, edge_place)
        owners, neighbors, values = undirected_arcs(
            senders, receivers, values, sizes, directed, fields.symmetrize, edge_place
        )
        arc_offsets = offsets_of(np.bincount(owners, minlength=node_count))
    return GraphSet(
        node_offsets,
        arc_offsets,
        neighbors.astype(np.int32),
        labels=None if labels is None else label_codes(labels, node_place),
        attributes=None
        if attributes is None
        else scaled_attributes(attributes, fields.fixed_scale, node_place),
        masses=None if masses is None else checked_masses(masses, node_offsets, graph_place, node_place),
        targets=None if targets is None else np.asarray(targets),
        ids=None if ids is None else np.asarray(ids),
        smiles=smiles,
        target_names=target_names,
        attribute_scale=fields.fixed_scale,
        **values,
    )


def _node_offsets(sizes: np.ndarray, edge_count: int, place: Place) -> np.ndarray:
    if len(sizes) == 1 and 0 < (size := sizes.item()) <= MAX_NODES and edge_count <= MAX_EDGES:
        return np.array([0, size])  # for one small graph, each call of NumPy counts
    if (sizes <= 0).any():
        raise InputError(f"{place(int((sizes <= 0).argmax()))}: has no nodes")
    if len(sizes):
        check_size(place(int(sizes.argmax())), sizes.sum(dtype=np.float64), edge_count)
    return offsets_of(sizes)


def _edge_offsets(counts: np.ndarray, edge_count: int, place: Callable[[], str]) -> np.ndarray:
    if len(counts) == 1 and counts.item() == edge_count:
        return np.array([0, edge_count])
    if (counts < 0).any() or counts.sum(dtype=np.float64) != edge_count:
        raise InputError(f"{place()}: n_edge counts {counts.sum():,} edges, but {edge_count:,} are listed")
    return offsets_of(counts)


def _place_within(offsets: np.ndarray, graph_place: Place, noun: str) -> Place:
    def place(position: int) -> str:
        graph = int(np.searchsorted(offsets, position, side="right")) - 1
        return f"{graph_place(graph)}, {noun} {position - offsets[graph]}"

    return place


def _integers(values: Any, place: Callable[[], str], name: str) -> np.ndarray:
    array = np.asarray(() if values is None else values)
    if array.ndim == 1 and array.dtype in _INDEX_TYPES:
        return array
    if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
        found = f"{array.dtype} of shape {array.shape}"
        raise InputError(f"{place()}: {name} must be a 1-D array of integers, not {found}")
    return np.atleast_1d(array.astype(np.int64))


def _check_lengths(place: Callable[[], str], count: int, noun: str, **arrays: Any) -> None:
    for name, array in arrays.items():
        if array is not None:
            length = len(array) if getattr(array, "ndim", 0) or isinstance(array, Sequence) else "no"
            if length != count:
                cause = f"there are {count} {noun}, but {length} rows of {name.replace('_', ' ')}"
                raise InputError(f"{place()}: {cause}")


def _check_endpoints(
    sizes: np.ndarray, senders: np.ndarray, receivers: np.ndarray, edge_counts: Any, place: Place
) -> None:
    if not len(senders):
        return
    if edge_counts is not None:
        # Four passes that write nothing, unless there is a faulty edge to find.
        used = edge_counts > 0
        starts, offsets = offsets_of(edge_counts)[:-1][used], offsets_of(sizes)
        if all(
            (np.minimum.reduceat(ends, starts) >= offsets[:-1][used]).all()
            and (np.maximum.reduceat(ends, starts) < offsets[1:][used]).all()
            for ends in (senders, receivers)
        ):
            return
        firsts, stops = offsets[:-1].repeat(edge_counts), offsets[1:].repeat(edge_counts)
        strays = (np.minimum(senders, receivers) < firsts) | (np.maximum(senders, receivers) >= stops)
        raise InputError(f"{place(int(strays.argmax()))}: {_STRAY}")
    graph_of = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    for ends in (senders, receivers):
        if ends.min() < 0 or ends.max() >= len(graph_of):
            edge = int(((ends < 0) | (ends >= len(graph_of))).argmax())
            raise InputError(f"{place(edge)}: the edge ends at a missing node")
    if (strays := graph_of.take(senders) != graph_of.take(receivers)).any():
        raise InputError(f"{place(int(strays.argmax()))}: {_STRAY}")

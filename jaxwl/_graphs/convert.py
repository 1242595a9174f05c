"""Graphs that are already in memory. Types are told by their shape, so their libraries are not imported."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import numpy as np

from jaxwl._errors import InputError
from jaxwl._graphs.build import Place, Places, build_graphs
from jaxwl._graphs.graph_set import EDGE_FIELDS, NODE_FIELDS, GraphSet, concatenate, offsets_of


@dataclass(frozen=True)
class Fields:
    """Which named values of a graph to use, and how. `as_graphs` describes each."""

    label: str | Sequence[str] | None = None
    attributes: str | Sequence[str] | None = None
    mass: str | None = None
    weight: str | None = None
    edge_label: str | Sequence[str] | None = None
    symmetrize: bool = False
    attribute_scale: float = 1.0


def from_memory(data: Any, fields: Fields) -> GraphSet:
    """One graph, or an iterable of graphs of any supported types."""
    items = [data] if _converter(data) else data
    if not isinstance(items, Iterable) or isinstance(items, Mapping):
        raise InputError(f"cannot read a {type(data).__name__} as graphs; {_SUPPORTED}")
    sets: list[GraphSet] = []
    for convert, group in groupby(items, _converter):
        run, first = list(group), sum(map(len, sets))
        if convert is None:
            raise InputError(f"graph {first}: cannot read a {type(run[0]).__name__}; {_SUPPORTED}")
        sets.append(convert(run, fields, lambda graph, first=first: f"graph {first + graph}"))
    return concatenate(sets) if sets else build_graphs([], [], [])


_SUPPORTED = "pass jraph.GraphsTuples or NetworkX graphs"


def _converter(item: Any) -> Any:
    if isinstance(item, GraphSet):
        return _from_sets
    if hasattr(item, "n_node") and hasattr(item, "senders"):
        return _from_tuples
    if hasattr(item, "is_directed") and hasattr(item, "adj"):
        return from_networkx
    return None


def _from_sets(sets: list[GraphSet], fields: Fields, place: Place) -> GraphSet:
    return concatenate(sets)


def _from_tuples(tuples: list[Any], fields: Fields, place: Place) -> GraphSet:
    sets, first = [], 0
    for graphs in tuples:
        here = lambda graph, first=first: place(first + graph)  # noqa: E731
        nodes, edges = graphs.nodes, graphs.edges
        if nodes is not None and not isinstance(nodes, Mapping):
            nodes = np.asarray(nodes)
            nodes = {"label" if nodes.ndim == 1 and nodes.dtype.kind in "biuUSO" else "attributes": nodes}
        values = _known_values(nodes or {}, NODE_FIELDS, f"{here(0)}: nodes")
        if isinstance(edges, Mapping):
            values |= _known_values(edges, EDGE_FIELDS, f"{here(0)}: edges")
        has_targets = np.shape(graphs.globals)[:1] == (np.size(graphs.n_node),)
        sets.append(
            build_graphs(
                graphs.n_node,
                graphs.senders,
                graphs.receivers,
                edge_counts=graphs.n_edge,
                targets=graphs.globals if has_targets else None,
                attribute_scale=fields.attribute_scale,
                places=Places(graph=here),
                **values,
            )
        )
        first += len(sets[-1])
    return concatenate(sets)


def _known_values(values: Mapping[str, Any], known: dict[str, str], place: str) -> dict[str, Any]:
    if unknown := [key for key in values if key not in known]:
        raise InputError(f"{place} has the unknown key {unknown[0]!r}; the keys are {', '.join(known)}")
    return {known[key]: value for key, value in values.items()}


def from_networkx(graphs: list[Any], fields: Fields, place: Place) -> GraphSet:
    sizes = [len(graph) for graph in graphs]
    node_offsets = offsets_of(sizes)
    senders: list[int] = []
    degrees: list[int] = []
    edge_data: list[Mapping[str, Any]] = []
    needs_edge_data = fields.weight is not None or fields.edge_label is not None
    for graph, first in zip(graphs, node_offsets.tolist(), strict=False):
        number = dict(zip(graph, range(first, first + len(graph)), strict=True))
        adjacency = dict(graph.adjacency())
        rows = [adjacency[node] for node in number]
        if needs_edge_data and graph.is_multigraph():
            edge_data.extend(data for row in rows for keyed in row.values() for data in keyed.values())
            rows = [[node for node, keyed in row.items() for _ in keyed] for row in rows]
        elif needs_edge_data:
            edge_data.extend(chain.from_iterable(row.values() for row in rows))
        degrees.extend(map(len, rows))
        senders.extend(map(number.__getitem__, chain.from_iterable(rows)))
    receivers = np.repeat(np.arange(len(degrees)), np.array(degrees, np.int64))

    def locate(node: int) -> tuple[str, Any]:
        graph = int(np.searchsorted(node_offsets, node, side="right")) - 1
        return place(graph), list(graphs[graph])[node - node_offsets[graph]]

    def node_place(node: int) -> str:
        return "{}, node {!r}".format(*locate(node))

    def edge_place(edge: int) -> str:
        return "{}, edge ({!r}, {!r})".format(*locate(receivers[edge]), locate(senders[edge])[1])

    needs_node_data = any(name is not None for name in (fields.label, fields.attributes, fields.mass))
    node_data = [data for graph in graphs for _, data in graph.nodes(data=True)] if needs_node_data else []
    directed = np.array([graph.is_directed() and not fields.symmetrize for graph in graphs], bool)
    return build_graphs(
        sizes,
        senders,
        receivers,
        labels=_named(node_data, fields.label, node_place),
        attributes=_named(node_data, fields.attributes, node_place),
        masses=_named(node_data, fields.mass, node_place),
        weights=_named(edge_data, fields.weight, edge_place),
        edge_labels=_named(edge_data, fields.edge_label, edge_place),
        directed=np.repeat(directed, sizes)[receivers],
        attribute_scale=fields.attribute_scale,
        places=Places(place, node_place, edge_place),
    )


def _named(records: list[Mapping[str, Any]], names: str | Sequence[str] | None, place: Place) -> Any:
    """The value, or the row of values, that each record holds under `names`."""
    if names is None:
        return None
    columns = []
    for name in [names] if isinstance(names, str) else names:
        try:
            columns.append([record[name] for record in records])
        except KeyError:
            position = next(at for at, record in enumerate(records) if name not in record)
            found = ", ".join(map(repr, records[position])) or "none"
            raise InputError(f"{place(position)}: has no value named {name!r} (it has {found})") from None
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

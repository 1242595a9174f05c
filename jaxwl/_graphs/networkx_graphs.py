"""NetworkX graphs, read through their public interface without importing the library."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from jaxwl._graphs.build import Place, Places, build_graphs
from jaxwl._graphs.fields import Fields, Names, listed, missing_name
from jaxwl._graphs.graph_set import GraphSet, offsets_of


def from_networkx(graphs: list[Any], fields: Fields, place: Place) -> GraphSet:
    sizes = [len(graph) for graph in graphs]
    node_offsets = offsets_of(sizes)
    senders: list[int] = []
    degrees: list[int] = []
    edge_data: list[Mapping[str, Any]] = []
    needs_edge_data = bool(fields.edge_names())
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

    node_data = (
        [data for graph in graphs for _, data in graph.nodes(data=True)] if fields.node_names() else []
    )
    directed = np.array([graph.is_directed() for graph in graphs], bool)
    return build_graphs(
        sizes,
        senders,
        receivers,
        **{key: _named(node_data, names, node_place) for key, names in fields.node_names().items()},
        **{key: _named(edge_data, names, edge_place) for key, names in fields.edge_names().items()},
        directed=np.repeat(directed, sizes)[receivers] if directed.any() else False,
        symmetrize=fields.symmetrize,
        attribute_scale=fields.attribute_scale,
        places=Places(place, node_place, edge_place),
    )


def _named(records: list[Mapping[str, Any]], names: Names, place: Place) -> list[Any]:
    """The value, or the row of values, that each record holds under `names`."""
    columns = []
    for name in listed(names):
        try:
            columns.append([record[name] for record in records])
        except KeyError:
            position = next(at for at, record in enumerate(records) if name not in record)
            raise missing_name(place(position), name, records[position]) from None
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

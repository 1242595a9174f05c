"""NetworkX, igraph and rustworkx graphs, read through their public interfaces without importing them."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import chain, count, islice
from numbers import Real
from operator import methodcaller
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.errors import tell
from jaxwl._graphs.build import Place, Places, build_graphs
from jaxwl._graphs.fields import Fields, Names, listed, missing_name
from jaxwl._graphs.graph_set import GraphSet, offsets_of

Record: TypeAlias = Mapping[str, Any]  # the named values of a node or an edge

# Node values that their owner would expect to count. They may as well hold names, so they are not guessed at.
_LIKELY_SIGNALS = frozenset({"label", "labels", "x", "feat", "feature", "features", "attributes"})


class _Listing(NamedTuple):
    """One graph. Ends are positions in `nodes`."""

    nodes: Collection[Hashable]
    sources: Sequence[int]
    targets: Sequence[int]
    node_records: Sequence[Record]
    edge_records: Sequence[Record]  # or none, if all are empty
    directed: bool
    repeats: Sequence[int] | None = None  # how many edges each of `sources` stands for; by default one


def from_networkx(graphs: list[Any], fields: Fields, place: Place) -> GraphSet:
    needed_records = None if fields.node_names() else 1  # the first shows what is left out

    def listing(graph: Any) -> _Listing:
        number = dict(zip(graph, count()))
        records = list(map(graph.nodes.__getitem__, islice(number, needed_records)))
        adjacency = dict(graph.adjacency())
        rows = list(map(adjacency.__getitem__, number))
        values: Any = dict.values if rows and type(rows[0]) is dict else methodcaller("values")  # in a view
        has_records = any(chain.from_iterable(map(values, rows)))
        edges = list(chain.from_iterable(map(values, rows))) if has_records else []
        if graph.is_multigraph():
            edges = [record for keyed in edges for record in keyed.values()]
            rows = [[node for node, keyed in row.items() for _ in keyed] for row in rows]
        targets = tuple(map(number.__getitem__, chain.from_iterable(rows)))
        degrees = tuple(map(len, rows))
        return _Listing(graph, range(len(rows)), targets, records, edges, graph.is_directed(), degrees)

    return _built(list(map(listing, graphs)), fields, place)


def from_igraph(graphs: list[Any], fields: Fields, place: Place) -> GraphSet:
    def records(items: Any) -> list[Record]:
        """igraph gives None for a value that was never set."""
        names = items.attributes()
        rows = zip(*(items[name] for name in names), strict=True) if names else [()] * len(items)
        return [{name: x for name, x in zip(names, row, strict=True) if x is not None} for row in rows]

    def listing(graph: Any) -> _Listing:
        sources, targets = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2).T.tolist()
        nodes = range(graph.vcount())
        return _Listing(nodes, sources, targets, records(graph.vs), records(graph.es), graph.is_directed())

    return _built(list(map(listing, graphs)), fields, place)


def from_rustworkx(graphs: list[Any], fields: Fields, place: Place) -> GraphSet:
    def record(payload: object, number_name: str) -> Record:
        if payload is None or isinstance(payload, Mapping):
            return payload or {}
        return (
            {"payload": payload, number_name: payload} if isinstance(payload, Real) else {"payload": payload}
        )

    def listing(graph: Any) -> _Listing:
        nodes, edges = list(graph.node_indices()), list(graph.weighted_edge_list())
        number = dict(zip(nodes, range(len(nodes)), strict=True))  # removed nodes leave gaps
        return _Listing(
            nodes,
            [number[edge[0]] for edge in edges],
            [number[edge[1]] for edge in edges],
            [record(payload, "payload") for payload in graph.nodes()],
            [record(edge[2], "weight") for edge in edges],
            hasattr(graph, "in_degree"),
        )

    return _built(list(map(listing, graphs)), fields, place)


def _built(graphs: list[_Listing], fields: Fields, place: Place) -> GraphSet:
    sizes = np.array([len(graph.nodes) for graph in graphs])
    counts = np.array([len(graph.targets) for graph in graphs])
    node_offsets, shifts = offsets_of(sizes), np.repeat(offsets_of(sizes)[:-1], counts)
    sources = _joined(graph.sources for graph in graphs)
    if graphs[0].repeats is not None:
        sources = sources.repeat(_joined(graph.repeats or () for graph in graphs))
    sources, targets = sources + shifts, _joined(graph.targets for graph in graphs) + shifts

    def locate(node: int) -> tuple[str, Hashable]:
        at = int(np.searchsorted(node_offsets, node, side="right")) - 1
        return place(at), list(graphs[at].nodes)[node - node_offsets[at]]

    def node_place(node: int) -> str:
        return "{}, node {!r}".format(*locate(node))

    def edge_place(edge: int) -> str:
        return "{}, edge ({!r}, {!r})".format(*locate(sources[edge]), locate(targets[edge])[1])

    fields.node_signals(None, None, place(0))
    values = {}
    if names := fields.node_names():
        nodes = list(chain.from_iterable(graph.node_records for graph in graphs))
        values = {key: _named(nodes, name, node_place) for key, name in names.items()}
    elif type(fields) is Fields and fields.signals in ("auto", "all"):  # a reader reports for itself
        firsts = chain.from_iterable(graph.node_records[0] for graph in graphs if graph.node_records)
        if unused := _LIKELY_SIGNALS.intersection(firsts):
            tell(
                f'left out the node value {min(unused)!r}; name it as label= or attributes=, or pass signals="none"'
            )
    if names := fields.edge_names():
        edges = list(chain.from_iterable(map(_edge_records, graphs)))
        values |= {key: _named(edges, name, edge_place) for key, name in names.items()}
    if "weights" not in values and (weights := _default_weights(graphs, fields, place)):
        values["weights"] = weights
    directed = np.array([graph.directed for graph in graphs])
    return build_graphs(
        sizes,
        targets,
        sources,
        edge_counts=counts,
        directed=directed.repeat(counts) if directed.any() else False,
        fields=fields,
        places=Places(place, node_place, edge_place),
        **values,  # type: ignore[arg-type]
    )


def _joined(runs: Iterable[Sequence[int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(runs), np.int64)


def _edge_records(graph: _Listing) -> Sequence[Record]:
    return graph.edge_records or [{}] * len(graph.targets)


def _default_weights(graphs: list[_Listing], fields: Fields, place: Place) -> list[Any]:
    """The weight of each edge, or nothing if no graph has any. A missing one is 1, as in NetworkX."""
    names = []
    for at, graph in enumerate(graphs):
        held: set[str] = set().union(*filter(None, graph.edge_records))
        names.append(name := fields.weight_name(held) if held or fields.chooses_weights else None)
        if name and graph.targets and name not in held:
            raise missing_name(f"{place(at)}, each edge", name, held)
    if not any(names):
        return []
    pairs = zip(graphs, names, strict=True)
    return [record.get(name, 1) if name else 1 for graph, name in pairs for record in _edge_records(graph)]


def _named(records: list[Record], names: Names, place: Place) -> list[Any]:
    """The value, or the row of values, that each record holds under `names`."""
    columns = []
    for name in listed(names):
        try:
            columns.append([record[name] for record in records])
        except KeyError:
            position = next(at for at, record in enumerate(records) if name not in record)
            raise missing_name(place(position), name, records[position]) from None
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

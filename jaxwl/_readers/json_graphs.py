"""JSON: node-link graphs, records with an `edge_index`, and the edge lists of karateclub and graph2vec."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count, groupby, islice
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxwl._graphs import GraphSet
from jaxwl._graphs.fields import listed
from jaxwl._graphs.torch_geometric import from_torch_geometric
from jaxwl._readers import chunks
from jaxwl._readers.cells import typed
from jaxwl._readers.documents import check_nodes, converted, graph_place, parsing, targets_of
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report

if TYPE_CHECKING:
    from networkx import Graph

_GRAPHS_IN_CHUNK = 1 << 6  # more would keep the garbage collector busy
_KEY = object()  # under which a graph of a collection holds its name
_GRAPH_KEYS = {"nodes", "edges", "links", "edge_index"}


def read_json(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    for has_index, run in groupby(_records(file), lambda entry: "edge_index" in entry[1]):
        if has_index:
            yield from from_records(run, options, report)
        while chunk := list(islice(run, _GRAPHS_IN_CHUNK)):
            places, records = zip(*chunk, strict=True)
            label = "features" if "features" in records[0] and "nodes" not in records[0] else None
            graphs = converted(list(map(_graph, records, places)), options, report, places.__getitem__, label)
            yield replace(graphs, ids=np.array([x[_KEY] for x in records])) if _KEY in records[0] else graphs


def _records(file: File) -> Iterator[tuple[str, dict[Any, Any]]]:
    """The place and content of each graph."""
    lines = ((f"{file}, line {number}", line) for number, line in file.lines())
    for place, text in lines if file.suffix in (".jsonl", ".ndjson") else [(str(file), file.text())]:
        with parsing(place, "JSON of graphs"):
            if isinstance(data := json.loads(text), list) or _GRAPH_KEYS & set(data):
                records = list(map(dict, data if isinstance(data, list) else [data]))
                yield from zip(map(graph_place(place, len(records)), count()), records, strict=False)
                continue
            numbered = all(name.isdecimal() and str(typed(name)) == name for name in data)
            for name, edges in data.items():
                yield f"{place}, graph {name!r}", {"edges": edges, _KEY: typed(name) if numbered else name}


def _tupled(node: object) -> object:
    return tuple(map(_tupled, node)) if isinstance(node, list) else node


def _graph(data: dict[str, Any], place: str) -> "Graph":
    import networkx as nx

    with parsing(place, "JSON of graphs"):
        edges = data["links" if "links" in data else "edges"]
        if "nodes" not in data:
            features = data.get("features", {})
            names = {str(node): node for node in chain(map(typed, features), *edges)}
            graph = nx.Graph()
            graph.graph = {name: x for name, x in data.items() if name not in ("edges", "features", _KEY)}
            graph.add_nodes_from(sorted(names.values(), key=lambda node: (isinstance(node, str), node)))
            graph.add_edges_from((names[str(first)], names[str(second)]) for first, second in edges)
            nx.set_node_attributes(
                graph, {names[str(typed(node))]: x for node, x in features.items()}, "features"
            )
            return graph
        ids = [_tupled(node.get("id", position)) for position, node in enumerate(data["nodes"])]
        ends = (edge[end] for edge in edges for end in ("source", "target"))
        taken = set(map(str, ids))
        if all(type(end) is int and 0 <= end < len(ids) and str(end) not in taken for end in ends):
            edges = [x | {"source": ids[x["source"]], "target": ids[x["target"]]} for x in edges]  # as in D3
        for repeats in (False, True):  # a multigraph is slower, and seldom needed
            graph = nx.node_link_graph({**data, "multigraph": repeats, "edges": edges}, edges="edges")
            if graph.number_of_edges() == len(edges):
                break
        check_nodes(graph, ids)
        graph.graph = dict(graph.graph)
        return graph


def from_records(
    entries: Iterator[tuple[str, dict[str, Any]]], options: ReadOptions, report: Report
) -> Iterator[GraphSet]:
    """Graphs under PyTorch Geometric's names, or Hugging Face's, which has `node_feat` for `x`."""
    named = chain(*map(listed, (options.node_names() | options.edge_names()).values()))
    keys = {"x", "node_feat", "edge_attr", "edge_weight", *named}
    while chunk := list(islice(entries, _GRAPHS_IN_CHUNK)):
        (places, records), objects = zip(*chunk, strict=True), []
        report.target_names = listed(options.target or ("y" if "y" in records[0] else None))
        report.offer(records[0], [*keys, "edge_index", "num_nodes", *report.target_names], options.id_column)
        for place, record in chunk:
            with parsing(place, "as a graph"):
                held = {key: np.array(record[key]) for key in keys if record.get(key) is not None}
                held |= {"x": held["node_feat"]} if "node_feat" in held else {}
                ends = ends if (ends := np.array(record["edge_index"])).size else np.empty((2, 0), np.int64)
                size = int(record.get("num_nodes") or (len(held["x"]) if "x" in held else ends.max() + 1))
                chunks.check_isolated(place, size, ends.size)
                objects.append(SimpleNamespace(**held | {"edge_index": ends, "num_nodes": size}))
        yield replace(
            from_torch_geometric(objects, options, places.__getitem__),
            targets=targets_of(records, report.target_names * options.with_targets, places.__getitem__),
            ids=targets_of(records, options.id_column, places.__getitem__),
        )

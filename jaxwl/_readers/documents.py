"""GraphML, GML and node-link JSON, parsed by NetworkX."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, AnyStr
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
from networkx.readwrite.graphml import GraphMLReader

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._graphs.fields import listed, missing_name
from jaxwl._graphs.networkx_graphs import from_networkx
from jaxwl._readers.cells import typed_targets
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report

MAX_DOCUMENT = 1 << 29  # characters; parsed, a document takes some 20 times as much memory

_GML_TOKEN = re.compile(r'"[^"]*"|#.*|\b(graph\s*\[)|\b(multigraph\s+[01])\b')
_MALFORMED = (
    nx.NetworkXError,
    ParseError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RecursionError,
)


def read_graphml(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    with file.open() as stream:  # as bytes, since XML declares its encoding
        text = b"".join(_limited(file, iter(lambda: stream.read(1 << 20), b"")))
    text = text.lstrip().replace(b"<graphml>", f'<graphml xmlns="{GraphMLReader.NS_GRAPHML}">'.encode(), 1)
    graphs = _parsed(str(file), "GraphML", lambda: list(_GraphML(force_multigraph=True)(string=text)))
    return _converted(file, graphs, options, report)


def read_gml(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    # NetworkX refuses repeated arcs unless the graph is declared a multigraph.
    text = _GML_TOKEN.sub(lambda m: m[1] + " multigraph 1 " if m[1] else "" if m[2] else m[0], _text(file))
    return _converted(
        file, [_parsed(str(file), "GML", lambda: nx.parse_gml(text, label=None))], options, report
    )


def read_json(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    if file.suffix not in (".jsonl", ".ndjson"):
        yield from _converted(file, _node_link_graphs(str(file), _text(file)), options, report)
        return
    for first, block in file.blocks():
        graphs, places = [], []
        for number, line in enumerate(block.split("\n"), first):
            if line.strip():
                graphs += (found := _node_link_graphs(place := f"{file}, line {number}", line))
                places += [place] * len(found)
        yield from _converted(file, graphs, options, report, places)


def _text(file: File) -> str:
    return "".join(_limited(file, (block for _, block in file.blocks())))


def _limited(file: File, blocks: Iterator[AnyStr]) -> Iterator[AnyStr]:
    length = 0
    for block in blocks:
        if (length := length + len(block)) > MAX_DOCUMENT:
            raise InputError(
                f"{file}: is over this format's limit of {MAX_DOCUMENT >> 20} MB; use an edge list"
            )
        yield block


def _parsed(place: str, form: str, parse: Callable[[], Any]) -> Any:
    try:
        return parse()
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(f"{place}: is not valid {form} ({cause})") from error


class _GraphML(GraphMLReader):
    """NetworkX would add a missing node, merge two with one id, skip nested graphs and apply no defaults."""

    def make_graph(self, element: Any, keys: Any, defaults: Any, G: Any = None) -> Any:
        graph = super().make_graph(element, keys, defaults, G)
        if G is None:
            _check_nodes(graph, [node.get("id") for node in element.iter(f"{{{self.NS_GRAPHML}}}node")])
            for records, name in ((graph.nodes, "node_default"), (graph.edges, "edge_default")):
                for key, default in graph.graph.pop(name).items():
                    for record in records.values():
                        record.setdefault(key, default)
        return graph


def _check_nodes(graph: Any, declared: list[Any]) -> None:
    known = set(declared)
    if len(known) < len(declared):
        raise ValueError("two nodes have the same id")
    if missing := [node for node in graph if node not in known]:
        raise ValueError(f"an edge ends at the missing node {missing[0]!r}")
    if len(graph) < len(known):
        raise ValueError("it has nested graphs")


def _tupled(node: Any) -> Any:
    return tuple(map(_tupled, node)) if isinstance(node, list) else node


def _node_link_graphs(place: str, text: str) -> list[Any]:
    def graph_of(data: Any) -> Any:
        edges = "links" if "links" in data else "edges"
        graph = nx.node_link_graph({**data, "multigraph": True}, edges=edges)
        _check_nodes(
            graph, [_tupled(node.get("id", position)) for position, node in enumerate(data["nodes"])]
        )
        graph.graph = dict(graph.graph)
        return graph

    def parse() -> list[Any]:
        data = json.loads(text)
        return list(map(graph_of, data if isinstance(data, list) else [data]))

    return _parsed(place, "node-link JSON", parse)


def _converted(
    file: File, graphs: list[Any], options: ReadOptions, report: Report, places: list[str] | None = None
) -> Iterator[GraphSet]:
    if not graphs:
        return

    def place(graph: int) -> str:
        return places[graph] if places else f"{file}, graph {graph}" if len(graphs) > 1 else str(file)

    # These formats often keep a node's name under "label", so only a choice makes it a signal.
    asked = options.signals != "auto"
    label, attributes = options.node_signals(
        "label" if asked else None, "attributes" if asked else None, str(file)
    )
    first = graphs[0]
    names = chain(first.graph, *list(first.nodes.values())[:1], next(iter(first.edges.values()), ()))
    used = (label, attributes, options.mass, options.weight, options.edge_label, options.target)
    report.offer(list(map(str, names)), *used)
    converted = from_networkx(graphs, replace(options, label=label, attributes=attributes), place)
    if options.target is not None:
        for position, graph in enumerate(graphs):
            if absent := [name for name in listed(options.target) if name not in graph.graph]:
                raise missing_name(place(position), absent[0], graph.graph)
        rows = [[graph.graph[name] for name in listed(options.target)] for graph in graphs]
        cells = np.array([["" if value is None else str(value) for value in row] for row in rows])
        converted = replace(converted, targets=typed_targets(cells.T, place))
    yield converted

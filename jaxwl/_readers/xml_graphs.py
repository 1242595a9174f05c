"""GraphML and GEXF, parsed by NetworkX. A value that is not of its type stays text, so that it stops nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, fromstring

from jaxwl._graphs import GraphSet
from jaxwl._readers.cells import typed
from jaxwl._readers.documents import check_nodes, converted, graph_place, parsing
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report

if TYPE_CHECKING:
    from networkx import Graph


def _boolean(text: str) -> object:
    return {"true": True, "false": False}.get(text.strip().lower(), typed(text))


_TYPES: dict[str | None, Callable[[str], object]] = {"boolean": _boolean}
_TYPES |= dict.fromkeys(("int", "integer", "long", "float", "double"), typed)


def read_graphml(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    from networkx.readwrite.graphml import GraphMLReader

    reader, keys, graphs = GraphMLReader(force_multigraph=True), {}, []
    defaults: dict[str, dict[str | None, object]] = defaultdict(dict)
    with parsing(file, "GraphML"):
        root, reader.NS_GRAPHML = _root(file)
        for key in root.iterfind(".//{*}key"):
            name = key.get("attr.name") or key.get("yfiles.type") or key.get("id")
            keys[key.get("id")] = {"name": name, "type": (kind := _TYPES.get(key.get("attr.type"), str))}
            if (default := key.findtext("{*}default")) is not None:
                defaults[key.get("for", "all")][name] = kind(default)
        for element in root.iterfind("{*}graph"):
            graphs.append(graph := reader.make_graph(element, keys, {}))
            graph.graph = defaults["all"] | defaults["graph"] | graph.graph
            graph.graph |= {f"{kind}_default": defaults["all"] | defaults[kind] for kind in ("node", "edge")}
            _complete(graph, element)
    if graphs:
        yield converted(graphs, options, report, graph_place(file, len(graphs)))


def read_gexf(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    from networkx.readwrite.gexf import GEXFReader

    reader = GEXFReader()
    reader.python_type, reader.simple_graph = defaultdict(lambda: str, {**_TYPES, "flag": _boolean}), False
    reader.add_viz = lambda data, _: data
    with parsing(file, "GEXF"):
        root, reader.NS_GEXF = _root(file)
        for attribute in root.iterfind(".//{*}attribute[@type='boolean']"):
            attribute.set("type", "flag")  # which NetworkX leaves to `python_type`
        for element in root.findall("{*}graph")[:1]:
            _complete(graph := reader.make_graph(element), element)
            yield converted([graph], options, report, graph_place(file, 1))


def _root(file: File) -> tuple[Element, str]:
    """The document and its namespace. It is read as bytes, since XML declares its encoding."""
    root = fromstring(file.content().lstrip())
    return root, root.tag.rpartition("}")[0].lstrip("{")


def _complete(graph: "Graph", element: Element) -> None:
    """Check the nodes, and apply the defaults, which NetworkX only lists."""
    check_nodes(graph, [node.get("id") for node in element.iterfind(".//{*}node")])
    for records, name in ((graph.nodes, "node_default"), (graph.edges, "edge_default")):
        for key, default in graph.graph.pop(name, {}).items():
            for record in records.values():
                record.setdefault(key, default)

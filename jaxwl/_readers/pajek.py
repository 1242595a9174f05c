"""Pajek networks, parsed by NetworkX."""

import re
from collections.abc import Iterator

from jaxwl._graphs import GraphSet
from jaxwl._readers.chunks import check_isolated
from jaxwl._readers.documents import check_nodes, converted, graph_place, parsing
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report


def read_pajek(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    """NetworkX gets one section of edges at a time, and no vertices: it would merge those that share a label."""
    import networkx as nx

    graph, text = nx.MultiDiGraph(), "\n".join(line.strip() for _, line in file.lines() if line[0] != "%")
    with parsing(file, "Pajek"):
        for section in re.split(r"(?m)^(?=\*)", text)[1:]:
            title, *lines = section.splitlines()
            if (kind := title.lower().split()[0]) == "*vertices" and not graph:
                check_isolated(str(file), size := int(title.split()[1]), len(text))
                graph.add_nodes_from(map(str, range(1, size + 1)))
            elif kind in ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"):
                if kind == "*matrix":
                    rows = (enumerate(line.split(), 1) for line in lines)
                    kind, lines = (
                        "*arcs",
                        [f"{a} {b} {x}" for a, row in enumerate(rows, 1) for b, x in row if float(x)],
                    )
                elif kind.endswith("list"):
                    lines = [
                        f"{first} {other}" for first, *others in map(str.split, lines) for other in others
                    ]
                part = nx.parse_pajek(["*vertices 0", kind.removesuffix("list"), *lines])
                if part.number_of_edges() < len(lines):
                    raise ValueError("an edge has one end")
                part.add_nodes_from(graph)
                check_nodes(part, list(graph))
                graph.add_edges_from(part.to_directed().edges(data=True))
            elif kind != "*network":
                raise ValueError(f"{title[:40]} is no part of one network of edges and arcs")
    yield converted([graph], options, report, graph_place(file, 1))

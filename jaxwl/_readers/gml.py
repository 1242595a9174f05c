"""GML, parsed by NetworkX once it is in the dialect that NetworkX reads."""

import re
from collections.abc import Iterator

from jaxwl._graphs import GraphSet
from jaxwl._readers.documents import converted, graph_place, parsing
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report

# NetworkX reads 1e-05 as 1, and refuses igraph's -Inf, and repeated arcs outside a multigraph.
_RESPELLINGS = {
    r"\b(?<!\.)([0-9]+)(?=[eE][+-]?[0-9])": r"\1.0",
    r"([+-])(?i:inf(?:inity)?)\b": r"\1INF",
    r"[+-]?(?<!\w)(?:NaN|(?<=-)nan)\b": "NAN",
    r" (?i:inf(?:inity)?)(?=\s+[]A-Za-z])": " +INF",
    r" nan(?=\s+[]A-Za-z])": " NAN",
    r"multigraph\s+[01]\b": "",
    r"graph(?<!\wgraph)\s*\[": "graph [ multigraph 1 ",
}


def read_gml(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    from networkx import parse_gml

    parts = re.split(r'("[^"]*"|#.*)', file.text())
    code = "\0".join(parts[::2])  # all but strings and comments
    for pattern, spelling in _RESPELLINGS.items():
        code = re.sub(pattern, spelling, code)
    with parsing(file, "GML"):
        parts[::2] = code.split("\0")
        graph = parse_gml("".join(parts), label=None)
    yield converted([graph], options, report, graph_place(file, 1))

"""The table of formats, and which one serves a file."""

import re
from collections.abc import Callable, Iterator

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._readers import (
    adjacency,
    edges,
    gml,
    graph6,
    json_graphs,
    matrices,
    matrix_table,
    ogb,
    pajek,
    parquet,
    sdf,
    smiles,
    tu,
    xml_graphs,
)
from jaxwl._readers.edge_dictionaries import DictionaryTable, edge_of
from jaxwl._readers.edge_layout import LIST_SUFFIXES
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.table import Table

TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
ARRAYS = (".npy", ".npz", ".mat", ".parquet", ".pq")

# Formats that take a whole folder, with the test for the one file that each must have.
DATA_SETS = {"tu": (tu.read_tu, tu.is_indicator), "ogb": (ogb.read_ogb, ogb.is_node_list)}
FILES: dict[str, tuple[Callable[[File, ReadOptions, Report], Iterator[GraphSet]], tuple[str, ...]]] = {
    "graph6": (graph6.read_graph6, (".g6", ".s6", ".graph6", ".sparse6")),
    "graphml": (xml_graphs.read_graphml, (".graphml", ".graphmlz", ".xml")),
    "gexf": (xml_graphs.read_gexf, (".gexf",)),
    "gml": (gml.read_gml, (".gml",)),
    "pajek": (pajek.read_pajek, (".net", ".pajek")),
    "json": (json_graphs.read_json, (".json", ".jsonl", ".ndjson")),
    "sdf": (sdf.read_sdf, (".sdf", ".sd", ".mol")),
    "mtx": (matrices.read_matrix_market, (".mtx",)),
    "numpy": (matrices.read_numpy, (".npy", ".npz")),
    "matlab": (matrices.read_matlab, (".mat",)),
}
# Formats of a table, in text or Parquet. The first whose test passes reads it.
TABLES: dict[str, tuple[Callable[[Table, Report], Iterator[GraphSet]], Callable[[Table], bool]]] = {
    "smiles": (smiles.read_smiles, smiles.has_molecules),
    "records": (parquet.read_records, parquet.has_records),
    "adjacency": (adjacency.read_adjacency_lists, adjacency.has_adjacency_lists),
    "matrix": (matrix_table.read_matrix_table, matrix_table.has_matrix),
    "edges": (edges.read_edges, lambda _: True),
}
_TABLE_SUFFIXES = (*TEXT, ".parquet", ".pq", ".edges", ".edge", ".el", *LIST_SUFFIXES, *smiles.SUFFIXES)
_BANNERS = {
    "mtx": re.compile(r"(?i)\s*%+MatrixMarket"),
    "pajek": re.compile(r"(?i)\s*\*(vertices|network)\b"),
}
NAMES = (*DATA_SETS, *FILES, *TABLES)


def may_be(file: File, form: str | None) -> bool:
    """Whether the file's name suits the format, or any format."""
    if form in FILES:
        return file.suffix in FILES[form][1]
    is_table = file.suffix in _TABLE_SUFFIXES or (file.name.startswith("out.") and not named_format(file))
    return is_table or (form is None and bool(named_format(file)))  # KONECT calls its files out.NAME


def named_format(file: File) -> str | None:
    return next((name for name, (_, suffixes) in FILES.items() if file.suffix in suffixes), None)


def open_table(file: File, options: ReadOptions) -> Table:
    if (options.format or named_format(file)) == "sdf":
        return sdf.SdfTable(file, options)
    if file.suffix in (".parquet", ".pq"):
        return parquet.ParquetTable(file, options)
    first = next((line for _, line in file.lines() if not line.startswith("# ") or edge_of(line)), "")
    return (DictionaryTable if edge_of(first) else Table)(file, options)


def read_file(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    if not (form := options.format or named_format(file)) and not may_be(file, None):
        raise InputError(
            f"{file}: its name does not tell the format; name it with --input-format (format=): "
            + ", ".join([*FILES, *TABLES])
        )
    if form not in FILES:
        table = open_table(file, options)
        top = "".join(line for _, line in (table.comments + table.lines)[:1])
        if banner := next((name for name, mark in _BANNERS.items() if mark.match(top)), None):
            if form:
                raise InputError(f"{file}: is no plain table; pass --input-format {banner} (format=)")
            form = banner
        elif not table.sample:
            return iter(())
    form = form or next(name for name, (_, test) in TABLES.items() if test(table))
    report.format = ", ".join(dict.fromkeys([*filter(None, report.format.split(", ")), form]))
    return FILES[form][0](file, options, report) if form in FILES else TABLES[form][0](table, report)

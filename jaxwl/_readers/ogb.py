"""The raw folder of an Open Graph Benchmark set: edge.csv.gz, num-node-list.csv.gz and so on."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, Places, build_graphs, offsets_of
from jaxwl._graphs.build import check_size
from jaxwl._readers import chunks
from jaxwl._readers.files import File
from jaxwl._readers.formats import DATA_SETS
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.parts import Parts

_STRUCTURE = ("edge", "num-node-list", "num-edge-list")


def read_ogb(files: list[File], options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    folders = list(dict.fromkeys(file.folder for file in files if file.name.endswith(DATA_SETS["ogb"])))
    if len(folders) > 1:
        raise InputError(f"{folders[0]} and {folders[1]} are two OGB data sets; name one")
    own = [file for file in files if file.folder == folders[0] and file.suffix == ".csv"]
    parts = Parts(str(folders[0]), {file.name.removesuffix(".csv"): file for file in own})
    defaults = (
        _if_categories(parts, "node-feat"),
        parts.first_of("node-feat"),
        _if_categories(parts, "edge-feat"),
    )
    target = options.target or parts.first_of("graph-label")
    node_values, edge_values = parts.values(options, report, defaults, _STRUCTURE, target)
    edge_rows = parts.rows("edge", "integer", 2)
    size_rows, count_rows = (parts.rows(name, "integer", 1) for name in _STRUCTURE[1:])
    sizes = size_rows.whole()[:, 0]
    counts = count_rows.take(len(sizes), len(sizes), "graphs")[:, 0]
    if not len(sizes):
        return
    for rows, values, least, noun in ((size_rows, sizes, 1, "nodes"), (count_rows, counts, 0, "edges")):
        if values.min() < least:
            raise InputError(f"{rows.place(int(values.argmin()))}: a graph cannot have {values.min()} {noun}")
    check_size(f"{size_rows.file}, graph {sizes.argmax()}", sizes.max())
    check_size(f"{count_rows.file}, graph {counts.argmax()}", 0, counts.max())
    if not node_values:
        chunks.check_isolated(str(size_rows.file), int(sizes.sum()), int(counts.sum()))
    targets = parts.targets(target, len(sizes)) if options.with_targets else None
    if targets is not None and len(targets) != len(sizes):
        raise InputError(
            f"{parts.place}: {target} has {len(targets):,} rows, but there are {len(sizes):,} graphs"
        )

    report.total = len(sizes)
    node_offsets, edge_offsets = offsets_of(sizes), offsets_of(counts)
    for start, stop in pairwise(chunks.chunk_bounds(sizes + counts // 4, chunks.CHUNK_NODES).tolist()):
        first_node, last_node = node_offsets[[start, stop]].tolist()
        first_edge, last_edge = edge_offsets[[start, stop]].tolist()
        node_count = (last_node - first_node, int(node_offsets[-1]), "nodes in num-node-list")
        edge_count = (last_edge - first_edge, int(edge_offsets[-1]), "edges in num-edge-list")
        ends = edge_rows.take(*edge_count)
        ends = ends + np.repeat(node_offsets[start:stop] - first_node, counts[start:stop])[:, None]
        node_rows = node_values.get("attributes") or node_values.get("masses")
        yield build_graphs(
            sizes[start:stop],
            ends[:, 1],
            ends[:, 0],
            edge_counts=counts[start:stop],
            targets=None if targets is None else targets[start:stop],
            symmetrize=options.symmetrize,
            attribute_scale=options.attribute_scale,
            places=Places(
                chunks.shifted(lambda graph: f"{parts.place}, graph {graph}", start),
                chunks.shifted(node_rows.place, first_node) if node_rows else None,
                chunks.shifted(edge_rows.place, first_edge),
            ),
            **{key: rows.take(*node_count) for key, rows in node_values.items()},
            **{key: rows.take(*edge_count) for key, rows in edge_values.items()},
        )


def _if_categories(parts: Parts, name: str) -> str | None:
    """`name`, if that part starts with integers: OGB writes categories so, and real values with a point."""
    if name not in parts.files:
        return None
    _, block = next(parts.files[name].blocks(), (1, ""))
    return None if any(mark in block for mark in ".eE") else name

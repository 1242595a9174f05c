"""The raw folder of an Open Graph Benchmark set: edge.csv.gz, num-node-list.csv.gz and so on."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, Places, build_graphs, offsets_of
from jaxwl._graphs.build import check_size, shifted
from jaxwl._graphs.fields import Names, listed
from jaxwl._readers import chunks
from jaxwl._readers.cells import coded
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.parts import Parts, Rows

_STRUCTURE = ("edge", "num-node-list", "num-edge-list")


def is_node_list(file: File) -> bool:
    return file.name.endswith("num-node-list.csv") or (file.name, file.folder.name) == ("data.npz", "raw")


def read_ogb(files: list[File], options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    parts = _find_parts(files, options)
    defaults = (
        _if_categories(parts, "node-feat"),
        parts.first_of("node-feat"),
        _if_categories(parts, "edge-feat"),
    )
    target = options.target or parts.first_of("graph-label")
    node_values, edge_values = parts.values(report, defaults, _STRUCTURE, target)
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
    if (targets := _split(files, parts, target, len(sizes))) is None and options.with_targets:
        targets = parts.targets(target, len(sizes))
    if targets is not None and len(targets) != len(sizes):
        raise InputError(
            f"{parts.place}: {target} has {len(targets):,} rows, but there are {len(sizes):,} graphs"
        )

    report.total, report.target_names = len(sizes), listed(target)
    node_offsets, edge_offsets = offsets_of(sizes), offsets_of(counts)
    for start, stop in pairwise(chunks.chunk_bounds(sizes + counts // 4, chunks.CHUNK_NODES).tolist()):
        first_node, last_node = node_offsets[[start, stop]].tolist()
        first_edge, last_edge = edge_offsets[[start, stop]].tolist()
        node_count = (last_node - first_node, int(node_offsets[-1]), "nodes in num-node-list")
        edge_count = (last_edge - first_edge, int(edge_offsets[-1]), "edges in num-edge-list")
        ends = edge_rows.take(*edge_count)
        ends = ends + np.repeat(node_offsets[start:stop] - first_node, counts[start:stop])[:, None]
        signals = {key: rows.take(*node_count) for key, rows in node_values.items()}
        signals |= {key: rows.take(*edge_count) for key, rows in edge_values.items()}
        node_rows = node_values.get("attributes") or node_values.get("masses")
        yield build_graphs(
            sizes[start:stop],
            ends[:, 1],
            ends[:, 0],
            edge_counts=counts[start:stop],
            targets=None if targets is None else targets[start:stop],
            fields=options,
            places=Places(
                shifted(lambda graph: f"{parts.place}, graph {graph}", start),
                shifted(node_rows.place, first_node) if node_rows else None,
                shifted(edge_rows.place, first_edge),
            ),
            **coded(signals),
        )


def _find_parts(files: list[File], options: ReadOptions) -> Parts:
    folders = list(dict.fromkeys(file.folder for file in filter(is_node_list, files)))
    if len(folders) > 1:
        raise InputError(f"{folders[0]} and {folders[1]} are two OGB data sets; name one")
    own = [file for file in files if file.folder == folders[0] and file.suffix == ".csv"]
    if not any(map(is_node_list, own)):
        raise InputError(
            f"{folders[0]}: has OGB's binary layout; pass ogb's PygGraphPropPredDataset in Python"
        )
    return Parts(str(folders[0]), {file.name.removesuffix(".csv"): file for file in own}, options)


def _split(files: list[File], parts: Parts, name: Names, count: int) -> np.ndarray | None:
    """ "train", "valid" or "test" for each graph, if `name` is "split" or that of a folder in it."""
    own = [
        x
        for x in files
        if x.folder.parent.name == "split" and name in ("split", x.folder.name) and x.suffix == ".csv"
    ]
    if len({file.folder for file in own}) > 1:
        raise InputError(f"{parts.place}: has several splits; name one, such as {own[0].folder.name}")
    roles = np.full(count, "", "U5")
    for file in own:
        positions = Rows(file, parts.options, "integer", 1).whole()
        if ((positions < 0) | (positions >= count)).any():
            raise InputError(f"{file}: lists a graph that the set does not have")
        roles[positions] = file.name.removesuffix(".csv")
    return roles if own else None


def _if_categories(parts: Parts, name: str) -> str | None:
    """`name`, if that part starts with integers: OGB writes categories so, and real values with a point."""
    _, block = next(parts.files[name].blocks(), (1, "")) if name in parts.files else (1, ".")
    return None if any(mark in block for mark in ".eE") else name
